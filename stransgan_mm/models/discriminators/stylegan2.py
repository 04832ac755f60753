"""The discriminator of StyleGAN2-ADA, and a lighter one with the same head."""
import math
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS
from ...utils.hardware import full_precision, widen
from ...utils.sizes import Size
from ..layers.equalized import DiscriminatorHead, DownBlock, EqualConv, EqualLinear
from ..layers.grids import grids, resolutions
from ..layers.labels import require_label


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


class _ConvDiscriminator(nn.Module):
    """A convolutional trunk, which subclasses make, under StyleGAN2's head."""
    from_rgb: nn.Module
    blocks: nn.Sequential

    def _add_head(self, dim: int, size: Size, mbstd_group: int | None, num_classes: int,
                  mapping_depth: int) -> None:
        self.head = DiscriminatorHead(dim, grids(size)[4], mbstd_group)
        self.out = EqualLinear(dim, dim if num_classes else 1)
        self.mapping = LabelMapping(num_classes, dim, mapping_depth) if num_classes else None

    def forward(self, images: Tensor, label: Tensor | None = None) -> Tensor:
        """``(B, C, H, W)`` and class indices to ``(B, 1)`` logits."""
        x = self.blocks(self.from_rgb(images))
        with full_precision(x):
            x = self.out(self.head(widen(x)))
            if self.mapping is None:
                return x
            direction = self.mapping(require_label(label))
            return (x * direction).sum(1, keepdim=True) / math.sqrt(x.shape[1])


@MODELS.register_module()
class StyleGAN2Discriminator(_ConvDiscriminator):
    """Convolutional blocks down to 4x4, then minibatch std and linear layers.

    Args:
        channel_base: The width at resolution r is ``min(channel_base / r, max_channels)``.
        residual: NVIDIA's 'resnet' if true, 'orig' if false.
        mbstd_group: Images that share a minibatch std; None leaves the layer out.
        num_classes: 0 for an unconditional discriminator.
        mapping_depth: Linear layers after the class embedding.
    """

    def __init__(self,
                 size: Size = 256,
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
        self._add_head(dims[-1], size, mbstd_group, num_classes, mapping_depth)


@MODELS.register_module()
class StridedDiscriminator(_ConvDiscriminator):
    """One strided 4x4 convolution for each halving, as in DCGAN.

    Nothing is computed at the image's own resolution, which makes it much the cheaper.
    The arguments are those of :class:`StyleGAN2Discriminator`.
    """

    def __init__(self,
                 size: Size = 256,
                 in_channels: int = 3,
                 channel_base: int = 16384,
                 max_channels: int = 512,
                 mbstd_group: int | None = 8,
                 num_classes: int = 0,
                 mapping_depth: int = 0) -> None:
        super().__init__()
        sides = resolutions(size)[::-1]
        dims = channel_schedule(sides[1:], channel_base, max_channels)
        self.from_rgb = EqualConv(in_channels, dims[0], 4, stride=2, padding=1)
        self.blocks = nn.Sequential()
        for side, pair in zip(sides[1:-1], pairwise(dims), strict=True):
            self.blocks.add_module(f'at{side}', EqualConv(*pair, 4, stride=2, padding=1))
        self._add_head(dims[-1], size, mbstd_group, num_classes, mapping_depth)
