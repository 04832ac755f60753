"""Every page of a TIFF, of any depth, sample type and compression."""
import io
import logging
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image, ImageOps
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from .color import to_srgb
from .depth import Ranges
from .raster import Picture, check_pixels, picture_of

SIGNATURES = (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+')
MODES = {
    PHOTOMETRIC.MINISWHITE: 'L',
    PHOTOMETRIC.MINISBLACK: 'L',
    PHOTOMETRIC.RGB: 'RGB',
    PHOTOMETRIC.SEPARATED: 'CMYK'
}
JPEG, ORIENTATION, PROFILE = 7, 274, 34675  # A compression and two tags.
MAX_SAMPLES = 8  # In a pixel.

logging.getLogger('tifffile').setLevel(logging.CRITICAL)  # We report a file's faults ourselves.


def read_pages(data: bytes, as_stored: bool, ranges: Ranges) -> Iterator[Picture]:
    """Thumbnails, masks and the lower levels of a pyramid are not pages."""
    with TiffFile(io.BytesIO(data)) as tiff:
        pages = [page.aspage() for page in tiff.pages]
        if len(pages) == 1 and (tiff.imagej_metadata or {}).get('images', 1) > 1:
            raise ValueError("it is ImageJ's kind of stack without pages; save it as a sequence")
        if not pages:
            raise ValueError('damaged, or without a page')
        opened = None
        with suppress(OSError):
            opened = Image.open(io.BytesIO(data), formats=['TIFF'])
        full_size = [page for page in pages if not (page.is_reduced or page.is_mask)]
        for page in full_size or pages[:1]:
            check_pixels(page.imagewidth, page.imagelength * page.imagedepth)
            profile = page.tags.valueof(PROFILE)
            for image, extremes in _by_pillow(opened, page) or _by_tifffile(page, ranges):
                if not as_stored:
                    ImageOps.exif_transpose(image, in_place=True)
                yield Picture(to_srgb(image, None if as_stored else profile), extremes)


def _by_pillow(opened: Image.Image | None, page: TiffPage) -> list[Picture]:
    """An ordinary page is decoded as it is by the loaders behind published scores."""
    if opened is None or page.dtype not in (np.uint8, bool) or page.imagedepth > 1:
        return []
    try:
        opened.seek(page.index)
        opened.load()
    except (OSError, SyntaxError, KeyError, ValueError):
        return []
    return [Picture(opened.copy())]


def _by_tifffile(page: TiffPage, ranges: Ranges) -> Iterator[Picture]:
    if page.samplesperpixel > MAX_SAMPLES or page.dtype is None or page.dtype.kind not in 'buif':
        raise ValueError(f'its pixels, {page.samplesperpixel} of {page.dtype}, are not colours')
    # From (planes, depth, height, width, samples in a plane).
    volume = np.moveaxis(page.asarray(squeeze=False, maxworkers=1), 0, -1)
    for samples in volume.reshape(*volume.shape[:3], -1):
        picture = _interpret(samples, page, ranges)
        picture.image.getexif()[ORIENTATION] = page.tags.valueof(ORIENTATION, 1)
        yield picture


def _interpret(samples: np.ndarray, page: TiffPage, ranges: Ranges) -> Picture:
    photometric, bits = PHOTOMETRIC(page.photometric), page.bitspersample
    if photometric == PHOTOMETRIC.PALETTE:
        colours = np.asarray(page.colormap).T
        return picture_of(colours[samples[..., 0].astype(int)], ranges, bits=16)
    if photometric == PHOTOMETRIC.CIELAB and samples.dtype.kind == 'u':
        lab = (samples[..., :3] >> (bits - 8)).astype(np.uint8)
        return Picture(Image.frombytes('LAB', (lab.shape[1], lab.shape[0]), lab.tobytes()))
    is_jpeg = photometric == PHOTOMETRIC.YCBCR and page.compression == JPEG  # Decoded as RGB.
    mode = 'RGB' if is_jpeg else MODES.get(photometric)
    if mode is None:
        raise ValueError(f'{bits}-bit {photometric.name} is not supported; save it as RGB')

    extra = (*page.extrasamples, EXTRASAMPLE.UNSPECIFIED)[0]
    has_alpha = extra != EXTRASAMPLE.UNSPECIFIED
    if mode == 'L' and samples.shape[2] > 1 + has_alpha:
        raise ValueError(f'it has {samples.shape[2]} grey channels; save it as grey or RGB')
    # 16 or 32 bits are often only a container, unless the file is meant for a screen or for print.
    is_declared = bits not in (16, 32, 64) or mode == 'CMYK' or PROFILE in page.tags
    return picture_of(
        samples[..., :len(mode) + has_alpha],
        ranges,
        bits if is_declared and samples.dtype.kind in 'bu' else None,
        mode,
        white_is_zero=photometric == PHOTOMETRIC.MINISWHITE,
        premultiplied=extra == EXTRASAMPLE.ASSOCALPHA)
