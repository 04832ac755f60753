"""The product of a linear layer, by the fastest of torch's routes on a CPU."""
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.hardware import has_bf16, is_eager_cpu, mkl_is_slow

LEAST_PRODUCTS = 2**25  # Below this, oneDNN's set-up takes what it gains.


def _by_convolution(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    pixels = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    # The dilation does nothing, but without it a single thread gets torch's own convolution.
    y = F.conv2d(pixels, weight[:, :, None, None], bias, dilation=2)
    return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class _ForwardByConvolution(torch.autograd.Function):
    """In bfloat16, a convolution has the faster forward pass and the slower backward one."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _by_convolution(x, weight, bias).detach()  # Not a view, so it may change in place.

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), rows = ctx.saved_tensors, grads[0].flatten(0, -2)
        of_x, of_weight, of_bias = ctx.needs_input_grad
        return ((rows @ weight).view(x.shape) if of_x else None,
                rows.T @ x.flatten(0, -2) if of_weight else None, rows.sum(0) if of_bias else None)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``F.linear``, or a 1x1 convolution, which is oneDNN's work and adds the bias as it goes."""
    if is_eager_cpu(x) and x.ndim > 2 and x.numel() * len(weight) >= LEAST_PRODUCTS:
        dtype = F.linear(weight[:0], weight[:0]).dtype  # What autocast would choose.
        if dtype == torch.float32 and mkl_is_slow():
            return _by_convolution(x, weight, bias)
        # Only a layer that widens has enough outputs for its bias to matter.
        if dtype == torch.bfloat16 and has_bf16(x.device) and len(weight) > x.shape[-1]:
            return _ForwardByConvolution.apply(x.to(dtype), weight.to(dtype), bias.to(dtype))
    return F.linear(x, weight, bias)
