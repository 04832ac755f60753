import pytest
import torch
from helpers import randomize
from hypothesis import given, settings
from hypothesis import strategies as st
from timm.models.swin_transformer import SwinTransformerBlock

from stransgan_mm.errors import UserError
from stransgan_mm.models.layers import SwinAttention, TransformerBlock
from stransgan_mm.ops import attention as ops
from stransgan_mm.registry import MODELS

KINDS = ['GlobalAttention', 'GridAttention', 'SwinAttention', 'MultiAxisAttention']


def dense_attention(layer, kind, x, window, shifted):
    """All pairs of tokens, with a mask that is written in coordinates."""
    _, *sides, dim = x.shape
    heads, width = layer.num_heads, dim // layer.num_heads
    places = torch.cartesian_prod(*map(torch.arange, sides)).T  # Each token's row and column.
    windows = torch.tensor(sides).clamp(max=99 if kind == 'GlobalAttention' else window)[:, None]
    shifts = windows // 2 * (windows < torch.tensor(sides)[:, None])
    shifts = shifts * (kind == 'SwinAttention' and shifted)

    def same(cells):
        return (cells[:, :, None] == cells[:, None]).all(0)

    allowed = same((places - shifts) // windows).repeat(heads, 1, 1)
    qkv = x.flatten(1, 2) @ layer.qkv.weight.T + layer.qkv.bias
    if kind == 'MultiAxisAttention':
        allowed[heads // 2:] = same(places % windows)
        q, k, v = qkv.split([dim, width, width], dim=2)
        k, v = k.repeat(1, 1, heads), v.repeat(1, 1, heads)
    else:
        q, k, v = qkv.chunk(3, dim=2)
    q, k, v = (t.unflatten(2, (heads, width)) for t in (q, k, v))
    logits = torch.einsum('bqhd,bkhd->bhqk', q, k) / width**0.5
    if layer.rel_pos:
        dy, dx = ((i[:, None] - i).clamp(1 - n, n - 1) + n - 1
                  for i, n in zip(places, windows, strict=True))
        logits = logits + layer.bias_table[dy * (2 * windows[1] - 1) + dx].permute(2, 0, 1)
    weights = logits.masked_fill(~allowed, -torch.inf).softmax(-1)
    out = torch.einsum('bhqk,bkhd->bqhd', weights, v).flatten(2)
    return (out @ layer.proj.weight.T + layer.proj.bias).view(x.shape)


@pytest.mark.parametrize('kind', KINDS)
@settings(max_examples=40)
@given(
    window=st.integers(1, 5),
    across=st.integers(1, 4),
    down=st.integers(1, 4),
    oversize=st.booleans(),
    heads=st.sampled_from([2, 4]),
    shifted=st.booleans(),
    fused=st.booleans(),
    rel_pos=st.booleans(),
    batch=st.integers(1, 3))
def test_each_kind_equals_dense_masked_attention(kind, window, across, down, oversize, heads,
                                                 shifted, fused, rel_pos, batch):
    height, width = (
        max(1, window // 2) if oversize and count == 1 else window * count
        for count in (down, across))
    layer = randomize(
        MODELS.build(
            dict(
                type=kind,
                dim=16,
                num_heads=heads,
                side=f'{width}x{height}',
                shifted=shifted,
                fused=fused,
                window_size=window,
                rel_pos=rel_pos and kind != 'MultiAxisAttention'))).double()
    x = torch.randn(batch, height, width, 16, dtype=torch.float64, requires_grad=True)
    ours, theirs = layer(x), dense_attention(layer, kind, x, window, shifted)
    torch.testing.assert_close(ours, theirs)
    direction, inputs = torch.randn_like(x), [x, *layer.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, direction),
        torch.autograd.grad(theirs, inputs, direction))
    with torch.no_grad():  # Without gradients, a bias goes through the fused kernel.
        torch.testing.assert_close(layer(x), theirs)


TIMM_NAMES = {
    'attn_norm': 'norm1',
    'mlp_norm': 'norm2',
    'bias_table': 'relative_position_bias_table'
}


@pytest.mark.parametrize('side, window, shifted', [(8, 4, False), (8, 4, True), (16, 8, True),
                                                   (4, 8, True), (6, 2, True)])
def test_swin_block_equals_timms(side, window, shifted):
    ours = randomize(TransformerBlock(16, SwinAttention(16, 4, side, shifted,
                                                        window_size=window))).double()
    theirs = SwinTransformerBlock(
        16, (side, side),
        num_heads=4,
        window_size=window,
        shift_size=shifted * window // 2,
        mlp_ratio=2).double()
    names = [
        '.'.join(TIMM_NAMES.get(part, part)
                 for part in name.split('.'))
        for name in ours.state_dict()
    ]
    theirs.load_state_dict(dict(zip(names, ours.parameters(), strict=True)))
    x = torch.randn(2, side, side, 16, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(ours(x), theirs(x))
    torch.testing.assert_close(
        torch.autograd.grad(ours(x).square().sum(), [x, *ours.parameters()]),
        torch.autograd.grad(theirs(x).square().sum(), [x, *map(theirs.get_parameter, names)]))


def test_many_groups_go_through_the_kernel_in_parts(monkeypatch):
    monkeypatch.setattr(ops, '_KERNEL_BATCH', 4)
    q, k, v = torch.randn(3, 2, 5, 2, 4, 8)
    bias = torch.randn(5, 2, 4, 4)
    torch.testing.assert_close(
        ops.fused_attention(q, k, v, bias), ops.plain_attention(q, k, v, bias))


def test_multi_axis_windows_follow_hit():
    layers = [
        MODELS.build(dict(type='MultiAxisAttention', dim=8, num_heads=2, side=side))
        for side in (8, 16, 32, 64, 128, 256)
    ]
    assert [layer.groupings[0].index.shape[1]**0.5 for layer in layers] == [4, 4, 8, 8, 16, 16]


@pytest.mark.parametrize('options, message', [
    (dict(type='SwinAttention', window_size=3), 'must divide 16'),
    (dict(type='GridAttention', window_size=0), 'window_size must be'),
    (dict(type='GlobalAttention', side=256), '64 GiB an image'),
    (dict(type='GlobalAttention', side=128, rel_pos=True), 'too much'),
    (dict(type='MultiAxisAttention', dim=12, num_heads=3), 'even num_heads'),
    (dict(type='SwinAttention', num_heads=3), 'cannot be split'),
])
def test_impossible_choices_are_explained(options, message):
    with pytest.raises(UserError, match=message):
        MODELS.build({'dim': 16, 'num_heads': 4, 'side': 16, **options})
