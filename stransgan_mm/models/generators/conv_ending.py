"""Convolutions in place of STrans-G's last stages. They learn texture much sooner."""
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...ops.resample import doubling_conv
from ...utils.hardware import conv_layout, widen
from ..layers.equalized import SLOPE
from ..layers.linear import Linear

GAIN = 2  # Makes up for what torch's initialisation and the activation take from the variance.


class ConvStage(nn.Module):
    """Doubles a ``(B, C, H, W)`` map. The condition scales and shifts each channel."""

    def __init__(self, in_dim: int, out_dim: int, condition_dim: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_dim, out_dim, 3, padding=1)
        self.modulation = Linear(condition_dim, 2 * out_dim)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        gamma, beta = self.modulation(condition)[:, :, None, None].chunk(2, dim=1)
        x = doubling_conv(x, self.conv.weight, self.conv.bias)
        return F.leaky_relu_(torch.addcmul(GAIN * beta, x, GAIN * (1 + gamma)), SLOPE)


class ConvEnding(nn.Module):
    """From ``(B, H, W, dims[0])`` tokens to pixels, with a doubling for each further width."""

    def __init__(self, dims: Sequence[int], condition_dim: int, channels: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(ConvStage(*pair, condition_dim) for pair in pairwise(dims))
        self.out = nn.Conv2d(dims[-1], channels, 3, padding=1)

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        x = conv_layout(F.layer_norm(tokens, tokens.shape[-1:]).permute(0, 3, 1, 2))
        for stage in self.stages:
            x = stage(x, condition)
        return widen(self.out(x)).permute(0, 2, 3, 1)
