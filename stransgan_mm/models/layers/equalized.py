"""StyleGAN2's layers: N(0, 1) weights that are scaled by their fan-in at run time.

Leaky ReLU commutes with positive factors, so every gain is folded into the weights
and costs no pass over the activations.
"""
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import check_count
from ...ops.batch_groups import group_mean
from ...ops.resample import blur
from ...utils.hardware import conv_layout
from ...utils.sizes import Size, area

SLOPE = 0.2


class _Equalized(nn.Module):

    def __init__(self, shape: tuple[int, ...], bias: bool, activate: bool, gain: float,
                 multiplier: float) -> None:
        super().__init__()
        self.activate = activate
        self.weight = nn.Parameter(torch.randn(shape) / multiplier)
        self.bias = nn.Parameter(torch.zeros(shape[0])) if bias else None
        self.bias_gain = gain * multiplier * (math.sqrt(2) if activate else 1)
        self.weight_gain = self.bias_gain / math.sqrt(math.prod(shape[1:]))

    def apply_weights(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias * self.bias_gain
        x = self.apply_weights(x, self.weight * self.weight_gain, bias)
        return F.leaky_relu_(x, SLOPE) if self.activate else x


class EqualLinear(_Equalized):

    def __init__(self,
                 in_dim: int,
                 out_dim: int,
                 activate: bool = False,
                 multiplier: float = 1.0) -> None:
        super().__init__((out_dim, in_dim), True, activate, 1.0, multiplier)

    def apply_weights(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return F.linear(x, weight, bias)


class EqualConv(_Equalized):
    """A convolution with bias and activation, or a bare one if ``linear``."""

    def __init__(self,
                 in_dim: int,
                 out_dim: int,
                 kernel: int,
                 stride: int = 1,
                 linear: bool = False,
                 gain: float = 1.0,
                 padding: int | None = None) -> None:
        shape = (out_dim, in_dim, kernel, kernel)
        super().__init__(shape, not linear, not linear, gain, 1.0)
        self.stride = stride
        self.padding = (kernel // 2 if stride == 1 else 0) if padding is None else padding

    def apply_weights(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return F.conv2d(conv_layout(x), weight, bias, self.stride, self.padding)


class DownBlock(nn.Module):
    """The block of StyleGAN2's discriminator, Fig. 8(b); it halves the resolution."""

    def __init__(self, in_dim: int, out_dim: int, residual: bool = True) -> None:
        super().__init__()
        gain = math.sqrt(0.5) if residual else 1.0
        self.conv = EqualConv(in_dim, in_dim, 3)
        self.down = EqualConv(in_dim, out_dim, 3, stride=2, gain=gain)
        self.skip = (EqualConv(in_dim, out_dim, 1, linear=True, gain=gain) if residual else None)

    def forward(self, x: Tensor) -> Tensor:
        main = self.down(blur(self.conv(x), padding=2))
        if self.skip is None:
            return main
        return main + self.skip(blur(x, padding=1, stride=2))


class MinibatchStd(nn.Module):
    """Appends a channel with the spread within the image's group of the batch."""

    def __init__(self, group_size: int) -> None:
        super().__init__()
        check_count('mbstd_group', group_size)
        self.group_size = group_size

    def forward(self, x: Tensor) -> Tensor:
        centred = x - group_mean(x, self.group_size, self.training)
        var = group_mean(centred.square(), self.group_size, self.training)
        std = (var + 1e-8).sqrt().mean((1, 2, 3), keepdim=True)
        return torch.cat([x, std.expand(-1, 1, *x.shape[2:])], dim=1)


class DiscriminatorHead(nn.Sequential):
    """From a ``(B, C, H, W)`` map of the base grid to ``(B, C)`` features."""

    def __init__(self, dim: int, grid: Size, mbstd_group: int | None) -> None:
        super().__init__(
            MinibatchStd(mbstd_group) if mbstd_group else nn.Identity(),
            EqualConv(dim + bool(mbstd_group), dim, 3), nn.Flatten(),
            EqualLinear(dim * area(grid), dim, activate=True))
