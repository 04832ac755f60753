"""The generator's layers on our Triton kernels. This needs Triton 3, and so torch 2.4."""
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...ops import triton_attention, triton_mlp
from ...utils.hardware import widen
from ..generators.strans import ToRGB
from ..layers import GroupedAttention
from ..layers.linear import MLP

Overrides = dict[nn.Module, tuple[str, Callable]]  # A layer's method, and what takes its place.


def attention_overrides(generator: nn.Module, dtype: torch.dtype) -> Overrides:

    def fits(layer: Any) -> bool:
        methods = 'split_heads', 'attend'
        is_plain = all(
            getattr(type(layer), each) is vars(GroupedAttention)[each] for each in methods)
        tokens, width = layer.groupings[0].index.shape[1], layer.dim // layer.num_heads
        return is_plain and len(layer.groupings) == 1 and triton_attention.fits(
            tokens, width, dtype)

    return {
        layer: ('attend', partial(attend, layer))
        for layer in generator.modules()
        if isinstance(layer, GroupedAttention) and fits(layer)
    }


def attend(layer: GroupedAttention, tokens: Tensor) -> Tensor:
    qkv = layer.qkv(tokens).unflatten(2, (3, layer.num_heads, -1))
    return triton_attention.window_attention(qkv, layer.groupings[0].index, layer.blocked,
                                             layer.relative_bias())


def mlp_overrides(generator: nn.Module, dtype: torch.dtype) -> Overrides:
    """In bfloat16 only: in fp32, arithmetic is the limit, and cuBLAS is the better at it."""

    def fits(first: Any, activation: nn.Module, second: Any) -> bool:
        is_gelu = type(activation) is nn.GELU and activation.approximate == 'none'
        is_plain = is_gelu and first.multiplier == second.multiplier == 1
        hidden, width = first.weight.shape
        return is_plain and triton_mlp.fits(width, hidden, len(second.weight))

    found: Overrides = {}
    for layer in generator.modules() if dtype == torch.bfloat16 else ():
        if type(layer) is MLP and fits(layer.fc1, layer.act, layer.fc2):
            found[layer] = 'forward', partial(_mlp, layer.fc1, layer.fc2)
        elif type(layer) is ToRGB and fits(layer.hidden[1], layer.hidden[2], layer.out):
            found[layer] = 'forward', partial(_to_rgb, layer)
    return found


def _mlp(first: Any, second: Any, x: Tensor) -> Tensor:
    return triton_mlp.mlp(x.bfloat16(), first.weight, first.bias, second.weight, second.bias)


def _to_rgb(layer: ToRGB, x: Tensor, condition: Tensor) -> Tensor:
    if x.dtype != torch.bfloat16:
        return ToRGB.forward(layer, x, condition)
    norm, first, _ = layer.hidden
    return widen(layer.shortcut(x)) + _mlp(first, layer.out, norm(x, condition))
