"""Time, memory and the machine's limit."""
import time
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from stransgan_mm.ops.onednn import linear
from stransgan_mm.utils.hardware import synchronize


def seconds(work: Callable[[], object],
            device: torch.device,
            budget: float,
            least: int = 3) -> float:
    """The shortest of as many calls as fit in ``budget`` seconds, and ``least`` or more.

    The first calls pay for a heap that is still growing, which a long run does only once.
    """
    times: list[float] = []
    while sum(times) < budget or len(times) < least:
        synchronize(device)
        start = time.perf_counter()
        work()
        synchronize(device)
        times.append(time.perf_counter() - start)
    return min(times)


def matrix_peak(device: torch.device, bf16: bool) -> float:
    """FLOPs a second in a large matrix product."""
    side = 8192 if device.type == 'cuda' else 2048
    x = torch.randn(side, side, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    products = (lambda: x @ x, lambda: linear(x[None], x, x[0]))
    return 2 * side**3 / min(seconds(product, device, 0, least=2) for product in products)


class _TensorBytes(TorchDispatchMode):
    """Follows every new storage until it is freed. The CPU allocator keeps no such count."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.live = self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = {id(x) for x in _storages((args, kwargs))}
        for storage in _storages(result):
            if id(storage) not in given and id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                self.live += storage.nbytes()
                weakref.finalize(storage, self._free, id(storage))
        self.peak = max(self.peak, self.live)
        return result

    def _free(self, key: int) -> None:
        self.live -= self.sizes.pop(key)


def _storages(tree: Any) -> list:
    return [x.untyped_storage() for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def memory(work: Callable[[], object], device: torch.device) -> tuple[int, int]:
    """The peak of the bytes that ``work`` allocates, and those that its result holds."""
    if device.type == 'cuda':
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        _result = work()
        return torch.cuda.max_memory_allocated(device) - before, torch.cuda.memory_allocated(
            device) - before
    with _TensorBytes() as counted:
        _result = work()
    return counted.peak, counted.live
