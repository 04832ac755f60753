"""Conversions between bytes (data, metrics, files) and [-1, 1] (networks)."""
import math
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from ..errors import UserError, check_count
from .files import File, writing

# In every PNG that we write, so that a later command can tell it from a file of the user's.
SIGNATURE = dict(Software='stransgan_mm')
MAX_GRID_PIXELS = 150_000_000

Images = Tensor | Sequence[Image.Image]


def from_bytes(images: Tensor) -> Tensor:
    return images.float() / 127.5 - 1


def to_bytes(images: Tensor) -> Tensor:
    """Round as NVIDIA's metrics do."""
    return (images.float() * 127.5 + 128).clamp(0, 255).to(torch.uint8)


def premultiplied(images: Tensor) -> Tensor:
    """RGBA in [-1, 1] with its colour faded to grey by alpha, so that hidden colour is not seen.

    Alpha past its ends counts for a tenth. A generator may then overshoot them, and what it means
    to be transparent is wholly so.
    """
    if images.shape[-3] != 4:
        return images
    colour, alpha = images.split([3, 1], dim=-3)
    bounded = alpha.clamp(-1, 1)
    return torch.cat([colour * (bounded + 1) / 2, torch.lerp(bounded, alpha, 0.1)], dim=-3)


def to_rgb(images: Tensor) -> Tensor:
    """From ``(..., C, H, W)`` bytes: grey is repeated, and RGBA is put over white."""
    if images.shape[-3] != 4:
        return images.expand(*images.shape[:-3], 3, -1, -1)
    colour, alpha = images.float().split([3, 1], dim=-3)
    return (255 - (255 - colour) * alpha / 255).round().to(torch.uint8)


def to_picture(image: Tensor) -> Image.Image:
    """A grey, RGB or RGBA picture of ``(C, H, W)`` bytes."""
    return Image.fromarray(image.permute(1, 2, 0).squeeze(2).cpu().numpy())


def to_pil(images: Tensor) -> list[Image.Image]:
    """A PIL image for each of ``(B, C, H, W)`` bytes."""
    return [to_picture(image) for image in images]


def to_batch(images: Images) -> Tensor:
    """``(B, C, H, W)`` bytes as they are, or from PIL images of one size."""
    if isinstance(images, Tensor):
        return images
    if len({image.size for image in images}) != 1:
        raise UserError('Give one or more images, all of the same size.')
    is_grey = all(image.mode == 'L' for image in images)
    has_alpha = any(image.has_transparency_data for image in images)
    mode = 'RGBA' if has_alpha else 'L' if is_grey else 'RGB'
    pixels = np.stack([np.atleast_3d(image.convert(mode)) for image in images])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def enlarge(images: Tensor, scale: int, smooth: bool = False) -> Tensor:
    """``(B, C, H, W)`` bytes at ``scale`` times the side: as square pixels, or by Lanczos."""
    if scale == 1:
        return images
    size = (scale * images.shape[3], scale * images.shape[2])
    resample = Image.Resampling.LANCZOS if smooth else Image.Resampling.NEAREST
    return to_batch([picture.resize(size, resample) for picture in to_pil(images)])


def tile(images: Tensor, columns: int | None = None) -> Tensor:
    """Lay ``(B, C, H, W)`` out row by row as one ``(C, H', W')`` image."""
    count, channels, height, width = images.shape
    columns = columns or math.ceil(math.sqrt(count))
    blank = images.new_zeros(-count % columns, channels, height, width)
    rows = torch.cat([images, blank]).unflatten(0, (-1, columns))
    return rows.permute(2, 0, 3, 1, 4).reshape(channels, -1, columns * width)


def write_png(picture: Image.Image, file: BinaryIO, **notes: str) -> None:
    text = PngInfo()
    for name, value in (SIGNATURE | notes).items():
        text.add_text(name, value)
    picture.save(file, 'PNG', pnginfo=text)


def check_grid_pixels(pixels: int, scale: int) -> None:
    check_count('The scale', scale)
    if pixels * scale**2 > MAX_GRID_PIXELS:
        raise UserError(f'A grid of {pixels * scale**2:,} pixels is past the limit of '
                        f'{MAX_GRID_PIXELS:,}. Ask for fewer images, or a smaller scale.')


def make_grid(images: Images,
              columns: int | None = None,
              scale: int = 1,
              smooth: bool = False) -> Image.Image:
    """``(B, C, H, W)`` bytes or PIL images as one picture, each enlarged ``scale`` times."""
    batch = to_batch(images)
    if scale != 1:
        check_grid_pixels(batch[:, 0].numel(), scale)
    return to_picture(tile(enlarge(batch, scale, smooth), columns))


def save_grid(images: Images,
              path: File,
              columns: int | None = None,
              scale: int = 1,
              smooth: bool = False) -> None:
    """Write :func:`make_grid` as a PNG."""
    picture = make_grid(images, columns, scale, smooth)
    with writing(path, '.png') as file:
        write_png(picture, file)
