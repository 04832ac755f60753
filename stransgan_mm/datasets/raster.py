"""Samples of any type, as a file or an array holds them, and the picture that they make."""
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from .depth import FULL_RANGES, Extremes, Ranges, extremes_of, to_8_bits

MAX_PIXELS = 150_000_000


class Picture(NamedTuple):
    """An 8-bit image. It has ``extremes`` if its values were scaled by the set's range."""
    image: Image.Image
    extremes: Extremes | None = None


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f'{width}x{height} is past the limit of {MAX_PIXELS:,} pixels')


def picture_of(samples: np.ndarray,
               ranges: Ranges,
               bits: int | None = None,
               mode: str | None = None,
               white_is_zero: bool = False,
               premultiplied: bool = False) -> Picture:
    """Args:
        samples: ``(H, W)`` or ``(H, W, C)``. A channel beyond those of the mode is alpha.
        bits: The depth, if the file says which value is white.
        mode: 'L', 'RGB' or 'CMYK'. By default the number of channels decides.
    """
    samples = np.atleast_3d(samples)
    mode = mode or ('L' if samples.shape[2] < 3 else 'RGB')
    if samples.dtype == bool:
        samples, bits = samples.astype(np.uint8), 1
    bits = bits or (8 if samples.dtype == np.uint8 else None)
    colour, alpha = np.split(samples, [len(mode)], axis=2)
    extremes = None if bits else extremes_of(colour)
    black, white = (FULL_RANGES | ranges)[extremes.kind] if extremes else (0, 2**(bits or 8) - 1)

    image = _merged(mode, to_8_bits(colour, black, white))
    if white_is_zero:
        image = ImageChops.invert(image)
    if not alpha.size:
        return Picture(image, extremes)
    if alpha.dtype.kind != 'f' and alpha.max() > white:  # A sensor's 12 bits, beside 16 of alpha.
        black, white = 0, np.iinfo(alpha.dtype).max
    opacity = _merged('L', to_8_bits(alpha, black, white))
    if mode == 'L' and not premultiplied:
        return Picture(Image.merge('LA', (image, opacity)), extremes)
    bands = (*image.convert('RGB').split(), opacity)
    return Picture(
        Image.merge('RGBa' if premultiplied else 'RGBA', bands).convert('RGBA'), extremes)


def _merged(mode: str, values: np.ndarray) -> Image.Image:
    return Image.frombytes(mode, (values.shape[1], values.shape[0]), values.tobytes())
