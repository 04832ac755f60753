"""Rectangles, sides that are not powers of two, and transparency, through every tool."""
import json
import re
from contextlib import nullcontext

import imageio_ffmpeg
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import TINY, assert_same_run, cli, log_of, picture, train_cli, write_pictures
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.datasets.crops import CROPS, FILTERS
from stransgan_mm.datasets.report import describe_data
from stransgan_mm.errors import UserError
from stransgan_mm.models.augments.diffaugment import color
from stransgan_mm.models.gans import Adversary
from stransgan_mm.models.gans.preprocessor import Batch
from stransgan_mm.models.layers.grids import grids
from stransgan_mm.registry import MODELS
from stransgan_mm.utils.images import to_rgb
from stransgan_mm.utils.sizes import shape_of


@pytest.mark.parametrize('size, base, last', [(8, 4, 8), (1024, 4, 1024), (96, 3, 128),
                                              ('96x64', '6x4', 64), ('320x192', '5x3', 256),
                                              ('128x64', '4x2', 128), (28, 7, 16)])
def test_the_base_grid(size, base, last):
    assert grids(size)[4] == base and list(grids(size).items())[-1] == (last, size)


@given(st.integers(1, 2000), st.integers(1, 2000))
def test_an_impossible_size_names_possible_ones(width, height):
    try:
        grids(f'{width}x{height}')
    except UserError as error:
        first, second = re.search(r'are: (\S+) and (\S+)\.', str(error)).groups()
        assert grids(first) != grids(second)


@pytest.mark.parametrize('size, message', [(100, 'are: 96 and 112'), ('640x480', 'are: 640x512'),
                                           ('64,32', 'WIDTHxHEIGHT'), (8192, 'limit')])
def test_bad_sizes_stop_a_run_before_its_data(size, message, here):
    with pytest.raises(SystemExit, match=message):
        train_cli(TINY, '--data', 'not there', '--size', size)


@pytest.mark.parametrize('size', ['96x64', '40x24', 48])
@pytest.mark.parametrize('kind', ['Swin', 'Grid', 'MultiAxis', 'Global'])
def test_every_network_takes_every_shape(size, kind):
    attention = dict(type=f'{kind}Attention')
    generator = MODELS.build(
        dict(type='STransGenerator', size=size, widths=8, depths=[1, 1, 2, 0], attention=attention))
    images = generator(torch.randn(2, 256))
    assert images.shape == (2, 3, *shape_of(size))
    small = dict(max_channels=8, mbstd_group=2)
    for cfg in (dict(type='StyleGAN2Discriminator',
                     **small), dict(type='StridedDiscriminator', **small),
                dict(type='STransDiscriminator', attention=attention,
                     **small), dict(type='BigGANDiscriminator', channels=8, attention_at=16)):
        assert MODELS.build(dict(cfg, size=size))(images).shape == (2, 1)


def test_crops_to_a_rectangle():
    image, nearest = picture(0, 12, 10), FILTERS['nearest']
    pixels = np.asarray(image)
    for name in 'center', 'short_side', 'adm':
        np.testing.assert_array_equal(CROPS[name](image, (12, 6), nearest), pixels[2:8])
        np.testing.assert_array_equal(CROPS[name](image, (4, 10), nearest), pixels[:, 4:8])
    doubled = pixels.repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(CROPS['pad'](image, (32, 20), nearest),
                                  np.pad(doubled, [(0, 0), (4, 4), (0, 0)], constant_values=255))


def write_sprites(folder, count, hidden=0):
    folder.mkdir(exist_ok=True)
    for i in range(count):
        pixels = np.full((32, 48, 4), (hidden, hidden, 0, 0), 'u1')
        pixels[8:24, 8:40] = np.asarray(picture(i, 32, 16).convert('RGBA'))
        Image.fromarray(pixels).save(folder / f'sprite{i}.png')
    return folder


def test_a_set_keeps_alpha_if_it_really_has_it_and_hidden_colour_is_gone(tmp_path):
    first, second = (
        ImageDataset(write_sprites(tmp_path / str(hidden), 2, hidden), '24x16', keep_alpha=True)
        for hidden in (0, 200))
    assert first.channels == 4 and first.fingerprint == second.fingerprint
    whole, over_white = (ImageDataset(tmp_path / '0', '48x32', channels) for channels in (4, None))
    assert torch.equal(to_rgb(whole.read([0])), over_white.read([0]))
    write_pictures(tmp_path / '0', [f'photo{i}.png' for i in range(9)])
    mixed = ImageDataset(tmp_path / '0', 16, keep_alpha=True)
    assert mixed.channels == 3 and mixed.fingerprint == ImageDataset(tmp_path / '0', 16).fingerprint


def test_hidden_colour_teaches_nothing_and_colour_augmentation_leaves_alpha():
    images = torch.rand(4, 4, 8, 8) * 2 - 1
    images[:, 3, :4] = -1.2
    adversary = Adversary(dict(type='StridedDiscriminator', size=8, in_channels=4, max_channels=4))
    adversary.autocast = nullcontext
    gradient, = torch.autograd.grad(
        adversary(Batch(images.requires_grad_(), None)).logits.sum(), images)
    assert not gradient[:, :3, :4].any() and gradient[:, :3, 4:].all() and gradient[:, 3].all()

    assert torch.equal(color(images)[:, 3], images[:, 3])
    flat = torch.full((64, 4, 16, 16), 0.5)
    middles = MODELS.build(dict(type='ADA', fixed_p=1))(flat)[:, :, 8, 8]
    assert middles[:, 0].std() > 0.2 and middles[:, 3].median() == pytest.approx(0.5, abs=1e-4)
    assert (middles[:, 3] - 0.5).abs().quantile(0.9) < 1e-3


def test_the_plan_says_what_became_of_the_images(tmp_path):
    write_sprites(tmp_path / 'a', 1)
    write_pictures(tmp_path, [f'b/{i}.png' for i in range(2)], width=48, height=32)
    (tmp_path / 'b/copy.png').write_bytes((tmp_path / 'b/0.png').read_bytes())
    notes = {
        title: line
        for title, (line, ) in describe_data(ImageDataset(tmp_path, 64), True).items()
    }
    assert 'cuts off 33%' in notes['Crop'] and '4 images, by up to 2.0' in notes['Enlarged']
    assert notes['Transparency'].startswith('1 images') and notes['Duplicates'].startswith(
        '1 images')
    assert notes['Small classes'] == 'a has 1 image(s), b has 3 image(s)'
    whole = describe_data(ImageDataset(tmp_path, '24x16', channels=4), False)
    assert list(whole) == ['Data', 'Crop', 'Duplicates'] and whole['Crop'] == ['center, lanczos']


def test_a_transparent_rectangle_through_every_tool(here, backbone):
    write_sprites(here / 'sprites', 6)
    options = [
        *(f'model.extra_discriminators.features.discriminator.{key}={value}'
          for key, value in backbone().items()), 'val_evaluator.extractor.type=Pixels',
        'val_evaluator.num_samples=4', 'default_hooks.curves=None', 'default_hooks.samples.side=2',
        'default_hooks.checkpoint.interval=1', 'model.precision=fp32', 'train_cfg.max_iters=2'
    ]
    train_cli(
        'custom',
        '--data',
        'sprites',
        '--size',
        '48x32',
        '--model',
        'tiny',
        '--work-dir',
        'run',
        options=options)
    assert '6 RGBA images at 48x32' in log_of('run') and '24x16: SwinAttention' in log_of('run')
    train_cli('run', '--resume', 'run/iter_1.pth', '--work-dir', 'again')
    assert_same_run('run', 'again')
    np.testing.assert_array_equal(
        np.asarray(Image.open('run/reals.png'))[:32, :48], Image.open('sprites/sprite0.png'))

    cli('sample', 'run', '--seeds', 0, '--out', 'out')
    assert (found := Image.open('out/seed0000.png')).mode == 'RGBA' and found.size == (48, 32)
    cli('test', 'run', 'run', '--out', 'scores.json')
    assert json.loads(
        (here / 'scores.json').read_text())['protocol']['reference']['size'] == '48x32'
    cli('interpolate', 'run', '--seeds', '0-1', '--steps', 2, '--out', 'walk.mp4')
    assert next(imageio_ffmpeg.read_frames('walk.mp4'))['size'] == (288, 192)
    cli('nearest', 'run', '--seeds', 0, '-k', 2, '--out', 'near.png')
    assert Image.open('near.png').size == (3 * 48, 32)
    cli('project', 'run', 'out/seed0000.png', '--steps', 2, '--out', 'found.npz')
    cli('analyze', 'attention', 'run', '--samples', 1)
    arrows = json.loads((here / 'attention.json').read_text())['run']['arrows']
    assert np.max([arrow['query'] for arrow in arrows], 0).tolist() == [20, 13]
    cli('export', 'run', '--out', 'g.onnx')
    noise = torch.randn(2, 64)
    images, = onnxruntime.InferenceSession('g.onnx').run(None, dict(noise=noise.numpy()))
    np.testing.assert_allclose(images, apis.load_generator('run')(noise), atol=1e-4)
    train_cli(
        'custom_offline',
        '--data',
        'sprites',
        '--size',
        '96x64',
        '--no-validate',
        options=[
            'load_from=run', 'train_cfg.max_iters=1', 'train_cfg.imitation_steps=2',
            'train_dataloader.dataset.channels=3'
        ])
    assert apis.sample(apis.load_generator('work_dirs/custom_offline'), [0]).shape == (1, 3, 64, 96)
