import pytest
import torch
import torch.nn.functional as F
from helpers import randomize
from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm.models import STransDiscriminator, STransGenerator
from stransgan_mm.models.layers.block import TransformerBlock
from stransgan_mm.ops import linear, tiles


def small(attention='SwinAttention', norm=None, **options):
    return randomize(
        STransGenerator(
            size=16,
            noise_size=8,
            widths=8,
            num_heads=2,
            local_from=8,
            attention=dict(type=attention, window_size=4),
            norm=norm and dict(type=norm),
            **options))


def shrink_tiles(patch, values):
    """Returns a list that gains an entry for each tile."""
    seen, attend = [], TransformerBlock._attend_tile
    patch.setattr(tiles, 'TILE_VALUES', values)
    patch.setattr(tiles, 'TILE_TOKENS', 1)
    patch.setattr(TransformerBlock, '_attend_tile',
                  lambda *args, **kw: seen.append(1) or attend(*args, **kw))
    return seen


def with_gradients(network, x):
    y = network(x)
    return y, torch.autograd.grad(y.sin().sum(), list(network.parameters()))


@given(
    st.sampled_from(['SwinAttention', 'GridAttention', 'MultiAxisAttention', 'GlobalAttention']),
    st.sampled_from([None, 'AdaLN', 'AdaIN', 'AdaBN']),
    st.sampled_from(['config-a', 'config-b', 'config-c']), st.sampled_from([None, 4]),
    st.integers(200, 3000))
def test_tiles_change_neither_images_nor_gradients(attention, norm, placement, recompute, values):
    generator = small(
        attention, norm, placement=placement, recompute_from=recompute, adaptive_rgb=True).double()
    noise = torch.randn(3, 8, dtype=torch.float64)
    whole = with_gradients(generator, noise)
    with pytest.MonkeyPatch.context() as patch:
        seen = shrink_tiles(patch, values)
        torch.testing.assert_close(with_gradients(generator, noise), whole)
    assert bool(seen) == (attention != 'MultiAxisAttention' and norm in (None, 'AdaLN'))


@given(st.integers(1, 9), st.integers(1, 20), st.integers(1, 40))
def test_tiles_are_views_that_cover_the_map_in_order(images, rows, count):
    x = torch.randn(images, rows, 2)
    pieces = list(tiles.tiles(x, count))
    assert torch.equal(torch.cat([piece.flatten() for piece, *_ in pieces]), x.flatten())
    for piece, *place in pieces:
        assert torch.equal(piece, x[tuple(place)]) and piece.is_contiguous()
        assert piece.data_ptr() == x[tuple(place)].data_ptr()
    assert min(count, images * rows) / 2 <= len(pieces) <= 2 * count


def test_the_fast_paths_in_bf16_are_as_near_to_fp32_as_the_plain_one_is(monkeypatch):
    generator, noise = small(recompute_from=4), torch.randn(4, 8)

    def gradient(bf16):
        with torch.autocast('cpu', torch.bfloat16, bf16):
            loss = generator(noise).square().mean()
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, generator.parameters())])

    exact, whole = gradient(False), gradient(True)
    seen = shrink_tiles(monkeypatch, 512)
    monkeypatch.setattr(linear, 'has_bf16', lambda device: True)
    monkeypatch.setattr(linear, 'LEAST_PRODUCTS', 0)
    assert (gradient(True) - exact).norm() < 1.5 * (whole - exact).norm()
    assert seen


def test_tiles_keep_the_second_derivatives_of_r1(monkeypatch):
    discriminator = STransDiscriminator(
        size=32, channel_base=128, max_channels=8, num_heads=2, mbstd_group=2)
    discriminator, images = randomize(discriminator).double(), torch.randn(
        2, 3, 32, 32, dtype=torch.float64)

    def penalty_gradients():
        slope, = torch.autograd.grad(
            discriminator(images.requires_grad_()).sum(), images, create_graph=True)
        return torch.autograd.grad(
            slope.square().sum(), discriminator.parameters(), allow_unused=True)

    whole = penalty_gradients()
    seen = shrink_tiles(monkeypatch, 100)
    torch.testing.assert_close(penalty_gradients(), whole)
    assert seen


def test_a_hook_still_sees_the_whole_map(monkeypatch):
    generator, shapes = small(), []
    shrink_tiles(monkeypatch, 512)
    generator.stages[-1][0].mlp.register_forward_hook(lambda _, x, y: shapes.append(y.shape))
    generator(torch.randn(3, 8))
    assert shapes == [(3, 16, 16, 8)]


@given(st.lists(st.integers(1, 5), min_size=4, max_size=6), st.booleans())
def test_the_dense_layer_by_convolution_is_the_dense_layer(sizes, bf16):
    *shape, width = sizes
    inputs = [torch.randn(size, requires_grad=True) for size in (shape, (width, shape[-1]), width)]

    def derivatives(layer):
        with torch.autocast('cpu', torch.bfloat16, bf16):
            y = layer(*inputs)
        first = torch.autograd.grad(y.relu_().square().sum(), inputs, create_graph=True)
        return y, *first, *torch.autograd.grad(first[0].square().sum(), inputs)

    calls, convolve = [], F.conv2d
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linear, 'mkl_is_slow', lambda: True)
        patch.setattr(linear, 'has_bf16', lambda device: True)
        patch.setattr(linear, 'LEAST_PRODUCTS', 0)
        patch.setattr(F, 'conv2d', lambda *args, **kw: calls.append(1) or convolve(*args, **kw))
        found, expected = derivatives(linear.linear), derivatives(F.linear)
    assert len(calls) == (not bf16 or width > shape[-1])
    for ours, plain in zip(found, expected, strict=True):
        # The convolution in bf16 differs by a few roundings of the largest value.
        atol = 0.03 * float(plain.detach().abs().max()) if bf16 and calls else 1e-3
        torch.testing.assert_close(ours, plain, atol=atol, rtol=1e-4)
