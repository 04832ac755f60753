import math

import pytest
import torch
from helpers import PROTOCOL, randomize

from stransgan_mm.analysis.attention import attention_distances, strongest_keys
from stransgan_mm.analysis.complexity import complexity
from stransgan_mm.analysis.curves import plot_curves
from stransgan_mm.analysis.norm_ratio import norm_ratios
from stransgan_mm.models import STransGenerator
from stransgan_mm.models.layers import (
    GlobalAttention,
    MultiAxisAttention,
    SwinAttention,
    TransformerBlock,
)

# The mean distance from a corner of a square of side 1 to its four corners.
SQUARE = (2 + math.sqrt(2)) / 4


@pytest.mark.parametrize('skip_proj, expected', [(False, [3 / 0.5, 3.5 / 7]),
                                                 (True, [6 / 0.5, 13 / 7])])
def test_norm_ratios_of_constant_branches(skip_proj, expected):
    block = randomize(TransformerBlock(4, GlobalAttention(4, 1, 2), skip_proj=skip_proj), std=0)
    block.attn.proj.bias.data.fill_(0.5)
    block.mlp.fc2.bias.data.fill_(7)
    if skip_proj:
        for residual in block.attn_residual, block.mlp_residual:
            residual.shortcut.weight.data = 2 * torch.eye(4)
    rows = norm_ratios(block, [(torch.full((2, 2, 2, 4), 3.0), )])
    assert [(row['block'], row['resolution']) for row in rows] == [('A1', 2), ('M1', 2)]
    assert [row['ratio'] for row in rows] == pytest.approx(expected)


def test_distances_of_uniform_attention():
    x = torch.randn(1, 4, 4, 4)
    found = attention_distances(randomize(MultiAxisAttention(4, 2, 4, window_size=2), std=0), x)
    torch.testing.assert_close(found[0], torch.tensor([[SQUARE], [2 * SQUARE]]).expand(2, 16))
    # Shifted, a corner is alone, an edge has one neighbour, and the middle is a window.
    found = attention_distances(randomize(SwinAttention(4, 1, 4, True, window_size=2), std=0), x)
    edge, middle = [0, 0.5, 0.5, 0], [0.5, SQUARE, SQUARE, 0.5]
    torch.testing.assert_close(found.view(4, 4), torch.tensor([edge, middle, middle, edge]))


def test_arrows_follow_a_bias_towards_one_neighbour():
    layer = randomize(SwinAttention(4, 1, 8, True), std=0)
    layer.bias_table.data[(1 + 3) * 7 + (-2 + 3)] = 30  # Keys one row up and two columns right.
    x, query = torch.randn(1, 8, 8, 4), 4 * 8 + 3
    assert strongest_keys(layer, x, [query]) == [3 * 8 + 5]
    assert attention_distances(layer, x)[0, 0, query].item() == pytest.approx(math.sqrt(5))


def test_flops_equal_a_count_by_hand():
    generator = STransGenerator(16, noise_size=8, widths=8, depths=1, upsamplers='bilinear')
    blocks = sum(tokens * (8 * 8 * 8 + 2 * group * 8)
                 for tokens, group in ((16, 16), (64, 64), (256, 16)))
    to_rgb = 256 * (8 * 16 + 16 * 3 + 8 * 3)
    assert complexity(generator, torch.zeros(1, 8))['flops'] == 2 * (8 * 128 + blocks + to_rgb)


def test_curves_take_any_run_name(tmp_path):
    rows = [{
        'iter': i,
        'kimg': i / 2,
        'train/ada_p': i / 10,
        'val/fid': 50 / i,
        'protocol': PROTOCOL
    } for i in (1, 2)]
    points = plot_curves({r'$\broken{$': rows, 'other': rows[:1]}, tmp_path / 'a.png')
    assert points['other'] == {'train/ada_p': [(0.5, 0.1)], 'val/fid': [(0.5, 50)]}
    assert (tmp_path / 'a.png').stat().st_size > 1000
