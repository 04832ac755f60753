"""Choices that depend on the machine: precision and the CPU allocator."""
import ctypes
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError
from .cuda import check_kernels

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.

if torch.__version__ < '2.3' and not np.__version__.startswith('1.'):
    raise UserError(f'torch {torch.__version__} does not work with NumPy {np.__version__}. Upgrade '
                    'torch, or install this package again with "numpy<2" on the same command line.')

# torch 2.1 has only the private name.
is_compiling = getattr(torch.compiler, 'is_compiling', None) or torch._utils.is_compiling


def _cpu_info() -> str:
    return Path('/proc/cpuinfo').read_text() if platform.system() == 'Linux' else ''


@cache
def has_bf16(device: torch.device) -> bool:
    """Whether the device has bfloat16 arithmetic. Emulating it is slower than fp32."""
    if device.type == 'cuda':
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == 'cpu' and 'avx512_bf16' in _cpu_info()


@cache
def mkl_is_slow() -> bool:
    """MKL leaves out AVX-512 on AMD's CPUs, where oneDNN's products are up to twice as fast."""
    return 'AuthenticAMD' in _cpu_info() and torch.backends.cpu.get_cpu_capability() == 'AVX512'


def full_precision(like: Tensor) -> torch.autocast:
    """A context without autocast, for the parts that bfloat16 would spoil."""
    return torch.autocast('cuda' if like.is_cuda else 'cpu', enabled=False)


def conv_layout(x: Tensor) -> Tensor:
    """Channels last, which is the faster for convolutions."""
    return x.contiguous(memory_format=torch.channels_last)


def widen(x: Tensor) -> Tensor:
    """Cast half precision to fp32, and leave fp32 and fp64 as they are."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def keep_freed_memory() -> None:
    """Tell glibc to reuse large blocks, where it would return them to the kernel.

    Otherwise every large temporary is mapped afresh, and a CPU run spends much of its
    time in page faults. The setting holds for the whole process.
    """
    if platform.libc_ver()[0] == 'glibc':
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


@contextmanager
def without_tf32() -> Iterator[None]:
    """True fp32 convolutions and products, so that a score does not depend on the machine."""
    backends: Any = torch.backends
    cudnn = backends.cudnn
    flags: list[tuple] = [(cudnn, 'benchmark', False), (cudnn, 'allow_tf32', False)]
    if hasattr(cudnn, 'conv'):  # From torch 2.9 on, there is a second set of flags.
        owners = cudnn.conv, cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul
        flags += [(owner, 'fp32_precision', 'ieee') for owner in owners]
    with ExitStack() as restore:
        # The older ones set the newer, so they are restored first. They refuse to be read once a
        # program has set a newer one.
        for owner, name, _ in reversed(flags):
            with suppress(RuntimeError):
                restore.callback(setattr, owner, name, getattr(owner, name))
        with suppress(RuntimeError):
            restore.callback(torch.set_float32_matmul_precision,
                             torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision('highest')
        for owner, name, value in flags:
            setattr(owner, name, value)
        yield


def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device('cpu')
    check_kernels()
    return torch.device('cuda')


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == 'cuda' else 'the CPU'


def synchronize(device: torch.device) -> None:
    if device.type == 'cuda':
        torch.cuda.synchronize(device)
