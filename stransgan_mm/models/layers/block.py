"""The Transformer block of both networks: Figs. 4(b) and 5(a-c)."""
from collections.abc import Callable
from typing import Any

from mmcv.cnn import build_activation_layer
from torch import Tensor, nn

from ...errors import check_choice
from .attention import GlobalAttention
from .linear import MLP, Linear
from .norms import LayerNorm

PLACEMENTS = ('config-a', 'config-b', 'config-c')


class Residual(nn.Module):
    """``shortcut(x) + closing(branch)``; the norm-ratio analysis watches both parts."""

    def __init__(self, dim: int, skip_proj: bool, closing_act: dict | None,
                 multiplier: float) -> None:
        super().__init__()
        self.shortcut = Linear(dim, dim, multiplier) if skip_proj else nn.Identity()
        self.closing = (build_activation_layer(closing_act) if closing_act else nn.Identity())

    def forward(self, x: Tensor, branch: Tensor) -> Tensor:
        # Autocast must not change the trunk's precision.
        return self.shortcut(x).to(x.dtype) + self.closing(branch)


class TransformerBlock(nn.Module):
    """Pre-norm attention and MLP over a ``(B, H, W, C)`` token map.

    Args:
        norm: Makes a norm of a given width.
        placement: 'config-a' is the standard block. 'config-b' moves the second norm
            into the trunk. 'config-c' also has a norm after global attention.
        closing_act: Whether both branches end with the activation.
        skip_proj: Whether both shortcuts have a linear layer.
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
                 multiplier: float = 1.0) -> None:
        super().__init__()
        check_choice('placement', placement, PLACEMENTS)
        closing = act_cfg if closing_act else None
        gated = placement == 'config-c' and isinstance(attention, GlobalAttention)
        self.norm_in_trunk = placement != 'config-a'

        self.attn_norm = norm(dim)
        self.attn: Any = attention
        self.attn_gate = norm(dim) if gated else None
        self.attn_residual = Residual(dim, skip_proj, closing, multiplier)
        self.mlp_norm = norm(dim)
        self.mlp = MLP(dim, int(dim * mlp_ratio), dim, act_cfg, multiplier)
        self.mlp_residual = Residual(dim, skip_proj, closing, multiplier)

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        attended = self.attn(self.attn_norm(x, condition))
        if self.attn_gate is not None:
            attended = self.attn_gate(attended, condition)
        x = self.attn_residual(x, attended)
        normed = self.mlp_norm(x, condition)
        trunk = normed.to(x.dtype) if self.norm_in_trunk else x
        return self.mlp_residual(trunk, self.mlp(normed))
