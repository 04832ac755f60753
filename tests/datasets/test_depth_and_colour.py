"""Each file holds one colour, and the expected bytes are worked out by hand."""
import struct

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import TINY, cli, log_of, picture, train_cli
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from stransgan_mm import apis
from stransgan_mm.apis.generator import load_image
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.datasets.depth import to_8_bits
from stransgan_mm.errors import UserError


def flat(value, dtype):
    return np.full((8, 8, *np.shape(value)), value, dtype)


def colours(path, **options):
    dataset = ImageDataset(path, 8, **{'channels': 3, **options})
    return dataset.read(range(len(dataset)))[:, :, 0, 0].tolist()


def palette():
    table = np.zeros((3, 65536), 'u2')
    table[:, 300] = 65535, 32768, 0
    return table


GREY, INVERTED = dict(photometric='minisblack'), dict(photometric='miniswhite')


@pytest.mark.parametrize('value, dtype, options, expected', [
    (200, 'i4', {}, [200] * 3),
    (200, 'u8', {}, [200] * 3),
    (100, 'i1', {}, [100] * 3),
    (3000, '>i2', {}, [187] * 3),
    (0.5, 'f2', {}, [128] * 3),
    (-0.5, 'f8', {}, [64] * 3),
    (200.0, 'f4', dict(compression='zlib', predictor=True), [200] * 3),
    ([1, 0.5, 0], 'f4', {}, [255, 128, 0]),
    (4095, 'u2', dict(bitspersample=12), [255] * 3),
    (1024, 'u2', dict(bitspersample=12), [64] * 3),
    ([1023, 512, 0], 'u2', dict(bitspersample=10), [255, 128, 0]),
    (5, 'u1', dict(bitspersample=3), [182] * 3),
    (10, 'u1', INVERTED, [245] * 3),
    (49152, 'u2', INVERTED, [63] * 3),
    (0.25, 'f4', INVERTED, [191] * 3),
    ([0, 65535, 16384, 0], 'u2', dict(photometric='separated'), [255, 0, 191]),
    (300, 'u2', dict(photometric='palette', colormap=palette()), [255, 128, 0]),
    ([2048, 256, 0], 'u2', dict(tile=(16, 16), compression='lzw'), [128, 16, 0]),
    ([2048, 256, 0, 0], 'u2', dict(extrasamples=['unspecified']), [128, 16, 0]),
    ([2048, 256, 0, 65535], 'u2', dict(extrasamples=['unassalpha']), [128, 16, 0]),
    ([32768, 0, 0, 32768], 'u2', dict(extrasamples=['assocalpha']), [255, 127, 127]),
    ([40000, 0], 'u2', dict(GREY, extrasamples=['unassalpha']), [255] * 3),
    *(([200, 100, 50], 'u1', dict(compression=name), [200, 100, 50])
      for name in ('zstd', 'jpeg2000', 'png', 'lerc')),
])
def test_tiffs(tmp_path, value, dtype, options, expected):
    tifffile.imwrite(tmp_path / 'a.tif', flat(value, dtype), **options)
    assert colours(tmp_path) == [expected]


def test_a_deep_tiff_in_planes_comes_upright(tmp_path):
    upright = np.asarray(picture(width=8, height=8))
    stored = np.rot90(upright).transpose(2, 0, 1).astype('u2') * 257
    tifffile.imwrite(
        tmp_path / 'a.tif',
        stored,
        photometric='rgb',
        planarconfig='separate',
        extratags=[(274, 'H', 1, 6)])
    np.testing.assert_array_equal(ImageDataset(tmp_path, 8)[0]['img'].permute(1, 2, 0), upright)


def test_deep_lab_gives_the_colour_of_8_bit_lab(tmp_path):
    for name, value, dtype in ('a', [128, 40, 226], 'u1'), ('b', [32896, 10240, 57856], 'u2'):
        tifffile.imwrite(tmp_path / f'{name}.tif', flat(value, dtype), photometric='cielab')
    shallow, deep = colours(tmp_path)
    assert deep == shallow == pytest.approx([166, 92, 172], abs=1)  # L 50, a 40, b -30.


def bmp(depth, word, *masks):
    body = word.to_bytes(depth // 8, 'little') * 64
    header = struct.pack('<IiiHHIIiiII3I', 40, 8, 8, 1, depth, 3, len(body), 0, 0, 0, 0, *masks)
    return b'BM' + struct.pack('<I4xI', 66 + len(body), 66) + header + body


@pytest.mark.parametrize(
    'data, expected', [
        (cv2.imencode('.png', flat([0, 2048, 4095], 'u2'))[1].tobytes(), [255, 128, 0]),
        (imagecodecs.jpeg2k_encode(flat([65535, 32768, 0], 'u2'), level=0), [255, 128, 0]),
        (imagecodecs.jpeg2k_encode(flat([1024, 512, 0], 'u2'), level=0,
                                   bitspersample=12), [64, 32, 0]),
        (b'P5 1 1 65535\n' + struct.pack('>H', 3000), [187] * 3),
        (b'P6 1 1 65535\n' + struct.pack('>3H', 4095, 2048, 0), [255, 128, 0]),
        (b'P6 1 1 4095\n' + struct.pack('>3H', 1024, 0, 0), [64, 0, 0]),
        (bmp(32, 200 << 24 | 100 << 4 | 50 << 16, 0xff000000, 0xff0, 0xff0000), [200, 100, 50]),
        (bmp(16, 0xf50, 0xf00, 0xf0, 0xf), [255, 85, 0]),
    ],
    ids=range(8))
def test_other_formats(tmp_path, data, expected):
    (tmp_path / 'a').write_bytes(data)
    assert colours(tmp_path) == [expected]


def test_a_deep_png_keeps_its_transparent_value_and_its_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3
    values = flat(40000, 'u2')
    values[-1, -1] = 300
    Image.fromarray(values).save(tmp_path / 'a.png', transparency=300, exif=exif)
    image = ImageDataset(tmp_path, 8)[0]['img'][0]
    assert (image[0, 0], image[-1, -1]) == (255, 156)


@given(st.integers(8, 32), st.floats(0, 1))
def test_integers_keep_their_highest_bits(bits, share):
    value = round(share * (2**bits - 1))
    assert to_8_bits(np.array([value], 'u2' if bits <= 16 else 'u4'), 0,
                     2**bits - 1) == value >> bits - 8


def test_one_scale_serves_the_set_and_follows_it(tmp_path):
    Image.new('L', (8, 8), 77).save(tmp_path / '0.png')
    for name, value, expected in ((1, 200, [200]), (2, 4000, [12, 250]), (3, 40000, [0, 15, 156])):
        Image.fromarray(flat(value, 'u2')).save(tmp_path / f'{name}.png')
        assert [red for red, *_ in colours(tmp_path)] == [77, *expected]
    assert [red for red, *_ in colours(tmp_path, value_range=[0, 1023])] == [77, 50, 255, 255]


@pytest.mark.parametrize('value, dtype, given, expected', [(37, 'f4', [0, 74], 128),
                                                           (-512, 'i2', [-1024, 3071], 32)])
def test_an_unknown_white_is_asked_for(tmp_path, value, dtype, given, expected):
    tifffile.imwrite(tmp_path / 'a.tif', flat(value, dtype))
    with pytest.raises(UserError, match='white is unknown.*--value-range'):
        colours(tmp_path)
    assert colours(tmp_path, value_range=given) == [[expected] * 3]
    with pytest.raises(UserError, match='lowest first'):
        colours(tmp_path, value_range=given[::-1])


def test_a_run_prints_its_scale_and_keeps_it(here):
    (here / 'scans').mkdir()
    for value in 1000, 4000:
        Image.fromarray(flat(value, 'u2')).save(f'scans/{value}.png')
    train_cli(TINY, '--data', 'scans', '--work-dir', 'run', options=['train_cfg.max_iters=1'])
    assert 'integers from 0 to 4095 are black to white' in log_of('run')
    train_cli('run', '--resume', options=['train_cfg.max_iters=2'])
    assert 'value_range' not in log_of('run')
    cli('export', 'run', '--out', 'g.safetensors')
    assert (load_image(apis.load_generator('g.safetensors'), 'scans/1000.png') == 62).all()
    cli('prepare_data', 'scans', 'set.zip', '--size', 8, '--value-range', 0, 8191)
    assert colours('set.zip') == [[31] * 3, [125] * 3]


def test_every_page_of_a_stack_is_an_image_of_its_class(tmp_path):
    for name, dtype, values in ('b', 'u1', [10, 20, 30]), ('a', 'u2', [65535, 256]):
        (tmp_path / name).mkdir()
        with tifffile.TiffWriter(tmp_path / name / 'stack.tif') as writer:
            for value in values:
                writer.write(flat(value, dtype))
            writer.write(flat(99, dtype)[:4, :4], subfiletype=1)  # A thumbnail.
    assert [red for red, *_ in colours(tmp_path)] == [255, 1, 10, 20, 30]
    assert ImageDataset(tmp_path, 8).labels.tolist() == [0, 0, 1, 1, 1]


def profile(space, name, **tags):
    """An ICC profile of version 2, with a gamma or a point in XYZ for each tag."""

    def encoded(value):
        if isinstance(value, tuple):
            return b'XYZ ' + struct.pack('>4x3i', *(round(x * 65536) for x in value))
        return b'curv' + struct.pack('>4xIH2x', 1, round(value * 256))

    white = encoded((0.9642, 1, 0.8249))
    parts = {key: encoded(value) for key, value in tags.items()}
    parts |= dict(wtpt=white, desc=b'desc' + struct.pack('>4xI120s', len(name) + 1, name))
    place, table = 132 + 12 * len(parts), b''
    for key, part in parts.items():
        table += struct.pack('>4sII', key.encode(), place, len(part))
        place += len(part)
    return struct.pack('>I4xI4s4s4s12x4s28x12s48xI', place, 0x02100000, b'mntr', space, b'XYZ ',
                       b'acsp', white[8:], len(parts)) + table + b''.join(parts.values())


def srgb_curve(linear):
    return 255 * (1.055 * np.maximum(linear, 0)**(1 / 2.4) - 0.055)


def test_a_wide_profile_is_applied_whatever_its_name(tmp_path):
    primaries = dict(
        rXYZ=(0.5151, 0.2412, -0.0011),
        gXYZ=(0.2920, 0.6922, 0.0419),
        bXYZ=(0.1571, 0.0666, 0.7841))
    p3 = profile(b'RGB ', b'Display P3, sRGB EOTF', **primaries, rTRC=2.2, gTRC=2.2, bTRC=2.2)
    Image.new('RGB', (8, 8), (230, 90, 80)).save(tmp_path / 'a.png', icc_profile=p3)
    p3_to_srgb = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    expected = srgb_curve(p3_to_srgb @ (np.array([230, 90, 80]) / 255)**2.2)
    assert colours(tmp_path)[0] == pytest.approx(expected, abs=1)
    assert colours(tmp_path, as_stored=True) == [[230, 90, 80]]


@pytest.mark.parametrize('image', [
    Image.new('L', (8, 8), 64),
    Image.new('LA', (8, 8), (64, 255)),
    Image.fromarray(flat(16448, 'u2'))
])
def test_a_grey_profile_is_applied(tmp_path, image):
    image.save(tmp_path / 'a.png', icc_profile=profile(b'GRAY', b'Linear', kTRC=1.0))
    assert colours(tmp_path)[0] == pytest.approx([srgb_curve(64 / 255)] * 3, abs=1)


def test_a_profile_for_another_colour_space_is_ignored(tmp_path):
    lab = ImageCms.ImageCmsProfile(ImageCms.createProfile('LAB')).tobytes()
    for name, other in enumerate([lab, profile(b'GRAY', b'Linear', kTRC=1.0)]):
        Image.new('RGB', (8, 8), (9, 99, 199)).save(tmp_path / f'{name}.png', icc_profile=other)
    assert colours(tmp_path) == [[9, 99, 199]] * 2
