"""Scaled dot-product attention within groups of tokens.

Queries, keys and values are ``(B, groups, heads, tokens, width)``, and a bias
broadcasts to ``(groups, heads, tokens, tokens)``.
"""
import torch
import torch.nn.functional as F
from torch import Tensor

_KERNEL_BATCH = 2**15  # CUDA's fused kernels take fewer than 2 ** 16 groups at a time.


def attention_weights(q: Tensor, k: Tensor, bias: Tensor | None) -> Tensor:
    logits = (q * q.shape[-1]**-0.5) @ k.transpose(-2, -1)
    return (logits if bias is None else logits + bias).softmax(dim=-1)


def plain_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """The form that has second derivatives."""
    return attention_weights(q, k, bias) @ v


def fused_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """The form that never stores the weights."""
    if q.is_cpu and (q.shape[3] <= 16 or (bias is not None and bias.requires_grad)):
        # The CPU kernel is the slower on small groups, and has no gradient for a bias.
        return plain_attention(q, k, v, bias)
    inputs = [q, k, v]
    if bias is not None:
        inputs.append(bias.to(q.dtype).contiguous().expand(*q.shape[:-1], -1))
    flat = [x.flatten(0, 1) for x in inputs]
    if len(flat[0]) <= _KERNEL_BATCH:
        return _kernel(*flat).unflatten(0, q.shape[:2])
    parts = zip(*(x.split(_KERNEL_BATCH) for x in flat), strict=True)
    return torch.cat([_kernel(*part) for part in parts]).unflatten(0, q.shape[:2])


def _kernel(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, bias)
