"""STrans-D: Fig. 4(a) and appendix A.1.2."""
import math

import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import check_choice
from ...registry import MODELS
from ...utils.hardware import full_precision, widen
from ...utils.sizes import Size
from ..layers.equalized import SLOPE, DiscriminatorHead, DownBlock, EqualConv, EqualLinear
from ..layers.grids import grids
from ..layers.labels import require_label
from ..layers.linear import Linear
from ..layers.stage import Downsample, Stage, attention_at, swin_by_default
from .stylegan2 import channel_schedule

LEAKY_RELU = dict(type='LeakyReLU', negative_slope=SLOPE)


class ConvTokenizer(nn.Sequential):
    """Two StyleGAN2 blocks, whose overlapping patches keep detail."""

    def __init__(self, channels: int, dims: list[int]) -> None:
        super().__init__(
            EqualConv(channels, dims[0], 1), DownBlock(dims[0], dims[1]),
            DownBlock(dims[1], dims[2]))

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images).permute(0, 2, 3, 1)


class PatchTokenizer(nn.Module):
    """ViT's embedding of 4x4 patches."""

    def __init__(self, channels: int, dim: int, multiplier: float) -> None:
        super().__init__()
        self.proj = Linear(16 * channels, dim, multiplier)

    def forward(self, images: Tensor) -> Tensor:
        return self.proj(F.pixel_unshuffle(images, 4).permute(0, 2, 3, 1))


@MODELS.register_module()
class STransDiscriminator(nn.Module):
    """Tokens at a quarter of the image size, Transformer stages, and a convolutional head.

    The defaults are the last step, (e), of Fig. 7(a).

    Args:
        channel_base: The width at resolution r is ``min(channel_base / r, max_channels)``.
        attention: Swin by default. Its ``window_size`` is per stage, from 8x8 up.
        tokenizer: 'patch', or 'conv' from step (b) on.
        multiplier: Run-time scale of the Transformer's weights, step (c).
        act_cfg: An mmcv activation. The default is LeakyReLU, step (d).
        closing_act: Whether both branches end with the activation, step (d).
        skip_proj: Whether both shortcuts have a linear layer, step (e).
        mbstd_group: Adds a minibatch std, which the paper does not mention.
        num_classes: Adds a class projection to the head.
    """

    def __init__(self,
                 size: Size = 256,
                 in_channels: int = 3,
                 channel_base: int = 16384,
                 max_channels: int = 512,
                 depth: int = 2,
                 num_heads: int = 4,
                 mlp_ratio: float = 2,
                 attention: dict | None = None,
                 tokenizer: str = 'conv',
                 multiplier: float = 0.1,
                 act_cfg: dict | None = None,
                 closing_act: bool = True,
                 skip_proj: bool = True,
                 mbstd_group: int | None = None,
                 num_classes: int = 0) -> None:
        super().__init__()
        check_choice('tokenizer', tokenizer, ('conv', 'patch'))
        attention = swin_by_default(attention)
        act_cfg = act_cfg or LEAKY_RELU
        maps = grids(size, least_doublings=3)
        sides = list(maps)
        dims = channel_schedule(sides, channel_base, max_channels)

        self.tokenizer = (
            ConvTokenizer(in_channels, dims[::-1]) if tokenizer == 'conv' else PatchTokenizer(
                in_channels, dims[-3], multiplier))
        self.stages = nn.Sequential()
        for i in range(len(sides) - 3, 0, -1):
            # R1 needs second derivatives, which fused attention lacks.
            self.stages.add_module(
                f'at{sides[i]}',
                Stage(
                    dims[i],
                    maps[sides[i]],
                    depth,
                    num_heads,
                    attention_at(attention, i - 1),
                    fused=False,
                    multiplier=multiplier,
                    mlp_ratio=mlp_ratio,
                    act_cfg=act_cfg,
                    closing_act=closing_act,
                    skip_proj=skip_proj))
            self.stages.add_module(f'from{sides[i]}', Downsample(dims[i], dims[i - 1], multiplier))
        self.head = DiscriminatorHead(dims[0], maps[4], mbstd_group)
        self.out = EqualLinear(dims[0], 1)
        self.class_embedding = nn.Embedding(num_classes, dims[0]) if num_classes else None

    @classmethod
    def complete_settings(cls, settings: dict, given: dict) -> dict:
        """For a description: what None stands for."""
        return settings | dict(
            attention=swin_by_default(settings.get('attention')),
            act_cfg=settings.get('act_cfg') or LEAKY_RELU)

    def forward(self, images: Tensor, label: Tensor | None = None) -> Tensor:
        """``(B, C, H, W)`` and class indices to ``(B, 1)`` logits."""
        x = self.stages(widen(self.tokenizer(images)))
        with full_precision(x):
            features = self.head(x.permute(0, 3, 1, 2))
            logits = self.out(features)
            if self.class_embedding is None:
                return logits
            direction = self.class_embedding(require_label(label))
            projection = (features * direction).sum(1, keepdim=True)
            return logits + projection / math.sqrt(features.shape[1])
