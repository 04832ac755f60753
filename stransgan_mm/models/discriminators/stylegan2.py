"""The discriminator of StyleGAN2-ADA."""
import math
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS
from ...utils.hardware import full_precision, widen
from ..layers.equalized import CriticHead, DownBlock, EqualConv, EqualLinear
from ..layers.labels import require_label
from ..layers.stage import resolutions


def channel_schedule(sides: list[int], base: int, most: int) -> list[int]:
    """StyleGAN2's width at each resolution."""
    return [max(1, min(base // side, most)) for side in sides]


class LabelMapping(nn.Module):
    """Maps a class to the direction that the features are projected on."""

    def __init__(self, num_classes: int, dim: int, depth: int) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.embed = EqualLinear(num_classes, dim)
        self.layers = nn.Sequential(*(EqualLinear(dim, dim, activate=True, multiplier=0.01)
                                      for _ in range(depth)))

    def forward(self, label: Tensor) -> Tensor:
        x = self.embed(F.one_hot(label, self.num_classes).to(self.embed.weight.dtype))
        return self.layers(x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt())


@MODELS.register_module()
class StyleGAN2Discriminator(nn.Module):
    """Convolutional blocks down to 4x4, then minibatch std and dense layers.

    Args:
        channel_base: The width at resolution r is ``min(channel_base / r, max_channels)``.
        residual: NVIDIA's 'resnet' if true, 'orig' if false.
        mbstd_group: Images that share a minibatch std; None leaves the layer out.
        num_classes: 0 for an unconditional discriminator.
        mapping_depth: Dense layers after the class embedding.
    """

    def __init__(self,
                 size: int = 256,
                 in_channels: int = 3,
                 channel_base: int = 16384,
                 max_channels: int = 512,
                 residual: bool = True,
                 mbstd_group: int | None = 8,
                 num_classes: int = 0,
                 mapping_depth: int = 8) -> None:
        super().__init__()
        sides = resolutions(size)[::-1]
        dims = channel_schedule(sides, channel_base, max_channels)
        self.from_rgb = EqualConv(in_channels, dims[0], 1)
        # Named by resolution, so that fine-tuning at another size finds them.
        self.blocks = nn.Sequential()
        for side, pair in zip(sides[:-1], pairwise(dims), strict=True):
            self.blocks.add_module(f'at{side}', DownBlock(*pair, residual))
        self.head = CriticHead(dims[-1], mbstd_group)
        self.out = EqualLinear(dims[-1], dims[-1] if num_classes else 1)
        self.mapping = (LabelMapping(num_classes, dims[-1], mapping_depth) if num_classes else None)

    def forward(self, images: Tensor, label: Tensor | None = None) -> Tensor:
        """``(B, C, H, W)`` and class indices to ``(B, 1)`` logits."""
        x = self.blocks(self.from_rgb(images))
        with full_precision(x):
            x = self.out(self.head(widen(x)))
            if self.mapping is None:
                return x
            direction = self.mapping(require_label(label))
            return (x * direction).sum(1, keepdim=True) / math.sqrt(x.shape[1])
