"""From an image file, however it was saved, to upright 8-bit sRGB.

Pillow decodes the ordinary files. It keeps only 8 bits of a colour channel, so imagecodecs and
tifffile decode the deeper ones.
"""
import warnings
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

import imagecodecs
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from pillow_heif import register_heif_opener

from . import tiff
from .color import to_srgb
from .depth import Ranges
from .raster import Picture, check_pixels, picture_of
from .trees import read_whole

MAX_FILE_BYTES = 2**32  # For the formats that are read whole.

register_heif_opener()
Image.init()
# A list, because Pillow would otherwise hand PostScript to an interpreter.
FORMATS: list[str] = [
    name for name in ('JPEG', 'PNG', 'WEBP', 'BMP', 'GIF', 'TIFF', 'AVIF', 'HEIF', 'JPEG2000',
                      'PPM', 'PSD', 'QOI', 'ICO', 'PCX', 'TGA') if name in Image.OPEN
]
# Pictures that we cannot decode. Camera files would pass for TIFFs of their thumbnails.
UNSUPPORTED = {
    '.arw', '.cr2', '.cr3', '.dng', '.nef', '.orf', '.raf', '.rw2', '.eps', '.svg', '.jxl', '.exr'
}
SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS}
# Our own limit is the one that counts.
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def decode(file: IO[bytes], name: str, as_stored: bool, ranges: Ranges) -> Iterator[Picture]:
    """The RGB or RGBA pictures in ``file``; none if neither its name nor its content is an image's.

    ``as_stored`` ignores the orientation tag and the colour profile.
    """
    suffix = suffix_of(name)
    if suffix in UNSUPPORTED:
        raise ValueError(f'{suffix} is not supported; export it as PNG or JPEG')
    header = file.read(32)
    if header.startswith(tiff.SIGNATURES):
        yield from tiff.read_pages(_whole(file), as_stored, ranges)
        return
    try:
        # The last three formats have signatures so weak that other files would match.
        image = Image.open(file, formats=FORMATS if suffix in SUFFIXES else FORMATS[:-3])
    except UnidentifiedImageError:
        if suffix in SUFFIXES:
            raise ValueError('empty, damaged or not an image') from None
        return
    except OSError as error:
        if 'BMP bitfields' not in str(error):
            raise
        yield _bit_fields(_whole(file))
        return
    check_pixels(*image.size)
    picture = _deep(image, file, header, ranges) or Picture(image)
    picture.image.load()
    profile = None if as_stored else image.info.get('icc_profile')
    if not as_stored:
        ImageOps.exif_transpose(picture.image, in_place=True)
    yield Picture(to_srgb(picture.image, profile), picture.extremes)


def _whole(file: IO[bytes]) -> bytes:
    file.seek(0)
    return read_whole(file, 'The file', MAX_FILE_BYTES)


def _deep(image: ImageFile, file: IO[bytes], header: bytes, ranges: Ranges) -> Picture | None:
    """None if the file has at most 8 bits a channel."""
    bits = None
    if image.format == 'PNG' and header[24] == 16:
        samples = imagecodecs.png_decode(_whole(file))
    elif image.format == 'JPEG2000' and (bits := _jpeg2000_bits(data := _whole(file))) > 8:
        samples = imagecodecs.jpeg2k_decode(data)
    elif image.format == 'PPM' and image.mode in ('I', 'I;16', 'I;16B', 'F'):
        samples = np.asarray(image)
    elif header.startswith(b'P6') and image.tile[0][3] == ('RGB', 65535):
        values = np.frombuffer(
            _whole(file), '>u2', 3 * image.width * image.height, image.tile[0][2])
        samples = values.reshape(image.height, image.width, 3)
    else:
        return None
    # 16 bits are often only a container, unless a profile says that the file is meant for a screen.
    is_declared = samples.dtype.kind == 'u' and (bits not in (None, 16)
                                                 or 'icc_profile' in image.info)
    picture = picture_of(samples, ranges, (bits or 16) if is_declared else None)
    picture.image.getexif().update(image.getexif() if image.format == 'PNG' else {})
    return picture


def _jpeg2000_bits(data: bytes) -> int:
    """The first channel's, from the codestream's SIZ segment."""
    return (data[data.index(b'\xff\x4f\xff\x51') + 42] & 0x7f) + 1


def _bit_fields(data: bytes) -> Picture:
    """A BMP whose colours have masks of their own. Pillow knows only the common ones."""
    width, height, depth = np.frombuffer(data, '<i4, <i4, <u2, <u2', 1, 18)[0][['f0', 'f1', 'f3']]
    width, rows, start = int(width), abs(int(height)), int.from_bytes(data[10:14], 'little')
    check_pixels(width, rows)
    pixel = np.dtype(f'<u{depth // 8}')
    padded = width + width % (4 // pixel.itemsize)
    words = np.frombuffer(data, pixel, rows * padded, start).reshape(rows, padded, 1)[:, :width]
    masks = np.frombuffer(data, '<u4', 4 if data[14] >= 56 and any(data[66:70]) else 3, 54)
    values = np.rint((words & masks) / np.maximum(masks, 1) * 255).astype(np.uint8)
    return picture_of(values[::-1] if height > 0 else values, {})
