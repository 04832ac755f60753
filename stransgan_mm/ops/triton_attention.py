"""Window attention as one Triton kernel each way.

The kernels read the unpartitioned ``(B, N, 3, heads, width)`` qkv through the table of
groups, so the shift, the partition, the bias, the mask and the softmax cost no pass over
memory. One program takes one head of a few consecutive groups.
"""
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

GROUPS_PER_PROGRAM = 8


def fits(tokens: int, width: int, dtype: torch.dtype) -> bool:
    """A program holds a whole group of a whole head, and many cards have 99 kB to hold it in."""
    most_tokens, most_width = (16, 64) if dtype == torch.float32 else (64, 128)
    return tokens <= most_tokens and width <= most_width


@triton.jit
def _load_bias(bias: tl.tensor, TOKENS: tl.constexpr, BLOCK_N: tl.constexpr,
               HAS_BIAS: tl.constexpr) -> tl.tensor:
    i = tl.arange(0, BLOCK_N)
    values = tl.zeros((BLOCK_N, BLOCK_N), tl.float32)
    if HAS_BIAS:
        pairs = (tl.program_id(1) * TOKENS + i[:, None]) * TOKENS + i[None, :]
        values += tl.load(bias + pairs, (i[:, None] < TOKENS) & (i[None, :] < TOKENS), 0.0)
    return tl.where(i[None, :] < TOKENS, values, float('-inf'))


@triton.jit
def _attend(qkv: tl.tensor, index: tl.tensor, blocked: tl.tensor, bias: tl.tensor, item: tl.tensor,
            items: tl.tensor, groups: tl.tensor, HEADS: tl.constexpr, TOKENS: tl.constexpr,
            WIDTH: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
            HAS_MASK: tl.constexpr) -> tuple:
    """One group's q, k, v and weights, with its places in qkv and in the output."""
    i, d = tl.arange(0, BLOCK_N), tl.arange(0, BLOCK_D)
    group = item % groups
    token = (item - group).to(tl.int64) * TOKENS + tl.load(index + group * TOKENS + i, i < TOKENS,
                                                           0)
    channel = tl.program_id(1) * WIDTH + d[None, :]
    # Triton 3.9's interpreter turns a mask into integers if a scalar condition is joined to it.
    inside = (i[:, None] < tl.where(item < items, TOKENS, 0)) & (d[None, :] < WIDTH)
    source = token[:, None] * (3 * HEADS * WIDTH) + channel
    q = tl.load(qkv + source, inside, 0.0)
    k = tl.load(qkv + source + HEADS * WIDTH, inside, 0.0)
    v = tl.load(qkv + source + 2 * HEADS * WIDTH, inside, 0.0)

    logits = tl.dot(q, tl.trans(k), input_precision='ieee') * WIDTH**-0.5 + bias
    if HAS_MASK:
        pairs = (group.to(tl.int64) * TOKENS + i[:, None]) * TOKENS + i[None, :]
        shut = tl.load(blocked + pairs, (i[:, None] < TOKENS) & (i[None, :] < TOKENS), 0)
        logits = tl.where(shut != 0, float('-inf'), logits)
    weights = tl.exp(logits - tl.max(logits, 1)[:, None])
    weights = weights / tl.sum(weights, 1)[:, None]
    return q, k, v, weights, source, token[:, None] * (HEADS * WIDTH) + channel, inside


@triton.jit
def forward_kernel(qkv: tl.tensor, index: tl.tensor, blocked: tl.tensor, bias: tl.tensor,
                   out: tl.tensor, items: tl.tensor, groups: tl.tensor, HEADS: tl.constexpr,
                   TOKENS: tl.constexpr, WIDTH: tl.constexpr, BLOCK_N: tl.constexpr,
                   BLOCK_D: tl.constexpr, HAS_MASK: tl.constexpr, HAS_BIAS: tl.constexpr,
                   STEPS: tl.constexpr) -> None:
    shared = _load_bias(bias, TOKENS, BLOCK_N, HAS_BIAS)
    for step in range(STEPS):
        _q, _k, v, weights, _source, target, inside = _attend(qkv, index, blocked, shared,
                                                              tl.program_id(0) * STEPS + step,
                                                              items, groups, HEADS, TOKENS, WIDTH,
                                                              BLOCK_N, BLOCK_D, HAS_MASK)
        tl.store(out + target, tl.dot(weights.to(v.dtype), v, input_precision='ieee'), inside)


@triton.jit
def backward_kernel(qkv: tl.tensor, index: tl.tensor, blocked: tl.tensor, bias: tl.tensor,
                    d_out: tl.tensor, d_qkv: tl.tensor, d_bias: tl.tensor, items: tl.tensor,
                    groups: tl.tensor, HEADS: tl.constexpr, TOKENS: tl.constexpr,
                    WIDTH: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_D: tl.constexpr,
                    HAS_MASK: tl.constexpr, HAS_BIAS: tl.constexpr, STEPS: tl.constexpr) -> None:
    """Recomputes the weights. Each program writes its own sum for the bias: no atomics."""
    shared = _load_bias(bias, TOKENS, BLOCK_N, HAS_BIAS)
    total = tl.zeros((BLOCK_N, BLOCK_N), tl.float32)
    for step in range(STEPS):
        q, k, v, weights, source, target, inside = _attend(qkv, index, blocked, shared,
                                                           tl.program_id(0) * STEPS + step, items,
                                                           groups, HEADS, TOKENS, WIDTH, BLOCK_N,
                                                           BLOCK_D, HAS_MASK)
        grad = tl.load(d_out + target, inside, 0.0)
        d_weights = tl.dot(grad, tl.trans(v), input_precision='ieee')
        d_logits = weights * (d_weights - tl.sum(weights * d_weights, 1)[:, None])
        total += d_logits
        scaled = (d_logits * WIDTH**-0.5).to(q.dtype)
        tl.store(d_qkv + source, tl.dot(scaled, k, input_precision='ieee'), inside)
        tl.store(d_qkv + source + HEADS * WIDTH,
                 tl.dot(tl.trans(scaled), q, input_precision='ieee'), inside)
        tl.store(d_qkv + source + 2 * HEADS * WIDTH,
                 tl.dot(tl.trans(weights.to(q.dtype)), grad, input_precision='ieee'), inside)
    if HAS_BIAS:
        i = tl.arange(0, BLOCK_N)
        slot = tl.program_id(0).to(tl.int64) * HEADS + tl.program_id(1)
        tl.store(d_bias + (slot * TOKENS + i[:, None]) * TOKENS + i[None, :], total,
                 (i[:, None] < TOKENS) & (i[None, :] < TOKENS))


def constants(heads: int, tokens: int, width: int, has_mask: bool, has_bias: bool) -> dict:
    return dict(
        HEADS=heads,
        TOKENS=tokens,
        WIDTH=width,
        BLOCK_N=max(16, triton.next_power_of_2(tokens)),
        BLOCK_D=max(16, triton.next_power_of_2(width)),
        HAS_MASK=has_mask,
        HAS_BIAS=has_bias,
        STEPS=GROUPS_PER_PROGRAM)


def launch_options(tokens: int) -> dict:
    return dict(num_warps=1 if tokens <= 16 else 4, num_stages=1, enable_fp_fusion=True)


def _grid(qkv: Tensor, index: Tensor) -> tuple[int, int]:
    return triton.cdiv(len(qkv) * len(index), GROUPS_PER_PROGRAM), qkv.shape[3]


def _launch(kernel: Any, qkv: Tensor, index: Tensor, blocked: Tensor | None, bias: Tensor | None,
            *more: Tensor) -> None:
    (groups, tokens), (batch, _, _, heads, width) = index.shape, qkv.shape
    fixed = constants(heads, tokens, width, blocked is not None, bias is not None)
    mask = None if blocked is None else blocked.view(torch.int8)
    # The outputs are contiguous already, so they are not copied.
    tensors = [None if x is None else x.contiguous() for x in (qkv, index, mask, bias, *more)]
    kernel[_grid(qkv, index)](*tensors, batch * groups, groups, **launch_options(tokens), **fixed)


@torch.library.custom_op('stransgan_mm::window_attention', mutates_args=())
def _forward(qkv: Tensor, index: Tensor, blocked: Tensor | None, bias: Tensor | None) -> Tensor:
    out = _empty_output(qkv)
    _launch(forward_kernel, qkv, index, blocked, bias, out)
    return out


@torch.library.custom_op('stransgan_mm::window_attention_backward', mutates_args=())
def _backward(qkv: Tensor, index: Tensor, blocked: Tensor | None, bias: Tensor | None,
              d_out: Tensor) -> tuple[Tensor, Tensor]:
    d_qkv, d_bias = _empty_gradients(qkv, index, blocked, bias)
    _launch(backward_kernel, qkv, index, blocked, bias, d_out, d_qkv, d_bias)
    return d_qkv, d_bias


@_forward.register_fake
def _empty_output(qkv: Tensor, *_: Any) -> Tensor:
    return qkv.new_empty(*qkv.shape[:2], qkv.shape[3] * qkv.shape[4])


@_backward.register_fake
def _empty_gradients(qkv: Tensor, index: Tensor, blocked: Tensor | None, bias: Tensor | None, *_:
                     Any) -> tuple[Tensor, Tensor]:
    shape = (0, ) if bias is None else (_grid(qkv, index)[0], *bias.shape)
    return qkv.new_empty(qkv.shape), qkv.new_empty(shape, dtype=torch.float32)


def _gradients(ctx: Any, d_out: Tensor) -> tuple:
    *inputs, bias = ctx.saved_tensors
    d_qkv, d_bias = _backward(*inputs, bias, d_out)
    return d_qkv, None, None, None if bias is None else d_bias.sum(0)


_forward.register_autograd(
    _gradients, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs))


def window_attention(qkv: Tensor, index: Tensor, blocked: Tensor | None,
                     bias: Tensor | None) -> Tensor:
    """``(B, N, 3, heads, width)`` to ``(B, N, heads * width)``.

    Args:
        index: ``(groups, tokens)``, each token once.
        blocked: ``(groups, tokens, tokens)``, true where a query may not look.
        bias: ``(heads, tokens, tokens)``.
    """
    return _forward(qkv, index, blocked, None if bias is None else bias.float())
