"""The random maps of ADA's ``bgc`` pipeline: blitting, geometry and colour."""
import math
from functools import reduce

import torch
from torch import Tensor


class Draws:
    """Random values, one per image. Everything stays on the device of ``p``."""

    def __init__(self, count: int, p: Tensor) -> None:
        self.count, self.p = count, p

    def uniform(self, limit: float, *shape: int) -> Tensor:
        return self.p.new_empty(*shape, self.count).uniform_(-limit, limit)

    def normal(self, std: float, *shape: int) -> Tensor:
        return self.p.new_empty(*shape, self.count).normal_(0, std)

    def choice(self, options: int) -> Tensor:
        return self.p.new_empty(self.count).random_(options)

    def gated(self, value: Tensor, p: Tensor | None = None) -> Tensor:
        """``value`` with probability ``p``, and otherwise zero."""
        chance = self.p.new_empty(self.count).uniform_()
        return value * (chance < (self.p if p is None else p))


def _affine(a: Tensor, b: Tensor, x: Tensor, c: Tensor, d: Tensor, y: Tensor) -> Tensor:
    zero, one = torch.zeros_like(a), torch.ones_like(a)
    return torch.stack([a, b, x, c, d, y, zero, zero, one], dim=1).view(-1, 3, 3)


def _scale(x: Tensor, y: Tensor) -> Tensor:
    zero = torch.zeros_like(x)
    return _affine(x, zero, zero, zero, y, zero)


def _rotate(angle: Tensor) -> Tensor:
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    return _affine(cos, -sin, zero, sin, cos, zero)


def _shift(xy: Tensor) -> Tensor:
    zero, one = torch.zeros_like(xy[0]), torch.ones_like(xy[0])
    return _affine(one, zero, xy[0], zero, one, xy[1])


def random_geometry(draw: Draws, height: int, width: int) -> Tensor:
    """``(B, 3, 3)`` maps from output to input pixels.

    These are the inverses of the transforms. Each draw is symmetric, so an inverse is
    drawn just as the transform is.
    """

    def in_proportion(xy: Tensor) -> Tensor:
        return torch.stack([xy[0], xy[1] * (height / width)])

    p_rotation = 1 - (1 - draw.p).clamp(0, 1).sqrt()  # So that either has chance p.
    flip = 1 - 2 * draw.gated(draw.choice(2))
    zoom, stretch = (draw.gated(draw.normal(0.2)).exp2() for _ in range(2))
    return reduce(torch.matmul, [
        _scale(flip, torch.ones_like(flip)),
        _rotate(draw.gated(draw.choice(4)) * math.pi / 2),
        _shift(in_proportion(draw.gated(draw.uniform(0.125 * width, 2))).round()),
        _scale(zoom, zoom),
        _rotate(draw.gated(draw.uniform(math.pi), p_rotation)),
        _scale(stretch, 1 / stretch),
        _rotate(draw.gated(draw.uniform(math.pi), p_rotation)),
        _shift(in_proportion(draw.gated(draw.normal(0.125 * width, 2)))),
    ])


def random_colour(draw: Draws, channels: int) -> tuple[Tensor, Tensor]:
    """A ``(B, C, C)`` matrix and a ``(B, 1, 1)`` offset to apply to each pixel.

    The five transforms separate: luma, along v = (1, 1, 1) / sqrt(3), is offset, scaled
    and flipped, and the chroma plane across it is scaled and turned.
    """
    brightness = draw.gated(draw.normal(0.2))[:, None, None]
    contrast = draw.gated(draw.normal(0.5)).exp2()[:, None, None]
    luma_gain = contrast * (1 - 2 * draw.gated(draw.choice(2)))[:, None, None]
    if channels == 1:
        return luma_gain, luma_gain * brightness
    hue = draw.gated(draw.uniform(math.pi))[:, None, None]
    saturation = draw.gated(draw.normal(1.0)).exp2()[:, None, None]

    eye = torch.eye(3, dtype=hue.dtype, device=hue.device)
    luma = torch.full_like(eye, 1 / 3)  # v v'
    cross = (eye.roll(1, 0) - eye.roll(1, 1)) / math.sqrt(3)  # The cross product with v.
    chroma = hue.cos() * (eye - luma) + hue.sin() * cross
    return luma_gain * luma + contrast * saturation * chroma, luma_gain * brightness
