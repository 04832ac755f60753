import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import torchvision.transforms.functional as TF
from helpers import picture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from stransgan_mm.datasets.color import flattened
from stransgan_mm.datasets.crops import CROPS, FILTERS
from stransgan_mm.datasets.decoding import decode

CLEAN = picture(width=20, height=12)
GREY = CLEAN.convert('L')


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(data, name='a.png', as_stored=False):
    found, = decode(io.BytesIO(data), name, as_stored, {})
    return np.asarray(flattened(found.image)).astype(int)


def deep(image):
    return np.asarray(image).astype(np.uint16) * 257


def with_palette(image):
    """A colour for each pixel. Pillow's quantize merges colours even where all would fit."""
    indexed = Image.frombytes('P', image.size, bytes(range(image.width * image.height)))
    indexed.putpalette(image.tobytes())
    return indexed


@pytest.mark.parametrize(
    'data', [
        saved(CLEAN, 'BMP'),
        saved(CLEAN, 'PPM'),
        saved(CLEAN, 'JPEG2000'),
        saved(CLEAN, 'TIFF', compression='tiff_lzw'),
        saved(CLEAN, 'WEBP', lossless=True),
        saved(CLEAN.convert('RGBA'), 'PNG'),
        saved(CLEAN.convert('CMYK'), 'TIFF'),
        saved(
            with_palette(CLEAN),
            'GIF',
            save_all=True,
            append_images=[picture(1, 20, 12).quantize()]),
        saved(
            CLEAN,
            'PNG',
            icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile('sRGB')).tobytes()),
        saved(CLEAN, 'PNG', icc_profile=b'broken'),
        cv2.imencode('.png',
                     deep(CLEAN)[..., ::-1])[1].tobytes(),
        cv2.imencode('.tiff',
                     deep(CLEAN)[..., ::-1])[1].tobytes(),
    ],
    ids=range(12))
@pytest.mark.parametrize('name', ['a.JPG', 'no suffix'])
def test_lossless_copies_give_the_same_pixels(data, name):
    np.testing.assert_array_equal(pixels(data, name), CLEAN)


@pytest.mark.parametrize(
    'data', [
        saved(GREY, 'PNG'),
        saved(GREY.convert('LA'), 'PNG'),
        saved(Image.fromarray(deep(GREY)), 'PNG'),
        saved(Image.fromarray(deep(GREY)), 'PPM'),
        saved(Image.fromarray(deep(GREY).astype('>u2')), 'TIFF'),
        saved(Image.fromarray(np.asarray(GREY, np.float32) / 255), 'TIFF'),
    ],
    ids=range(6))
def test_grey_of_any_depth_gives_the_same_pixels(data):
    np.testing.assert_array_equal(pixels(data), GREY.convert('RGB'))


@pytest.mark.parametrize('kind, mode', [('JPEG', 'RGB'), ('JPEG', 'CMYK'), ('HEIF', 'RGB'),
                                        ('AVIF', 'RGB')])
def test_lossy_formats_keep_colour_and_orientation(kind, mode):
    if kind not in Image.SAVE:
        pytest.skip(f'this Pillow cannot write {kind}')
    upright = picture(width=3, height=2).resize((96, 64), Image.Resampling.BICUBIC)
    exif = Image.Exif()
    exif[0x0112] = 6
    data = saved(
        upright.rotate(90, expand=True).convert(mode), kind, quality=95, exif=exif.tobytes())
    assert np.abs(pixels(data) - np.asarray(upright)).mean() < 3


@pytest.mark.parametrize('kind', ['PNG', 'TIFF'])
@pytest.mark.parametrize(
    'tag, stored',
    list(
        enumerate([
            lambda x: x, np.fliplr, lambda x: np.rot90(x, 2), np.flipud, lambda x: x.swapaxes(0, 1),
            np.rot90, lambda x: np.rot90(x, 2).swapaxes(0, 1), lambda x: np.rot90(x, -1)
        ], 1)))
def test_every_orientation_comes_upright(kind, tag, stored):
    exif = Image.Exif()
    exif[0x0112] = tag
    data = saved(Image.fromarray(stored(np.asarray(CLEAN))), kind, exif=exif)
    np.testing.assert_array_equal(pixels(data), CLEAN)
    if kind == 'PNG':
        np.testing.assert_array_equal(pixels(data, as_stored=True), stored(np.asarray(CLEAN)))


def test_a_colour_profile_is_applied():
    """A profile whose red and blue primaries have changed places."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile('sRGB')).tobytes()
    profile = profile.replace(b'rXYZ', b'....').replace(b'bXYZ', b'rXYZ').replace(b'....', b'bXYZ')
    profile = profile.replace('sRGB'.encode('utf-16-be'), 'Swap'.encode('utf-16-be'))
    data = saved(Image.fromarray(np.asarray(CLEAN)[..., ::-1]), 'PNG', icc_profile=profile)
    assert np.abs(pixels(data) - np.asarray(CLEAN)).max() <= 1


def test_transparency_shows_white():
    rgba = Image.fromarray(np.array([[[9, 9, 9, 0], [0, 100, 200, 255], [0, 0, 0, 51]]], np.uint8))
    assert pixels(saved(rgba, 'PNG')).tolist() == [[[255] * 3, [0, 100, 200], [204] * 3]]
    assert (pixels(saved(Image.new('P', (2, 2)), 'GIF', transparency=0)) == 255).all()
    assert (pixels(saved(Image.new('RGB', (2, 2)), 'PNG', transparency=(0, 0, 0))) == 255).all()


def png_header(width, height):
    chunk = b'IHDR' + struct.pack('>2I5B', width, height, 8, 2, 0, 0, 0)
    real = saved(CLEAN, 'PNG')
    return real[:12] + chunk + struct.pack('>I', zlib.crc32(chunk)) + real[33:]


@pytest.mark.parametrize(
    'data, name, message', [
        (png_header(13_000, 13_000), 'a.png', 'past the limit'),
        (png_header(90_000, 90_000), 'a.png', 'limit'),
        (saved(CLEAN, 'JPEG')[:-80], 'a.jpg', '(?i)truncated'),
        (b'', 'a.jpg', 'empty'),
        (b'%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n', 'a.png', 'not an image'),
        (saved(CLEAN, 'TIFF'), 'a.NEF', 'not supported'),
        (saved(Image.new('F', (2, 2), np.nan), 'TIFF'), 'a.tif', 'NaN'),
    ],
    ids=range(7))
def test_bad_images_say_why(data, name, message):
    with pytest.raises(Exception, match=message):
        pixels(data, name)


@given(st.integers(5, 90), st.integers(5, 90), st.sampled_from([8, 16]))
def test_crops_give_squares_and_match_torchvision(width, height, size):
    image = picture(0, width, height)
    results = {
        name: CROPS[name](image, (size, size), FILTERS['bilinear'])
        for name in ('center', 'squash', 'short_side', 'adm')
    }
    assert {result.size for result in results.values()} == {(size, size)}
    np.testing.assert_array_equal(results['short_side'],
                                  TF.center_crop(TF.resize(image, size), size))
    if (width - height) % 2 == 0:
        np.testing.assert_array_equal(results['center'],
                                      TF.resize(TF.center_crop(image, min(width, height)), size))


@pytest.mark.parametrize('side, top, left', [(128, 57, 25), (140, 39, 19), (108, 55, 35)])
def test_celeba_crops_take_the_published_regions(side, top, left):
    face, crop = picture(0, 178, 218), CROPS[f'celeba{side}']
    np.testing.assert_array_equal(
        crop(face, (side, side), FILTERS['box']),
        np.asarray(face)[top:top + side, left:left + side])
    with pytest.raises(ValueError, match='178x218'):
        crop(CLEAN, (8, 8), FILTERS['box'])
