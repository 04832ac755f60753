"""The four kinds of attention in the paper's Table 3(a)."""
from typing import Any

from torch import Tensor

from ...errors import UserError, check_count
from ...ops.windows import offsets, windows
from ...registry import MODELS
from .grouped_attention import GroupedAttention


def _fitted(size: int, side: int) -> int:
    """The window's side. As in Swin, a small map is one window."""
    check_count('window_size', size)
    if side % min(size, side):
        raise UserError(f'A window_size of {size} does not fit the {side}x{side} token '
                        f'map: it must divide {side}.')
    return min(size, side)


@MODELS.register_module()
class GlobalAttention(GroupedAttention):
    """Every token sees every other. It has no use for a ``window_size``."""

    @classmethod
    def complete_settings(cls, settings: dict, given: dict) -> dict:
        settings = super().complete_settings(settings, given)
        return {name: value for name, value in settings.items() if name != 'window_size'}

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        return [grid.view(1, -1)]


@MODELS.register_module()
class GridAttention(GroupedAttention):
    """TransGAN's fixed windows, 16 wide by default, with no link between them."""
    default_window, default_rel_pos = 16, True

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        self.window = _fitted(self.window_size, self.side)
        return [windows(grid, self.window)]


@MODELS.register_module()
class SwinAttention(GroupedAttention):
    """Windows, 4 wide by default, that every second block shifts by half their side."""
    default_window, default_rel_pos = 4, True

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        self.window = _fitted(self.window_size, self.side)
        self.shift = self.window // 2 if self.shifted and self.window < self.side else 0
        return [windows(grid.roll((-self.shift, -self.shift), (0, 1)), self.window)]

    def blocked_pairs(self, groups: Tensor) -> Tensor | None:
        if not self.shift:
            return None
        # Pairs further apart than a window were brought together by the roll.
        dy, dx = offsets(groups.int(), self.side)
        return (dy.abs() >= self.window) | (dx.abs() >= self.window)


@MODELS.register_module()
class MultiAxisAttention(GroupedAttention):
    """HiT's attention: half the heads look within a window, half across windows.

    All heads share one key and one value. The default window, 'balanced', is the square root
    of the map's side, rounded up to a power of two, which gives both halves groups of a like
    size. A single head is split in two, so that each half has one.
    """
    default_window = 'balanced'

    def __init__(self, dim: int, num_heads: int, side: int, **options: Any) -> None:
        super().__init__(dim, 2 if num_heads == 1 else num_heads, side, **options)

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        if self.num_heads % 2 or self.rel_pos:
            raise UserError('MultiAxisAttention needs an even num_heads, and has no rel_pos.')
        balanced = 2**(self.side.bit_length() // 2)
        size = balanced if self.window_size == 'balanced' else self.window_size
        self.window = _fitted(size, self.side)
        within = windows(grid, self.window)
        return [within, within.T]

    def qkv_width(self) -> int:
        return self.dim + 2 * self.dim // self.num_heads

    def split_heads(self, qkv: Tensor) -> tuple[Tensor, ...]:
        heads = qkv.unflatten(-1, (self.num_heads + 2, -1))
        q, k, v = heads.split([self.num_heads, 1, 1], dim=-2)
        return q, k.expand_as(q), v.expand_as(q)
