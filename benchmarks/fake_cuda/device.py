"""Fake tensors on the fake card, eagerly and through Inductor. This leans on torch's internals."""
import re
from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import torch
import torch._inductor.async_compile
import torch._inductor.compile_fx
import torch._inductor.runtime.triton_helpers
import triton
from torch import Tensor, nn
from torch._subclasses import fake_tensor
from triton.backends.compiler import GPUTarget

from .counter import Counter, Launch, size_of

CUDA = torch.device('cuda:0')
internals: Any = torch


class FakeDevice:
    """Make one in a process. Work on its tensors happens under ``mode`` and ``counter``."""

    def __init__(self) -> None:
        vars(fake_tensor)['init_gpu_context'] = lambda device: None  # These would allocate.
        internals._subclasses.FakeTensorMode.avoid_device_init = True
        torch.autograd.set_multithreading_enabled(False)
        state = torch.zeros(16, dtype=torch.uint8)  # Recomputation saves the generators' states.
        internals.cuda.get_rng_state = lambda *_, **__: state
        internals.cuda.set_rng_state = internals.set_rng_state = lambda *_, **__: None
        self.mode, self.counter = fake_tensor.FakeTensorMode(), Counter()
        _count_compiled_kernels(self.counter)

    def take(self, model: nn.Module) -> None:
        """Move a model here. Its values are lost."""
        module: Any
        for module in model.modules():
            for table in module._parameters, module._buffers:
                for name, old in table.items():
                    table[name] = None if old is None else self._like(old)

    def _like(self, old: Tensor) -> Tensor:
        with self.mode:
            new = torch.empty_strided(old.shape, old.stride(), dtype=old.dtype, device=CUDA)
            self.counter.hold(new)
            return nn.Parameter(new, old.requires_grad) if isinstance(old, nn.Parameter) else new


def _count_compiled_kernels(counter: Counter) -> None:
    """Inductor writes its code as ever, and each Triton kernel is counted, not launched."""
    card = SimpleNamespace(
        get_current_target=lambda: GPUTarget('cuda', 90, 32), get_current_device=lambda: 0)
    triton.runtime.driver.set_active(card)
    internals._inductor.runtime.triton_helpers.set_driver_to_gpu = lambda: None
    config = internals._inductor.config
    config.shape_padding = config.joint_graph_constant_folding = False  # These run kernels.
    config.fx_graph_cache = config.alignment_asserts = False
    internals._functorch.config.enable_autograd_cache = False

    guards = internals._C._dynamo.guards
    guards._empty_strided_cuda = lambda shape, strides, dtype: torch.empty_strided(
        shape, strides, dtype=dtype, device=CUDA)
    guards._reinterpret_tensor = lambda x, shape, strides, offset=0: x.as_strided(
        shape, strides,
        x.storage_offset() + offset)
    guards.copy_if_misaligned = guards.copy_misaligned = lambda x: x
    internals._inductor.utils.copy_misaligned_inputs = lambda *_, **__: ([], [])

    def kernel(_: Any, name: str, source: str, device_str: str = 'cuda') -> SimpleNamespace:
        parameters = re.findall(r'^def triton_\w*\((.*)\):', source, re.MULTILINE)[0].split(', ')

        def run(*args: Any, **_: Any) -> None:
            moved = sum(
                size_of(x) * (2 if parameter.startswith('in_out') else 1)
                for parameter, x in zip(parameters, args, strict=False)
                if isinstance(x, Tensor))
            counter.launches.append(Launch(re.sub(r'_\d+$', '', name), 0, moved))

        return SimpleNamespace(run=run)

    def uncounted(function: Callable) -> Callable:

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with counter.paused():
                return function(*args, **kwargs)

        return call

    internals._inductor.async_compile.AsyncCompile.triton = kernel
    frames, graphs = internals._dynamo.convert_frame, internals._inductor.compile_fx
    frames._compile = uncounted(frames._compile)
    graphs._compile_fx_inner = uncounted(graphs._compile_fx_inner)
