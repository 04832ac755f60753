"""Counts the work that operations on fake CUDA tensors would give a GPU."""
import math
import traceback
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

NO_KERNEL = {
    'empty', 'empty_like', 'empty_strided', 'new_empty', 'new_empty_strided', '_unsafe_view',
    'lift_fresh', 'device', 'is_same_size', 'resize_', 'set_'
}


class Launch(NamedTuple):
    """One operation, though a library may split it into several kernels."""
    name: str
    flops: int
    bytes_moved: int


def size_of(x: Tensor) -> int:
    """The bytes that reading it touches. An expanded axis counts once."""
    lengths = (length for length, stride in zip(x.shape, x.stride(), strict=True) if stride)
    return x.element_size() * math.prod(lengths)


def _tensors(tree: Any) -> list[Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, Tensor)]


def _caller() -> str:
    ours = (frame for frame in traceback.extract_stack() if 'site-packages' not in frame.filename)
    frame = [frame for frame in ours if frame.filename != __file__][-1]
    return f'{Path(frame.filename).name}:{frame.lineno}'


class Counter(TorchDispatchMode):
    """Each operation reads its inputs once and writes its outputs once, and no cache helps.

    Attributes:
        syncs: The places where the host would wait for the device.
        peak: In bytes of live tensors, without the libraries' workspaces.
    """

    def __init__(self) -> None:
        super().__init__()
        self.live: dict[int, int] = {}
        self.held, self.is_paused = 0, False
        self.reset()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def reset(self) -> None:
        self.launches: list[Launch] = []
        self.syncs: list[str] = []
        self.peak = self.held

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self.is_paused = self.is_paused, True
        try:
            with _disable_current_modes():
                yield
        finally:
            self.is_paused = before

    def hold(self, x: Tensor) -> None:
        storage = x.untyped_storage()
        if (key := storage._cdata) not in self.live:
            self.live[key] = storage.nbytes()
            self.held += storage.nbytes()
            self.peak = max(self.peak, self.held)
            weakref.finalize(storage, self._free, key)

    def _free(self, key: int) -> None:
        self.held -= self.live.pop(key)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if self.is_paused or name == 'device':
            return func(*args, **kwargs)
        inputs = _tensors((args, {key: x for key, x in kwargs.items() if key != 'out'}))
        if name == '_local_scalar_dense' and inputs[0].is_cuda:
            self.syncs.append(_caller())
            return 0
        result = func(*args, **kwargs)
        written = _tensors(args[0] if name.endswith('_') else result)
        crosses = len({x.device.type for x in inputs + written}) > 1
        is_async = kwargs.get('non_blocking') or any(arg is True for arg in args[2:3])
        if name in ('_to_copy', 'copy_') and crosses and not (is_async and written[0].is_cuda):
            self.syncs.append(_caller())
        if name == 'lift_fresh' and written[0].is_cuda:  # torch.tensor copies, and waits.
            self.syncs.append(_caller())
        for x in written:
            if x.is_cuda:
                self.hold(x)
        if not (func.is_view or name in NO_KERNEL) and any(x.is_cuda for x in inputs + written):
            flops = _flops(func, args, kwargs, result)
            moved = sum(map(size_of, written)) + _bytes_read(name, inputs, written)
            self.launches.append(Launch(name, flops, moved))
        return result


def _bytes_read(name: str, inputs: list[Tensor], written: list[Tensor]) -> int:
    if name.endswith('_like') or name.startswith('new_'):
        return 0
    sizes = list({id(x): size_of(x) for x in inputs}.values())
    if name == 'grid_sampler_2d':  # Four pixels for each output.
        sizes[0] = min(sizes[0], 4 * size_of(written[0]))
    return sum(sizes[name in ('copy_', 'fill_', 'zero_'):])


def _flops(func: Any, args: Any, kwargs: Any, result: Any) -> int:
    """Of products, convolutions and attention."""
    name = func.overloadpacket.__name__
    if name.startswith('window_attention'):
        qkv, index = args[:2]
        return (10 if name.endswith('backward') else 4) * qkv.numel() // 3 * index.shape[1]
    if name in ('mlp', 'mlp_backward'):
        x, w1, _, w2 = args[:4]
        return 2 * len(x) * ((1 if name == 'mlp' else 2) * w1.numel() + w2.numel())
    packet = torch.ops.aten.baddbmm if name == 'baddbmm_' else func.overloadpacket
    formula = flop_registry.get(packet)
    inputs = {key: value for key, value in kwargs.items() if key != 'out'}
    return formula(*args, **inputs, out_val=result) if formula else 0
