"""The four kinds of attention in the paper's Table 3(a)."""
from typing import Any

from torch import Tensor

from ...errors import UserError, check_count
from ...ops.windows import offsets, windows
from ...registry import MODELS
from ...utils.sizes import Size, shape_of, size_of
from .grouped_attention import GroupedAttention


def _fitted(window: int, side: int) -> int:
    """A window's extent along one side of the map, which it must divide.

    As in Swin, a small map is one window. A power of two, as all defaults are, shrinks to fit.
    """
    check_count('window_size', window)
    if side % min(window, side) and window.bit_count() > 1:
        raise UserError(f'A window_size of {window} does not fit a token map with a side of '
                        f'{side}: it must divide {side}.')
    return max(extent for extent in range(1, min(window, side) + 1) if side % extent == 0)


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
        shape = [_fitted(self.window_size, side) for side in grid.shape]
        self.window = size_of(*shape)
        return [windows(grid, *shape)]


@MODELS.register_module()
class SwinAttention(GroupedAttention):
    """Windows, 4 wide by default, that every second block shifts by half their side."""
    default_window, default_rel_pos = 4, True

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        shape = [_fitted(self.window_size, side) for side in grid.shape]
        self.window = size_of(*shape)
        self.shifts = [
            extent // 2 if self.shifted and extent < side else 0
            for extent, side in zip(shape, grid.shape, strict=True)
        ]
        return [windows(grid.roll([-shift for shift in self.shifts], (0, 1)), *shape)]

    def blocked_pairs(self, groups: Tensor) -> Tensor | None:
        if not any(self.shifts):
            return None
        # Pairs further apart than a window were brought together by the roll.
        (dy, dx), (height, width) = offsets(groups.int(), self.width), shape_of(self.window)
        return (dy.abs() >= height) | (dx.abs() >= width)


@MODELS.register_module()
class MultiAxisAttention(GroupedAttention):
    """HiT's attention: half the heads look within a window, half across windows.

    All heads share one key and one value. The default window, 'balanced', is the square root
    of the map's side, rounded up to a power of two, which gives both halves groups of a like
    size. A single head is split in two, so that each half has one.
    """
    default_window = 'balanced'

    def __init__(self, dim: int, num_heads: int, side: Size, **options: Any) -> None:
        super().__init__(dim, 2 if num_heads == 1 else num_heads, side, **options)

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        if self.num_heads % 2 or self.rel_pos:
            raise UserError('MultiAxisAttention needs an even num_heads, and has no rel_pos.')
        is_balanced = self.window_size == 'balanced'
        shape = [
            _fitted(2**(side.bit_length() // 2) if is_balanced else self.window_size, side)
            for side in grid.shape
        ]
        self.window = size_of(*shape)
        within = windows(grid, *shape)
        return [within, within.T]

    def qkv_width(self) -> int:
        return self.dim + 2 * self.dim // self.num_heads

    def split_heads(self, qkv: Tensor) -> tuple[Tensor, ...]:
        heads = qkv.unflatten(-1, (self.num_heads + 2, -1))
        q, k, v = heads.split([self.num_heads, 1, 1], dim=-2)
        return q, k.expand_as(q), v.expand_as(q)
