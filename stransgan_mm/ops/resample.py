"""StyleGAN2's low-pass filter, bilinear scaling of token maps, and pixel shifts."""
from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ..utils.hardware import is_compiling, widen
from .linear_map import linear_map


def _fir_kernel(channels: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    taps = (4 - torch.arange(-3, 4, 2, dtype=dtype, device=device).abs()) / 8  # With no host copy.
    return torch.outer(taps, taps).repeat(channels, 1, 1, 1)


_cached_fir_kernel = cache(_fir_kernel)


def blur(x: Tensor, padding: int, stride: int = 1) -> Tensor:
    """Filter each channel of ``(B, C, H, W)`` with (1, 3, 3, 1) on both axes."""
    channels = x.shape[1]

    def kernel(like: Tensor) -> Tensor:
        make: Callable = _fir_kernel if is_compiling() else _cached_fir_kernel
        return make(channels, like.dtype, like.device)

    def apply(x: Tensor) -> Tensor:
        return F.conv2d(x, kernel(x), None, stride, padding, groups=channels)

    def transpose(y: Tensor) -> Tensor:
        if stride == 1:  # The kernel is symmetric, and this form is the faster.
            return F.conv2d(y, kernel(y), None, 1, 3 - padding, groups=channels)
        wide = widen(y) if y.is_cpu else y  # In bfloat16 a CPU takes 30 to 90 times as long.
        return F.conv_transpose2d(
            wide, kernel(wide), None, stride, padding, groups=channels).to(y.dtype)

    return linear_map(x, apply, transpose)


def doubling_conv(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Nearest-neighbour doubling of ``(B, C, H, W)`` and a 3x3 convolution, in 4/9 of the products.

    Taps that fall on copies of one pixel are added up, which leaves a transposed 4x4 convolution.
    """
    taps = F.pad(weight, (1, 1, 1, 1))
    taps = taps[:, :, 1:] + taps[:, :, :-1]
    taps = taps[..., 1:] + taps[..., :-1]
    return F.conv_transpose2d(x, taps.flip(2, 3).transpose(0, 1), bias, stride=2, padding=1)


def bilinear(x: Tensor) -> Tensor:
    """Double a ``(B, H, W, C)`` token map."""
    # The compiler's own gradient would scatter, with four atomic additions for each value.
    return linear_map(x, _doubled, doubling_gradient) if is_compiling() else _doubled(x)


def _doubled(x: Tensor) -> Tensor:
    doubled = F.interpolate(x.permute(0, 3, 1, 2), scale_factor=2, mode='bilinear')
    return doubled.permute(0, 2, 3, 1).to(x.dtype)


def doubling_gradient(y: Tensor) -> Tensor:
    """The transpose of :func:`bilinear`: (1, 3, 3, 1) / 4 on both axes, with the edges repeated."""
    height, width = y.shape[1:3]
    padded = F.pad(widen(y), (0, 0, 1, 1, 1, 1), 'replicate')
    taps = list(enumerate([0.25, 0.75, 0.75, 0.25]))
    terms = [a * b * padded[:, i:i + height:2, j:j + width:2] for i, a in taps for j, b in taps]
    return sum(terms[1:], terms[0]).to(y.dtype)


def area(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Shrink ``(B, C, H, W)`` by averaging."""
    if not torch.are_deterministic_algorithms_enabled():
        return F.interpolate(images, size, mode='area')
    # CUDA has no repeatable gradient for that, so it becomes a matrix on each axis.
    down, across = (F.adaptive_avg_pool1d(
        torch.eye(side, dtype=images.dtype, device=images.device), new)
                    for side, new in zip(images.shape[2:], size, strict=True))
    return down.T @ images @ across


def pixel_shuffle(x: Tensor) -> Tensor:
    """``(B, H, W, 4C)`` to ``(B, 2H, 2W, C)``, in the order of ``nn.PixelShuffle``."""
    cells = x.unflatten(3, (-1, 2, 2)).permute(0, 1, 4, 2, 5, 3)
    return cells.flatten(3, 4).flatten(1, 2)


def smooth(x: Tensor) -> Tensor:
    """Filter a ``(B, H, W, C)`` token map with (1, 2, 1) on both axes, which is two boxes."""
    # On CUDA, torch 2.1 to 2.13 gives wrong gradients for a pooling that pads channels-last input.
    padded = F.pad(x, (0, 0, 1, 1, 1, 1)).permute(0, 3, 1, 2)
    wider = F.avg_pool2d(padded, 2, stride=1)
    return F.avg_pool2d(wider, 2, stride=1).permute(0, 2, 3, 1)


def random_flip(images: Tensor) -> Tensor:
    """Mirror each of ``(B, C, H, W)`` with probability one half."""
    flipped = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return torch.where(flipped, images.flip(3), images)


def random_shift(images: Tensor, reach: tuple[int, int], padding: str) -> Tensor:
    """Move each of ``(B, C, H, W)`` by up to ``reach`` whole pixels, down and across."""
    count, _, height, width = images.shape
    device, (down, across) = images.device, reach
    top, left = (torch.randint(2 * most + 1, (count, 1, 1), device=device) for most in reach)
    rows = top + torch.arange(height, device=device)[:, None]
    columns = left + torch.arange(width, device=device)
    which = torch.arange(count, device=device)[:, None, None]
    padded = F.pad(images, [across, across, down, down], padding)
    return padded[which, :, rows, columns].permute(0, 3, 1, 2)
