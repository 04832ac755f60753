"""Two linear layers around a GELU as one Triton kernel each way, for narrow tokens.

Such an MLP has few FLOPs for its bytes. Here its hidden layer never leaves the chip in the forward
pass, and the backward pass computes it again. One program takes some rows, and goes through the
hidden units in chunks.
"""
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

CHUNK = 64
FORWARD = dict(ROWS=128, num_warps=8, num_stages=1, enable_fp_fusion=True)
BACKWARD = dict(ROWS=64, num_warps=4, num_stages=1, enable_fp_fusion=True)


def fits(width: int, hidden: int, outputs: int) -> bool:
    return width in (32, 64, 128) and hidden % CHUNK == 0 and outputs <= 128


@triton.jit
def _chunk(x: tl.tensor, w1: tl.tensor, b1: tl.tensor, w2: tl.tensor, units: tl.tensor,
           WIDTH: tl.constexpr, HIDDEN: tl.constexpr, OUT: tl.constexpr,
           BLOCK_OUT: tl.constexpr) -> tuple:
    """Some hidden units' two weights, their input h, and the normal distribution's CDF at h."""
    o = tl.arange(0, BLOCK_OUT)
    first = tl.load(w1 + units[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :])
    second = tl.load(w2 + o[:, None] * HIDDEN + units[None, :], o[:, None] < OUT, 0.0)
    h = tl.dot(x, tl.trans(first), input_precision='ieee') + tl.load(b1 + units)[None, :]
    return first, second, h, 0.5 + 0.5 * tl.erf(h * 0.7071067811865476)


@triton.jit
def forward_kernel(xs: tl.tensor, w1: tl.tensor, b1: tl.tensor, w2: tl.tensor, b2: tl.tensor,
                   ys: tl.tensor, count: tl.tensor, WIDTH: tl.constexpr, HIDDEN: tl.constexpr,
                   OUT: tl.constexpr, BLOCK_OUT: tl.constexpr, STEP: tl.constexpr,
                   ROWS: tl.constexpr) -> None:
    row = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    o = tl.arange(0, BLOCK_OUT)[None, :]
    x = tl.load(xs + row * WIDTH + tl.arange(0, WIDTH)[None, :], row < count, 0.0)
    y = tl.zeros((ROWS, BLOCK_OUT), tl.float32)
    for start in range(0, HIDDEN, STEP):
        units = start + tl.arange(0, STEP)
        _first, second, h, cdf = _chunk(x, w1, b1, w2, units, WIDTH, HIDDEN, OUT, BLOCK_OUT)
        y = tl.dot((h * cdf).to(x.dtype), tl.trans(second), y, input_precision='ieee')
    tl.store(ys + row * OUT + o, y + tl.load(b2 + o, o < OUT, 0.0), (row < count) & (o < OUT))


@triton.jit
def backward_kernel(xs: tl.tensor, w1: tl.tensor, b1: tl.tensor, w2: tl.tensor, d_ys: tl.tensor,
                    d_xs: tl.tensor, hiddens: tl.tensor, d_hs: tl.tensor, d_biases: tl.tensor,
                    count: tl.tensor, WIDTH: tl.constexpr, HIDDEN: tl.constexpr, OUT: tl.constexpr,
                    BLOCK_OUT: tl.constexpr, STEP: tl.constexpr, ROWS: tl.constexpr) -> None:
    """Also writes what the weights' gradients need, and its own rows' sums for both biases."""
    row = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    o, places = tl.arange(0, BLOCK_OUT), row * WIDTH + tl.arange(0, WIDTH)[None, :]
    sums = d_biases + tl.program_id(0).to(tl.int64) * (HIDDEN + OUT)
    x = tl.load(xs + places, row < count, 0.0)
    d_y = tl.load(d_ys + row * OUT + o[None, :], (row < count) & (o[None, :] < OUT), 0.0)
    tl.store(sums + HIDDEN + o, tl.sum(d_y.to(tl.float32), 0), o < OUT)
    d_x = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, HIDDEN, STEP):
        units = start + tl.arange(0, STEP)
        first, second, h, cdf = _chunk(x, w1, b1, w2, units, WIDTH, HIDDEN, OUT, BLOCK_OUT)
        slope = cdf + h * tl.exp(-0.5 * h * h) * 0.3989422804014327
        d_h = tl.dot(d_y, second, input_precision='ieee') * slope
        tl.store(hiddens + row * HIDDEN + units[None, :], h * cdf, row < count)
        tl.store(d_hs + row * HIDDEN + units[None, :], d_h, row < count)
        tl.store(sums + units, tl.sum(d_h, 0))
        d_x = tl.dot(d_h.to(x.dtype), first, d_x, input_precision='ieee')
    tl.store(d_xs + places, d_x, row < count)


def constants(width: int, hidden: int, outputs: int) -> dict:
    padded = max(16, triton.next_power_of_2(outputs))
    return dict(WIDTH=width, HIDDEN=hidden, OUT=outputs, BLOCK_OUT=padded, STEP=CHUNK)


def _launch(kernel: Any, options: dict, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, *more:
            Tensor) -> None:
    # The outputs are contiguous already, so they are not copied.
    tensors = [each.contiguous() for each in (x, w1, b1, w2, *more)]
    fixed = constants(x.shape[1], len(w1), len(w2))
    kernel[(triton.cdiv(len(x), options['ROWS']), )](*tensors, len(x), **fixed, **options)


@torch.library.custom_op('stransgan_mm::mlp', mutates_args=())
def _forward(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    y = _empty_output(x, w1, b1, w2)
    _launch(forward_kernel, FORWARD, x, w1, b1, w2, b2, y)
    return y


@torch.library.custom_op('stransgan_mm::mlp_backward', mutates_args=())
def _backward(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor,
              d_y: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    found = _empty_gradients(x, w1, b1, w2)
    _launch(backward_kernel, BACKWARD, x, w1, b1, w2, d_y, *found)
    return found


@_forward.register_fake
def _empty_output(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, *_: Any) -> Tensor:
    return x.new_empty(len(x), len(w2))


@_backward.register_fake
def _empty_gradients(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, *_: Any) -> tuple:
    sums = b1.new_empty(triton.cdiv(len(x), BACKWARD['ROWS']), len(w1) + len(w2))
    return x.new_empty(x.shape), x.new_empty(len(x), len(w1)), x.new_empty(len(x), len(w1)), sums


def _gradients(ctx: Any, d_y: Tensor) -> tuple:
    x, w1, b1, w2 = ctx.saved_tensors
    d_x, hidden, d_h, sums = _backward(x, w1, b1, w2, d_y)
    d_b1, d_b2 = sums.sum(0).split([len(w1), len(w2)])
    return d_x, d_h.T @ x, d_b1, d_y.T @ hidden, d_b2


_forward.register_autograd(
    _gradients, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:4]))


def mlp(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    """``linear(gelu(linear(x, w1, b1)), w2, b2)`` in the precision of ``x``, with fp32 biases."""
    y = _forward(x.flatten(0, -2), w1.to(x.dtype), b1, w2.to(x.dtype), b2)
    return y.unflatten(0, x.shape[:-1])
