"""The product of a dense layer, by the faster of torch's two CPU libraries."""
import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.hardware import is_eager_cpu, mkl_is_slow

LEAST_PRODUCTS = 2**25  # Below this, oneDNN's set-up takes what it gains.


def dense(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``F.linear``. In fp32 that is MKL's work, whereas a 1x1 convolution is oneDNN's."""
    large = is_eager_cpu(x) and x.ndim > 2 and x.numel() * len(weight) >= LEAST_PRODUCTS
    # No public test for the CPU's autocast is both in torch 2.1 and free of warnings today.
    in_fp32 = large and x.dtype == torch.float32 and not torch._C._is_any_autocast_enabled()
    if not (in_fp32 and mkl_is_slow()):
        return F.linear(x, weight, bias)
    pixels = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    # The dilation does nothing, but without it a single thread gets torch's own convolution.
    y = F.conv2d(pixels, weight[:, :, None, None], bias, dilation=2)
    return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
