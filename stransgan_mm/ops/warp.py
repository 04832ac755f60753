"""ADA's anti-aliased affine warp: pad, upsample, sample, downsample."""
import math
from functools import cache
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from .linear_map import linear_map

SYM6 = (0.0154041093, 0.0034907121, -0.1179901111, -0.0483117426, 0.4910559419, 0.7876411410,
        0.3379294217, -0.0726375228, -0.0210602925, 0.0447249018, 0.0017677119, -0.0078007083)
BORDER = len(SYM6) // 2  # What the canvas needs around the image, for the last filter.


@cache
def _resamplers(side: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """The filters as matrices that act on one axis, found by filtering the identity.

    The first pads by reflection with ``side - 1`` pixels and doubles the rate. The
    second takes the canvas back to ``side`` pixels.
    """
    taps = torch.tensor(SYM6, dtype=torch.float64).view(1, 1, -1)
    taps = taps / taps.sum()
    eye = torch.eye(side, dtype=taps.dtype)[:, None]
    padded = F.pad(eye, (side - 1, side - 1), 'reflect')
    spaced = torch.stack([padded, torch.zeros_like(padded)], dim=3).flatten(2)
    up = F.conv1d(F.pad(spaced, (BORDER, BORDER - 1)), 2 * taps.flip(2))
    canvas = torch.eye(2 * (side + BORDER), dtype=taps.dtype)[:, None]
    down = F.conv1d(canvas[..., 1:-1], taps, stride=2)
    return up[:, 0].to(device, dtype), down[:, 0].to(device, dtype)


def grid_sample(images: Tensor, grid: Tensor) -> Tensor:
    """Bilinear sampling, with derivatives of every order in the images."""
    if torch.are_deterministic_algorithms_enabled():  # CUDA's own gradient is not.
        return _sample_by_indexing(images, grid)
    blank = images.new_zeros(()).expand_as(images)  # The transpose needs the shape only.

    def apply(x: Tensor) -> Tensor:
        return F.grid_sample(x, grid, align_corners=False)

    def transpose(y: Tensor) -> Tensor:
        return torch.ops.aten.grid_sampler_2d_backward(y, blank, grid, 0, 0, False,
                                                       (True, False))[0]

    return linear_map(images, apply, transpose)


def _sample_by_indexing(images: Tensor, grid: Tensor) -> Tensor:
    count, _, height, width = images.shape
    padded = F.pad(images, (1, 1, 1, 1)).permute(0, 2, 3, 1)  # All that lies outside is zero.
    which = torch.arange(count, device=images.device)[:, None, None]

    def neighbours(position: Tensor, side: int) -> list[tuple[Tensor, Tensor]]:
        """The two nearest indices along one axis of the padded image, each with its weight."""
        place = ((position + 1) * side + 1) / 2
        return [(index.clamp(0, side + 1).long(), 1 - (place - index).abs())
                for index in (place.floor(), place.floor() + 1)]

    corners = product(neighbours(grid[..., 1], height), neighbours(grid[..., 0], width))
    terms = [padded[which, row, column] * (a * b)[..., None] for (row, a), (column, b) in corners]
    return torch.stack(terms).sum(0).permute(0, 3, 1, 2)


def warp(images: Tensor, matrix: Tensor) -> Tensor:
    """Resample ``(B, C, H, W)`` images through ``(B, 3, 3)`` affine maps.

    A map takes output to input coordinates (x, y), in pixels from the image's centre.
    """
    (up_y, down_y), (up_x, down_x) = (
        _resamplers(side, images.dtype, images.device) for side in images.shape[2:])

    # On the doubled grid, the centred position u reads from 2 A((u + 0.5) / 2) - 0.5.
    linear, shift = matrix[:, :2, :2], matrix[:, :2, 2:]
    offset = linear.sum(2, keepdim=True) / 2 + 2 * shift - 0.5
    theta = torch.cat(
        [linear[..., :1] * len(down_x) / 2, linear[..., 1:] * len(down_y) / 2, offset], dim=2)

    # Padding that no image reaches need not be computed. Only a CPU looks, because
    # reading the reach would stall an accelerator. The result is the same.
    if images.is_cpu:
        reach = math.ceil(theta.abs().sum(2).max()) + 1
        up_y, up_x = _middle(up_y, reach), _middle(up_x, reach)

    theta = torch.stack([theta[:, 0] / (up_x.shape[1] // 2), theta[:, 1] / (up_y.shape[1] // 2)], 1)
    grid = F.affine_grid(theta, [*images.shape[:2], len(down_y), len(down_x)], False)
    return down_y.T @ grid_sample(up_y.T @ images @ up_x, grid) @ down_x


def _middle(up: Tensor, reach: int) -> Tensor:
    half = up.shape[1] // 2
    return up[:, max(0, half - reach):half + reach]
