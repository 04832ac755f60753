"""A convolution for gradient penalties, whose second derivatives are ordinary convolutions.

Torch's own finds the weight's gradient by a convolution whose kernel is as large as the image.
Here the input's gradient is a transposed convolution, which autograd then differentiates once.
"""
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .substitution import conv2d_arguments


class _ToInput(torch.autograd.Function):
    """Leaves a convolution's output ``y`` as it is, and gives the input its gradient."""

    @staticmethod
    def forward(ctx: Any, y: Tensor, x: Tensor, weight: Tensor, geometry: tuple) -> Tensor:
        ctx.save_for_backward(weight)
        ctx.sides, ctx.geometry = x.shape[2:], geometry
        ctx.mark_dirty(y)
        return y

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple:
        (weight, ), (grad, ) = ctx.saved_tensors, grads
        axes = zip(ctx.sides, weight.shape[2:], *ctx.geometry, strict=True)
        unread = [(side + 2 * padding - kernel) % stride for side, kernel, stride, padding in axes]
        stride, padding = ctx.geometry
        of_input = F.conv_transpose2d(grad, weight.to(grad.dtype), None, stride, padding, unread)
        return grad, of_input, None, None


def conv2d(*args: Any, **kwargs: Any) -> Tensor:
    """``F.conv2d``, with derivatives of every order in the input, and first ones in the weight."""
    if (plain := conv2d_arguments(*args, **kwargs)) is None:
        return F.conv2d(*args, **kwargs)
    x, weight, bias, *geometry = plain
    # The weight has a node of its own, which autograd skips unless it wants that gradient.
    y = F.conv2d(x.detach(), weight, bias, *geometry)
    return _ToInput.apply(y, x, weight, tuple(geometry))
