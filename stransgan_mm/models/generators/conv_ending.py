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

DRAWING_STAGES = 2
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
    """From ``(B, H, W, dims[0])`` tokens to pixels, with a doubling for each further width.

    The first two stages draw the picture. Each later one enlarges it and adds detail, starting
    with none, so a model that grows by such a stage keeps its pictures.
    """

    def __init__(self, dims: Sequence[int], condition_dim: int, channels: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(ConvStage(*pair, condition_dim) for pair in pairwise(dims))
        self.out = nn.Conv2d(dims[:DRAWING_STAGES + 1][-1], channels, 3, padding=1)
        self.details = nn.ModuleList(
            nn.Conv2d(dim, channels, 3, padding=1) for dim in dims[DRAWING_STAGES + 1:])
        for weight in self.details.parameters():
            nn.init.zeros_(weight)

    def forward(self, tokens: Tensor, conditions: Sequence[Tensor]) -> Tensor:
        """Each stage has a condition of its own."""
        x = conv_layout(F.layer_norm(tokens, tokens.shape[-1:]).permute(0, 3, 1, 2))
        stages = list(zip(self.stages, conditions, strict=True))
        for stage, condition in stages[:DRAWING_STAGES]:
            x = stage(x, condition)
        images = widen(self.out(x))
        for (stage, condition), detail in zip(stages[DRAWING_STAGES:], self.details, strict=True):
            x = stage(x, condition)
            images = F.interpolate(images, scale_factor=2, mode='bilinear') + widen(detail(x))
        return images.permute(0, 2, 3, 1)
