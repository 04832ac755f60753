"""The Transformer block of both networks: Figs. 4(b) and 5(a-c)."""
from collections.abc import Callable
from functools import partial
from typing import Any

from mmcv.cnn import build_activation_layer
from torch import Tensor, nn

from ...errors import check_choice
from ...ops.recompute import direct, recomputed
from ...ops.tiles import map_tiles, tile_count
from .attention import GlobalAttention
from .linear import MLP, Linear
from .norms import LayerNorm, is_per_token

PLACEMENTS = ('config-a', 'config-b', 'config-c')


class Residual(nn.Module):
    """``shortcut(x) + closing(branch)``; the norm-ratio analysis watches both parts."""

    def __init__(self, dim: int, skip_proj: bool, closing_act: dict | None,
                 multiplier: float) -> None:
        super().__init__()
        self.shortcut = Linear(dim, dim, multiplier) if skip_proj else nn.Identity()
        self.closing = (build_activation_layer(closing_act) if closing_act else nn.Identity())

    def forward(self, x: Tensor, branch: Tensor) -> Tensor:
        # Under autocast the trunk stays in fp32.
        return self.shortcut(x).to(x.dtype) + self.closing(branch)


class TransformerBlock(nn.Module):
    """Pre-norm attention and MLP over a ``(B, H, W, C)`` token map.

    Args:
        norm: Makes a norm of a given width.
        placement: 'config-a' is the standard block. 'config-b' moves the second norm
            into the trunk. 'config-c' also has a norm after global attention.
        closing_act: Whether both branches end with the activation.
        skip_proj: Whether both shortcuts have a linear layer.
        recompute: Whether the backward pass runs the branches again, to save memory.
    """

    def __init__(self,
                 dim: int,
                 attention: nn.Module,
                 mlp_ratio: float = 2,
                 norm: Callable[[int], nn.Module] = LayerNorm,
                 placement: str = 'config-a',
                 act_cfg: dict | None = None,
                 closing_act: bool = False,
                 skip_proj: bool = False,
                 multiplier: float = 1.0,
                 recompute: bool = False) -> None:
        super().__init__()
        check_choice('placement', placement, PLACEMENTS)
        closing = act_cfg if closing_act else None
        gated = placement == 'config-c' and isinstance(attention, GlobalAttention)
        self.norm_in_trunk, self.recompute = placement != 'config-a', recompute

        self.attn_norm = norm(dim)
        self.attn: Any = attention
        self.attn_gate = norm(dim) if gated else None
        self.attn_residual = Residual(dim, skip_proj, closing, multiplier)
        self.mlp_norm = norm(dim)
        self.mlp = MLP(dim, int(dim * mlp_ratio), dim, act_cfg, multiplier)
        self.mlp_residual = Residual(dim, skip_proj, closing, multiplier)
        # With norms that see one token at a time, no group needs another in the whole block.
        self.can_tile = is_per_token(self.attn_norm) and getattr(attention, 'has_separate_groups',
                                                                 False)

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        if not self.can_tile or (count := tile_count(self, x)) == 1:
            return self._update(x, condition, self.attn)
        grouping, blocked = self.attn.groupings[0], self.attn.blocked

        def update(groups: Tensor, images: slice, rows: slice) -> Tensor:
            attn = partial(self._attend_tile, blocked=None if blocked is None else blocked[rows])
            return self._update(groups, None if condition is None else condition[images], attn)

        done = map_tiles(update, grouping.split(x.flatten(1, 2)), count)
        return grouping.merge(done).view(x.shape)

    def _attend_tile(self, groups: Tensor, blocked: Tensor | None) -> Tensor:
        return self.attn.proj(self.attn.attend(groups, blocked))

    def _update(self, x: Tensor, condition: Tensor | None, attn: Callable) -> Tensor:
        run = recomputed if self.recompute else direct
        x = self.attn_residual(x, run(self._attention_branch, x, condition, attn))
        if self.norm_in_trunk:
            x = self.mlp_norm(x, condition)
        return self.mlp_residual(x, run(self._mlp_branch, x, condition))

    def _attention_branch(self, x: Tensor, condition: Tensor | None, attn: Callable) -> Tensor:
        branch = attn(self.attn_norm(x, condition))
        return branch if self.attn_gate is None else self.attn_gate(branch, condition)

    def _mlp_branch(self, x: Tensor, condition: Tensor | None) -> Tensor:
        return self.mlp(x if self.norm_in_trunk else self.mlp_norm(x, condition))
