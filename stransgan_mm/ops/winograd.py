"""3x3 convolutions with a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray (2016).

Each 6x6 tile and each kernel is evaluated at 36 points, where the convolution is a product,
and 4x4 outputs are interpolated from the products. Every step is a stock linear operation,
so derivatives of every order follow.
"""
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .linear_map import linear_map
from .substitution import conv2d_arguments

POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)  # The sixth is infinity.


@cache
def _transforms(dtype: torch.dtype) -> tuple[Tensor, ...]:
    """For flattened tiles, kernels and products: ``(36, 36)``, ``(36, 9)`` and ``(16, 36)``."""

    def evaluation(terms: int) -> Tensor:
        finite = torch.tensor(POINTS, dtype=torch.float64)[:, None]**torch.arange(terms)
        return torch.cat([finite, torch.eye(terms)[-1:]])

    along_an_axis = evaluation(6).inverse().T, evaluation(3), evaluation(4).T
    return tuple(torch.kron(m.contiguous(), m.contiguous()).to(dtype) for m in along_an_axis)


def _tiles(x: Tensor) -> Tensor:
    """``(B, C, H, W)`` to overlapping tiles, ``(6, 6, B, H / 4, W / 4, C)``."""
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).contiguous()
    return padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3).contiguous()


def _overlaid(tiles: Tensor) -> Tensor:
    """The transpose of :func:`_tiles`."""
    _, _, count, rows, columns, channels = tiles.shape
    padded = tiles.new_zeros(count, 4 * rows + 2, 4 * columns + 2, channels)
    target = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3)
    for i in slice(4), slice(4, 6):  # Parts that do not overlap themselves.
        for j in slice(4), slice(4, 6):
            target[i, j].add_(tiles[i, j])
    return padded[:, 1:-1, 1:-1].permute(0, 3, 1, 2)


def conv2d(*args: Any, **kwargs: Any) -> Tensor:
    """``F.conv2d`` on a CPU, in fp32 or fp64: bfloat16 has too few digits for the transforms."""
    plain = conv2d_arguments(*args, **kwargs)
    if plain is None or not _pays(*plain):
        return F.conv2d(*args, **kwargs)
    return winograd_conv(*plain[:3])


def _pays(x: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple, padding: tuple) -> bool:
    """Only wide layers with many tiles repay the transforms, and a frozen backbone does not."""
    count, _, height, width = x.shape
    fits = weight.shape[2:] == (3, 3) and stride == padding == (1, 1)
    many_tiles = height % 4 == width % 4 == 0 and count * height * width >= 1024
    return fits and many_tiles and min(weight.shape[:2]) >= 128 and weight.requires_grad


def winograd_conv(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """``F.conv2d(x, weight, bias, padding=1)`` on a CPU, for sides that 4 divides."""
    count, channels, height, width = x.shape
    of_tiles, of_kernels, to_outputs = _transforms(x.dtype)
    tiles = (of_tiles @ linear_map(x, _tiles, _overlaid).view(36, -1)).view(36, -1, channels)
    kernels = (of_kernels @ weight.reshape(-1, 9).T).view(36, -1, channels)
    outputs = to_outputs @ (tiles @ kernels.mT).view(36, -1)
    outputs = outputs.view(4, 4, count, height // 4, width // 4, -1).permute(2, 3, 0, 4, 1, 5)
    outputs = outputs.reshape(count, height, width, -1)
    return (outputs if bias is None else outputs + bias).permute(0, 3, 1, 2)
