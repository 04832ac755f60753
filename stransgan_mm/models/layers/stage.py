"""The blocks of one resolution, and the steps between resolutions."""
from typing import Any

from torch import Tensor, nn

from ...errors import UserError, check_choice, check_count
from ...ops.recompute import call
from ...ops.resample import bilinear, pixel_shuffle, smooth
from ...registry import MODELS
from ...utils.sizes import Size
from .block import TransformerBlock
from .grouped_attention import window_of
from .linear import Linear


def at_stage(setting: Any, stage: int) -> Any:
    """Read a per-stage setting: one value, or a list whose last value goes on."""
    if not isinstance(setting, list | tuple):
        return setting
    if not setting:
        raise UserError('A per-stage list needs at least one value.')
    return setting[min(stage, len(setting) - 1)]


def swin_by_default(attention: dict | None) -> dict:
    return {'type': 'SwinAttention', **(attention or {})}


def attention_at(attention: dict, stage: int) -> dict:
    """The config of one stage's attention, whose ``window_size`` may be a list."""
    if 'window_size' not in attention:
        return attention
    return {**attention, 'window_size': at_stage(window_of(attention), stage)}


class Stage(nn.ModuleList):
    """Transformer blocks at one resolution. ``block`` holds their other arguments."""

    def __init__(self,
                 dim: int,
                 side: Size,
                 depth: int,
                 num_heads: int,
                 attention: dict,
                 fused: bool = True,
                 multiplier: float = 1.0,
                 **block: Any) -> None:
        super().__init__()
        check_count('The depth of a stage', depth, least=0)
        for index in range(depth):
            place = dict(
                dim=dim,
                num_heads=num_heads,
                side=side,
                shifted=index % 2 == 1,
                multiplier=multiplier,
                fused=fused)
            attn = MODELS.build(attention, default_args=place)
            self.append(TransformerBlock(dim, attn, multiplier=multiplier, **block))

    def forward(self,
                x: Tensor,
                condition: Tensor | None = None,
                recompute: bool = False) -> Tensor:
        for block in self:
            x = call(block, x, condition, recompute=recompute)
        return x


def _projection(in_dim: int, out_dim: int, multiplier: float = 1.0) -> nn.Module:
    return nn.Identity() if in_dim == out_dim else Linear(in_dim, out_dim, multiplier)


class Upsample(nn.Module):
    """Doubles a token map. A linear layer is added only where the widths need one."""

    def __init__(self, in_dim: int, out_dim: int, kind: str) -> None:
        super().__init__()
        check_choice('upsampler', kind, ('bilinear', 'pixel_shuffle', 'smooth_shuffle'))
        self.shuffle, self.smooth = kind != 'bilinear', kind == 'smooth_shuffle'
        self.proj = _projection(in_dim, 4 * out_dim if self.shuffle else out_dim)

    def forward(self, x: Tensor) -> Tensor:
        x = self.proj(x).to(x.dtype)
        x = pixel_shuffle(x) if self.shuffle else bilinear(x)
        return smooth(x) if self.smooth else x


class Downsample(nn.Module):
    """Halves a token map."""

    def __init__(self, in_dim: int, out_dim: int, multiplier: float) -> None:
        super().__init__()
        self.proj = _projection(in_dim, out_dim, multiplier)

    def forward(self, x: Tensor) -> Tensor:
        # Bilinear halving is the mean of four, and in this form has second derivatives.
        halved = x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).mean((2, 4))
        return self.proj(halved).to(x.dtype)
