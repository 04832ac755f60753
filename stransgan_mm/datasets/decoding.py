"""From an image file, however it was saved, to upright 8-bit sRGB."""
import io
import warnings
from pathlib import PurePosixPath
from typing import IO

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

MAX_PIXELS = 150_000_000
BACKGROUND = 'white'  # What shows through transparent pixels.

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
# Our own limit, checked below, is the one that counts.
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)


def decode(file: IO[bytes], name: str, as_stored: bool = False) -> Image.Image | None:
    """The picture in ``file``, or None if neither its name nor its content is an image's.

    ``as_stored`` ignores the orientation tag and the colour profile.
    """
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in UNSUPPORTED:
        raise ValueError(f'{suffix} is not supported; export it as PNG or JPEG')
    # The last three formats have signatures so weak that other files would match.
    formats = FORMATS if suffix in SUFFIXES else FORMATS[:-3]
    try:
        image: Image.Image = Image.open(file, formats=formats)
    except UnidentifiedImageError:
        if suffix in SUFFIXES:
            raise ValueError('empty, damaged or not an image') from None
        return None
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f'{image.width}x{image.height} is past the limit of '
                         f'{MAX_PIXELS:,} pixels')
    image.load()
    profile = None if as_stored else image.info.get('icc_profile')
    if not as_stored:
        ImageOps.exif_transpose(image, in_place=True)
    return _to_rgb(_to_8_bits(image), profile)


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    if image.mode != 'F' and not image.mode.startswith('I'):
        return image
    values = np.asarray(image)
    white = 1 if image.mode == 'F' else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f'its values run from {values.min()} to {values.max()}, outside 0 '
                         f'to {white}, so white is unknown; save it with 8 or 16 bits')
    scaled = np.rint(values * 255) if image.mode == 'F' else values >> 8
    grey = Image.fromarray(scaled.astype(np.uint8))
    if 'transparency' in image.info:
        grey.putalpha(Image.fromarray(values != image.info['transparency']))
    return grey


def _to_rgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    alpha = None
    if image.has_transparency_data:
        image = image.convert('RGBA')
        alpha = image.getchannel('A')
    if image.mode not in ('RGB', 'CMYK'):
        image = image.convert('RGB')
    if profile:
        image = _apply_profile(image, profile)
    if image.mode != 'RGB':
        image = image.convert('RGB')
    if alpha is None:
        return image
    return Image.composite(image, Image.new('RGB', image.size, BACKGROUND), alpha)


def _apply_profile(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if 'srgb' not in ImageCms.getProfileDescription(source).lower():
            srgb = ImageCms.createProfile('sRGB')
            return ImageCms.profileToProfile(image, source, srgb, outputMode='RGB') or image
    except (OSError, ImageCms.PyCMSError):
        pass  # As in viewers, a profile that is broken or for another mode is ignored.
    return image
