"""Compares the Triton kernels with the plain layers, on the device named in the argument."""
import sys

import torch
import torch.nn.functional as F

from stransgan_mm.models.gans.triton_layers import attend
from stransgan_mm.ops.triton_mlp import mlp
from stransgan_mm.registry import MODELS

# Kind, side, window, heads, width of a head, relative bias. Odd sizes exercise the padding.
CASES = [('SwinAttention', 8, 4, 4, 32, True), ('SwinAttention', 16, 8, 1, 128, True),
         ('SwinAttention', 9, 3, 2, 5, True), ('SwinAttention', 4, 2, 2, 8, False),
         ('GridAttention', 8, 4, 2, 16, True), ('GlobalAttention', 4, None, 2, 16, False)]


def check_attention(device):
    precisions = [(torch.float32, 1e-4)] + [(torch.bfloat16, 4e-2)] * (device == 'cuda')
    for kind, side, window, heads, width, rel_pos in CASES:
        layer = MODELS.build(
            dict(
                type=kind,
                dim=heads * width,
                num_heads=heads,
                side=side,
                shifted=True,
                fused=False,
                window_size=window,
                rel_pos=rel_pos)).to(device)
        for weight in layer.parameters():
            weight.data.normal_(0, weight.shape[-1]**-0.5)
        x = torch.randn(3, side, side, heads * width, device=device, requires_grad=True)
        direction, inputs = torch.randn_like(x), [x, *layer.parameters()]
        expected = layer(x)
        expected = [expected, *torch.autograd.grad(expected, inputs, direction)]
        for dtype, tolerance in precisions:
            with torch.autocast(device, torch.bfloat16, dtype == torch.bfloat16):
                found = layer.proj(attend(layer, x.flatten(1, 2))).view(x.shape).float()
            for ours, theirs in zip([found, *torch.autograd.grad(found, inputs, direction)],
                                    expected,
                                    strict=True):
                assert (ours - theirs).norm() <= tolerance * theirs.norm(), (kind, side, dtype)


def check_mlp(device):
    dtype, tolerance = (torch.bfloat16, 2e-2) if device == 'cuda' else (torch.float32, 1e-5)
    for rows, width, hidden, outputs in (65, 128, 256, 128), (130, 128, 256, 3), (7, 32, 64, 20):
        shapes = (2, rows, width), (hidden, width), (hidden, ), (outputs, hidden), (outputs, )
        inputs = [torch.randn(shape, device=device) for shape in shapes]
        inputs[1] *= width**-0.5
        x, w1, b1, w2, b2 = (each.requires_grad_() for each in inputs)
        direction = torch.randn(2, rows, outputs, device=device)
        both = mlp(x.to(dtype), w1, b1, w2,
                   b2).float(), F.linear(F.gelu(F.linear(x, w1, b1)), w2, b2)
        for ours, theirs in zip(
                *([y, *torch.autograd.grad(y, inputs, direction)] for y in both), strict=True):
            assert (ours - theirs).norm() <= tolerance * theirs.norm(), (rows, outputs)


if __name__ == '__main__':
    torch.manual_seed(0)
    check_attention(sys.argv[1])
    check_mlp(sys.argv[1])
