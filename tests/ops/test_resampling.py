import math

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import scipy.stats
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from stransgan_mm.ops.resample import (
    area,
    bilinear,
    blur,
    doubling_gradient,
    pixel_shuffle,
    random_shift,
    smooth,
)
from stransgan_mm.ops.warp import SYM6, warp
from stransgan_mm.utils.images import from_bytes, tile, to_bytes
from stransgan_mm.utils.seeds import seeded_noise


@pytest.mark.parametrize('padding, stride', [(2, 1), (1, 2)])
def test_blur_matches_scipy_and_has_second_derivatives(padding, stride):
    x = torch.randn(1, 2, 6, 6, dtype=torch.float64, requires_grad=True)
    kernel = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 64
    expected = scipy.signal.convolve2d(np.pad(x[0, 1].detach(), padding), kernel, 'valid')
    np.testing.assert_allclose(
        blur(x, padding, stride)[0, 1].detach(), expected[::stride, ::stride])
    assert torch.autograd.gradcheck(lambda x: blur(x, padding, stride), x)
    assert torch.autograd.gradgradcheck(lambda x: blur(x, padding, stride)**2, x)


def test_smoothing_matches_scipy_and_removes_a_checkerboard():
    x = torch.randn(1, 6, 6, 2, dtype=torch.float64)
    expected = scipy.signal.convolve2d(x[0, ..., 1], np.outer([1, 2, 1], [1, 2, 1]) / 16, 'same')
    np.testing.assert_allclose(smooth(x)[0, ..., 1], expected)
    cells = pixel_shuffle(torch.tensor([1.0, 5, -2, 4]).expand(1, 4, 4, 4))
    assert smooth(cells)[0, 1:-1, 1:-1].unique().tolist() == [2]


class PaddingIgnoredInBackward(TorchDispatchMode):
    """A pooling whose gradient is wrong when it pads, as CUDA's is on channels-last input."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func is torch.ops.aten.avg_pool2d_backward.default and any(args[4]):
            return result.roll((1, 1), (2, 3))
        return result


def test_the_gradient_of_smoothing_does_not_rest_on_a_pooling_that_pads():
    x, slope = torch.randn(2, 1, 6, 6, 2, dtype=torch.float64)
    with PaddingIgnoredInBackward():
        found, = torch.autograd.grad(smooth(x.requires_grad_()), x, slope)
    kernel = np.outer([1, 2, 1], [1, 2, 1]) / 16
    np.testing.assert_allclose(found[0, ..., 1],
                               scipy.signal.convolve2d(slope[0, ..., 1], kernel, 'same'))


@given(st.integers(1, 5), st.integers(1, 5))
def test_the_gradient_for_compiled_doubling_is_torchs(height, width):
    x = torch.randn(2, height, width, 3, dtype=torch.float64, requires_grad=True)
    slope = torch.randn_like(doubled := bilinear(x))
    torch.testing.assert_close(doubling_gradient(slope), torch.autograd.grad(doubled, x, slope)[0])


@pytest.mark.parametrize('name', ['warp', 'area'])
def test_the_deterministic_forms_are_the_same_functions(name):
    x = torch.randn(3, 2, 12, 20, dtype=torch.float64, requires_grad=True)
    matrix = torch.eye(3) + torch.randn(3, 3, 3, dtype=torch.float64) * torch.tensor([0.5, 0.5, 15])

    def derivatives():
        y = warp(x, matrix) if name == 'warp' else area(x, (5, 8))
        slope, = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        return y, slope, torch.autograd.grad(slope.square().sum(), x)

    expected = derivatives()
    torch.use_deterministic_algorithms(True)
    try:
        torch.testing.assert_close(derivatives(), expected)
    finally:
        torch.use_deterministic_algorithms(False)


def test_pixel_shuffle_matches_torch():
    x = torch.randn(2, 3, 3, 8)
    assert torch.equal(
        pixel_shuffle(x),
        F.pixel_shuffle(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1))


def test_random_shift_moves_whole_images_within_reach():
    x = torch.zeros(400, 2, 8, 8)
    x[:, :, 4, 3] = 1
    places = random_shift(x, (1, 2), 'constant').nonzero()
    assert len(places) == 800
    assert {tuple(p)
            for p in places[:, 2:].tolist()} == {(r, c)
                                                 for r in (3, 4, 5)
                                                 for c in (1, 2, 3, 4, 5)}


def scipy_warp(image, matrix):
    """The five steps of ADA's warp, one at a time."""
    taps = np.array(SYM6) / sum(SYM6)
    x = np.pad(image, [(side - 1, side - 1) for side in image.shape], 'reflect')
    for axis in 0, 1:
        x = scipy.signal.upfirdn(
            2 * taps, x, up=2, axis=axis).take(range(5, 5 + 2 * x.shape[axis]), axis)
    v, u = (np.arange(2 * (side + 6)) - (2 * (side + 6) - 1) / 2 for side in image.shape)
    points = np.stack([*np.meshgrid((u + 0.5) / 2, (v + 0.5) / 2), np.ones((len(v), len(u)))])
    columns, rows, _ = 2 * np.einsum('ij,jhw->ihw', matrix, points) - 0.5
    rows, columns = rows + (x.shape[0] - 1) / 2, columns + (x.shape[1] - 1) / 2
    canvas = scipy.ndimage.map_coordinates(x, [rows, columns], order=1, mode='grid-constant')
    return scipy.signal.correlate2d(canvas[1:-1, 1:-1], np.outer(taps, taps), 'valid')[::2, ::2]


@given(
    st.sampled_from([(8, 8), (32, 32), (8, 24), (20, 12)]), st.floats(-math.pi, math.pi),
    st.floats(0.5, 2), st.floats(-9, 9), st.floats(-9, 9))
def test_warp_matches_the_steps_done_in_scipy(shape, angle, zoom, x, y):
    cos, sin = math.cos(angle), math.sin(angle)
    matrix = np.array([[zoom * cos, -sin, x], [zoom * sin, cos, y], [0, 0, 1]])
    image = torch.randn(1, 1, *shape, dtype=torch.float64)
    np.testing.assert_allclose(
        warp(image,
             torch.tensor(matrix)[None])[0, 0],
        scipy_warp(image[0, 0].numpy(), matrix),
        atol=1e-9)


def test_warp_keeps_pixels_under_the_identity_and_whole_shifts():
    x = torch.randn(2, 3, 16, 16)
    matrix = torch.eye(3).repeat(2, 1, 1)
    matrix[1, 0, 2] = 3
    out = warp(x, matrix)
    torch.testing.assert_close(out[0], x[0], atol=2e-5, rtol=0)
    torch.testing.assert_close(out[1], F.pad(x[1], (0, 3), 'reflect')[..., 3:], atol=2e-5, rtol=0)


def test_bytes_survive_the_round_trip():
    values = torch.arange(256, dtype=torch.uint8)
    assert torch.equal(to_bytes(from_bytes(values)), values)
    assert to_bytes(torch.tensor([-3.0, 3.0])).tolist() == [0, 255]


def test_tile_goes_row_by_row():
    grid = tile(torch.arange(1, 6).view(5, 1, 1, 1).expand(5, 1, 2, 2), columns=3)
    assert grid[0, ::2, ::2].tolist() == [[1, 2, 3], [4, 5, 0]]


def test_noise_is_numpys_for_the_seed_and_truncates_as_scipy_does():
    noise = seeded_noise([7, 3], 4000)
    np.testing.assert_allclose(noise[1], np.random.RandomState(3).randn(4000), rtol=1e-6)
    expected = scipy.stats.truncnorm.ppf(scipy.stats.norm.cdf(noise), -0.5, 0.5)
    np.testing.assert_allclose(seeded_noise([7, 3], 4000, 0.5), expected, atol=1e-6)
