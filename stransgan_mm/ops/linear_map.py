"""Derivatives of every order for a fixed linear map."""
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

LinearMap = Callable[[Tensor], Tensor]


class _Linear(torch.autograd.Function):

    @staticmethod
    def forward(ctx: Any, x: Tensor, apply: LinearMap, transpose: LinearMap) -> Tensor:
        ctx.maps = transpose, apply
        return apply(x)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        return linear_map(grads[0], *ctx.maps), None, None


def linear_map(x: Tensor, apply: LinearMap, transpose: LinearMap) -> Tensor:
    """``apply(x)``, whose gradient is ``transpose``, whose gradient is ``apply``.

    R1 needs second derivatives. Torch's own are slow for depthwise convolutions, and
    missing for collectives and, in older releases, for grid sampling.
    """
    return _Linear.apply(x, apply, transpose) if x.requires_grad else apply(x)
