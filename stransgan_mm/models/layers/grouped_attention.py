"""The attention core. Each kind of attention says only how it groups tokens."""
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import UserError
from ...ops.attention import attention_weights, fused_attention, plain_attention
from ...ops.linear_map import linear_map
from ...ops.windows import relative_index
from ...registry import MODELS
from ...utils.sizes import Size, shape_of, spelled
from .linear import Linear, truncated_normal

# Tokens in one group, when the attention matrix is stored and when it is not.
MAX_STORED_TOKENS, MAX_FUSED_TOKENS = 64**2, 128**2


def window_of(attention: dict) -> Any:
    """The ``window_size`` in an attention's config, or None for its kind's default.

    A dictionary gives it by kind, so that windows tuned for one kind do not pass to another.
    """
    window = attention.get('window_size')
    if not isinstance(window, dict):
        return window
    if strays := [kind for kind in window if kind not in MODELS.module_dict]:
        raise UserError(f'window_size is given for each kind of attention, and {strays[0]!r} is '
                        'none. Set it whole, as in window_size=[8,8,4].')
    return window.get(getattr(attention['type'], '__name__', attention['type']))


class Grouping(nn.Module):
    """Moves tokens into their groups and back, with one gather each way."""
    index: Tensor
    inverse: Tensor

    def __init__(self, index: Tensor) -> None:
        super().__init__()
        ordered, inverse = index.flatten().sort()
        if not torch.equal(ordered, torch.arange(len(ordered))):
            raise UserError('Attention groups must hold every token exactly once.')
        self.in_order = torch.equal(inverse, ordered)
        self.register_buffer('index', index.contiguous(), persistent=False)
        self.register_buffer('inverse', inverse, persistent=False)

    def split(self, x: Tensor) -> Tensor:
        """``(B, H * W, C)`` to ``(B, groups, tokens, C)``."""
        x = x if self.in_order else linear_map(x, self._gather, self._restore)
        return x.unflatten(1, self.index.shape)

    def merge(self, x: Tensor) -> Tensor:
        x = x.flatten(1, 2)
        return x if self.in_order else linear_map(x, self._restore, self._gather)

    def _gather(self, x: Tensor) -> Tensor:
        return x.index_select(1, self.index.flatten())

    def _restore(self, x: Tensor) -> Tensor:
        return x.index_select(1, self.inverse)


class GroupedAttention(nn.Module):
    """Multi-head self-attention within groups of a ``(B, H, W, C)`` token map.

    Subclasses define :meth:`group_tokens`. The network supplies ``dim``, ``num_heads``,
    ``side``, ``shifted``, ``multiplier`` and ``fused``; a config gives the rest.

    Args:
        side: The token map's side, or its 'WIDTHxHEIGHT'. See also ``height`` and ``width``.
        shifted: Whether this is an odd block of its stage.
        multiplier: Run-time scale of the linear layers.
        fused: Whether to use the fused kernel, which has no second derivatives.
        window_size: For the kinds that have windows; each has its own default.
        rel_pos: Whether to add Swin's relative position bias; each kind has its own
            default. The groups must then all have one shape.
    """
    default_window: int | str | None = None
    default_rel_pos = False
    bias_index: Tensor
    blocked: Tensor | None

    def __init__(self,
                 dim: int,
                 num_heads: int,
                 side: Size,
                 shifted: bool = False,
                 multiplier: float = 1.0,
                 fused: bool = True,
                 window_size: int | str | None = None,
                 rel_pos: bool | None = None) -> None:
        super().__init__()
        if num_heads < 1 or dim % num_heads:
            raise UserError(f'A width of {dim} cannot be split into {num_heads} heads.')
        self.dim, self.num_heads, self.side = dim, num_heads, side
        self.height, self.width = shape_of(side)
        self.shifted, self.fused = shifted, fused
        self.window_size: Any = self.default_window if window_size is None else window_size
        self.rel_pos = self.default_rel_pos if rel_pos is None else rel_pos

        groups = self.group_tokens(torch.arange(self.height * self.width).view(self.height, -1))
        self._check_size(max(index.shape[1] for index in groups))
        self.groupings: Any = nn.ModuleList(Grouping(index) for index in groups)
        self.register_buffer('blocked', self.blocked_pairs(groups[0]), persistent=False)
        if self.rel_pos:
            index = relative_index(groups[0][0], self.width)
            self.register_buffer('bias_index', index, persistent=False)
            self.bias_table = truncated_normal(int(index.max()) + 1, num_heads)
        self.qkv = Linear(dim, self.qkv_width(), multiplier)
        self.proj = Linear(dim, dim, multiplier)

    @classmethod
    def complete_settings(cls, settings: dict, given: dict) -> dict:
        """For a description: this kind's own defaults, and nothing that the network supplies."""
        supplied = {'shifted', 'multiplier', 'fused'} - set(given)
        settings = {name: value for name, value in settings.items() if name not in supplied}
        if 'window_size' in settings:
            window = window_of(settings)
            settings['window_size'] = cls.default_window if window is None else window
        if settings.get('rel_pos', False) is None:
            settings['rel_pos'] = cls.default_rel_pos
        return settings

    def group_tokens(self, grid: Tensor) -> list[Tensor]:
        """Arrange an ``(H, W)`` grid of token indices as ``(groups, tokens)``.

        The heads are shared out evenly among the tables in the list.
        """
        raise NotImplementedError

    def blocked_pairs(self, groups: Tensor) -> Tensor | None:
        """Optionally, ``(groups, tokens, tokens)``: true where a query may not look."""
        return None

    def qkv_width(self) -> int:
        return 3 * self.dim

    def split_heads(self, qkv: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values, each ``(B, groups, tokens, heads, width)``."""
        return qkv.unflatten(-1, (3, self.num_heads, -1)).unbind(-3)

    def forward(self, x: Tensor) -> Tensor:
        return self.proj(self.attend(x.flatten(1, 2))).view(x.shape)

    def attend(self, tokens: Tensor) -> Tensor:
        """The joined heads, for ``(B, H * W, C)`` tokens."""
        attention = fused_attention if self.fused else plain_attention
        parts = [
            grouping.merge(attention(*self._inputs(tokens, part)).transpose(2, 3).flatten(3))
            for part, grouping in enumerate(self.groupings)
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=2)

    def weights(self, x: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each table of groups with its ``(B, groups, heads, tokens, tokens)`` weights."""
        inputs = (self._inputs(x.flatten(1, 2), part) for part in range(len(self.groupings)))
        return [(grouping.index, attention_weights(q, k, bias))
                for grouping, (q, k, _, bias) in zip(self.groupings, inputs, strict=True)]

    def relative_bias(self) -> Tensor | None:
        """``(heads, tokens, tokens)``, the same in every group."""
        return self.bias_table.T[:, self.bias_index] if self.rel_pos else None

    def _inputs(self, tokens: Tensor, part: int) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        qkv = self.qkv(self.groupings[part].split(tokens))
        heads = (t.transpose(2, 3) for t in self.split_heads(qkv))
        if (parts := len(self.groupings)) > 1:
            heads = (t.chunk(parts, dim=2)[part] for t in heads)
        q, k, v = heads
        if (bias := self.relative_bias()) is not None:
            bias = bias.to(qkv.dtype)
        if self.blocked is not None:
            open_bias = qkv.new_zeros(()) if bias is None else bias
            bias = torch.where(self.blocked[:, None], -torch.inf, open_bias)
        return q, k, v, bias

    def _check_size(self, tokens: int) -> None:
        stored = self.rel_pos or not self.fused
        limit = MAX_STORED_TOKENS if stored else MAX_FUSED_TOKENS
        if tokens > limit:
            gib = self.height * self.width * tokens * self.num_heads * 4 / 2**30
            raise UserError(
                f'{type(self).__name__} at {spelled(self.side)} joins {tokens:,} '
                f'tokens (the limit is {limit:,}): its attention matrix has {gib:.0f} '
                'GiB an image in each block, too much to hold in memory or to recompute. '
                'Choose a local attention, a smaller window or a smaller image size.')
