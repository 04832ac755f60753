"""Conversions between bytes (data, metrics, files) and [-1, 1] (networks)."""
import math
from pathlib import Path
from typing import BinaryIO

import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from .files import atomic_write, with_suffix

# In every PNG that we write, so that a later command can tell it from a file of the user's.
SIGNATURE = dict(Software='stransgan_mm')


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


def save_grid(images: Tensor, path: str | Path, columns: int | None = None) -> None:
    """Write ``(B, C, H, W)`` bytes as one PNG."""
    with atomic_write(with_suffix(path, '.png')) as file:
        write_png(to_picture(tile(images, columns)), file)
