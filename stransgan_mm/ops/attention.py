"""Scaled dot-product attention within groups of tokens.

Queries, keys and values are ``(B, groups, heads, tokens, width)``, and a bias
broadcasts to ``(groups, heads, tokens, tokens)``.
"""
import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.hardware import widen

_KERNEL_BATCH = 2**15  # CUDA's fused kernels take fewer than 2 ** 16 groups at a time.


def attention_weights(q: Tensor, k: Tensor, bias: Tensor | None) -> Tensor:
    scale = q.shape[-1]**-0.5
    products = q.contiguous() @ k.contiguous().mT  # Copies by rows are the faster.
    logits = scale * products if bias is None else torch.add(bias, products, alpha=scale)
    return widen(logits).softmax(dim=-1).to(q.dtype)


def plain_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """The form that has second derivatives."""
    return attention_weights(q, k, bias) @ v


def fused_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """The form that need not store the weights."""
    if q.is_cpu and q.dtype == torch.bfloat16 and q.shape[3] <= 256:
        return plain_attention(q, k, v, bias)  # Up to 19 times as fast as the kernel.
    if q.is_cpu and bias is not None and bias.requires_grad:
        return plain_attention(q, k, v, bias)  # The CPU's kernel has no gradient for a bias.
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
