"""Compares the Triton kernel with plain attention, on the device named in the argument."""
import sys

import torch

from stransgan_mm.registry import MODELS

# Kind, side, window, heads, width of a head, relative bias. Odd sizes exercise the padding.
CASES = [('SwinAttention', 8, 4, 4, 32, True), ('SwinAttention', 16, 8, 1, 128, True),
         ('SwinAttention', 9, 3, 2, 5, True), ('SwinAttention', 4, 2, 2, 8, False),
         ('GridAttention', 8, 4, 2, 16, True), ('GlobalAttention', 4, None, 2, 16, False)]


def main(device):
    torch.manual_seed(0)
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
                found = layer.forward_triton(x).float()
            for ours, theirs in zip([found, *torch.autograd.grad(found, inputs, direction)],
                                    expected,
                                    strict=True):
                assert (ours - theirs).norm() <= tolerance * theirs.norm(), (kind, side, dtype)


if __name__ == '__main__':
    main(sys.argv[1])
