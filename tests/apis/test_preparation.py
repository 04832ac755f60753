"""Every tool sees an image as training saw it."""
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, cli, picture, train_tiny, write_pictures
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.errors import UserError

DATASET = 'train_dataloader.dataset'
STEPS = dict(
    crop='squash',
    resample='box',
    as_stored=True,
    channels=1,
    pipeline=[dict(type='CenterCrop', crop_size=(30, 20))])


@pytest.fixture
def run(here):
    upside_down = Image.Exif()
    upside_down[0x0112] = 3
    for seed, name in enumerate(['cat', 'dog']):
        Path('photos', name).mkdir(parents=True)
        picture(seed, 50, 40).save(f'photos/{name}/1.png', exif=upside_down)
    options = {f'{DATASET}.{name}': value for name, value in STEPS.items()}
    return train_tiny('run', {**options, 'train_cfg.max_iters': 1}, data='photos')


@pytest.mark.parametrize('source', ['run', 'g.safetensors'])
def test_every_tool_prepares_images_as_training_did(run, source):
    cli('export', 'run', '--out', 'g.safetensors')
    seen = run.dataset.read([0, 1])
    by_hand = picture(0, 50, 40).crop((10, 10, 40, 30)).resize((16, 16), Image.BOX).convert('L')
    np.testing.assert_array_equal(seen[0, 0], by_hand)

    assert torch.equal(apis.load_training_data(source, 'photos').read([0, 1]), seen)
    cli('project', source, 'photos/cat/1.png', '--out', 'z.npz', '--steps', 1)
    np.testing.assert_array_equal(np.asarray(Image.open('z.preview.png'))[:, :16], by_hand)
    cli('nearest', source, '--data', 'photos', '--seeds', 0, '-k', 1, '--out', 'near.png')
    (index, ), = json.loads(Path('near.json').read_text())['indices']
    np.testing.assert_array_equal(np.asarray(Image.open('near.png'))[:, 16:], seen[index, 0])
    assert apis.evaluate(apis.load_config(TINY, 'photos'),
                         source).scores == run.val_loop.report.scores


def test_nearest_does_not_pass_off_other_images_as_the_training_set(run, capsys):
    shutil.copytree('photos', 'originals')
    write_pictures(Path('photos'), ['cat/2.png'], width=50, height=40)
    with pytest.raises(SystemExit, match='have changed since the generator trained'):
        cli('nearest', 'run', '--out', 'near.png')
    cli('nearest', 'run', '--data', 'originals', '--out', 'near.png')
    assert json.loads(Path('near.json').read_text())['is_training_data']
    with pytest.warns(UserWarning, match='not those that the generator trained on'):
        cli('nearest', 'run', '--data', 'photos', '--out', 'near.png')
    assert not json.loads(Path('near.json').read_text())['is_training_data']
    assert 'not its training images' in capsys.readouterr().out


def test_a_celeba_model_crops_aligned_faces_as_in_training_and_others_centrally(here):
    write_pictures(here / 'faces', ['a/1.png', 'b/1.png'], width=178, height=218)
    runner = train_tiny('run', {f'{DATASET}.crop': 'celeba128', 'train_cfg.max_iters': 1}, 'faces')
    picture().save('other.png')
    with pytest.warns(UserWarning, match='other.png is not an aligned CelebA image'):
        cli('project', 'run', 'faces/a/1.png', 'other.png', '--out', 'z.npz', '--steps', 1)
    np.testing.assert_array_equal(
        np.asarray(Image.open('z.preview.png'))[:16, :16],
        runner.dataset[0]['img'].permute(1, 2, 0))


@pytest.mark.parametrize('step', [
    dict(type='RandomFlip', prob=0.5),
    dict(type='RandomGrayscale', prob=0.01, keep_channels=True),
    dict(
        type='Compose', transforms=[dict(type='RandomResize', scale=(20, 20), ratio_range=(1, 2))]),
])
def test_a_random_step_is_not_frozen_into_the_cache(here, step):
    write_pictures(here / 'photos', ['1.png'])
    with pytest.raises(UserError, match=f"random step {step['type']} would be frozen"):
        ImageDataset('photos', 16, pipeline=[dict(type='CenterCrop', crop_size=20), step])
