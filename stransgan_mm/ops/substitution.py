"""A faster form of one of torch's functions, put in its place from outside the layers."""
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

Pair = int | tuple[int, int]


class Substitution(TorchFunctionMode):
    """In this context, ``replacement`` takes the calls to ``original``. It may pass them on."""

    def __init__(self, original: Callable, replacement: Callable) -> None:
        super().__init__()
        self.original, self.replacement = original, replacement

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self.replacement if func is self.original else func)(*args, **(kwargs or {}))


def conv2d_arguments(input: Tensor,
                     weight: Tensor,
                     bias: Tensor | None = None,
                     stride: Pair = 1,
                     padding: Pair | str = 0,
                     dilation: Pair = 1,
                     groups: int = 1) -> tuple | None:
    """The first five arguments of a plain ``F.conv2d``, with pairs. None for any other kind."""
    if groups != 1 or _pair(dilation) != (1, 1) or isinstance(padding, str) or input.ndim != 4:
        return None
    return input, weight, bias, _pair(stride), _pair(padding)


def _pair(value: Pair) -> tuple[int, ...]:
    return (value, value) if isinstance(value, int) else tuple(value)
