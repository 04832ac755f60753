"""A linear layer as a 1x1 convolution, which on a CPU is oneDNN's work and not MKL's."""
import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_PRODUCTS = 2**25  # Below this, oneDNN's set-up takes what it gains.


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``."""
    is_large = x.ndim > 2 and x.numel() * len(weight) >= LEAST_PRODUCTS
    if not (is_large and x.is_cpu and x.dtype == torch.float32):
        return F.linear(x, weight, bias)
    pixels = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    # The dilation does nothing, but without it a single thread gets torch's own convolution.
    y = F.conv2d(pixels, weight[:, :, None, None], bias, dilation=2)
    return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
