"""Files that were written in each released format. They must open for ever."""
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    CONFIGS,
    ROOT,
    checkpoints,
    cli,
    contents,
    log_of,
    picture,
    train_cli,
    write_pictures,
)
from mmengine import Config
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.storage.checkpoint import read_checkpoint
from stransgan_mm.storage.history import read_history
from stransgan_mm.utils.images import tile

DATA = ROOT / 'tests/data'


@pytest.mark.parametrize('name', ['format1.pth', 'format1.safetensors', 'format2.safetensors'])
def test_generators_and_latents_give_the_same_images(name):
    generator = apis.load_generator(DATA / name)
    expected = np.asarray(Image.open(DATA / 'format1.png')).astype(int)
    for latents in (apis.load_latents(DATA / 'format1.npz'),
                    apis.latents_for(generator, [0, 1, 2, 3] * 10, sorted([*range(10)] * 4))):
        assert np.abs(tile(apis.sample_latents(generator, latents), 4)[0].numpy() -
                      expected).max() <= 1
    assert expected.std() > 10


def test_the_checkpoint_resumes_under_its_own_config(tmp_path):
    cfg = Config(torch.load(DATA / 'format1.pth', weights_only=True)['config'])
    cfg.merge_from_dict({
        'work_dir': str(tmp_path),
        'resume': True,
        'load_from': str(DATA / 'format1.pth'),
        'train_cfg.max_iters': 5
    })
    apis.train(cfg)
    assert read_checkpoint(tmp_path)['optimizer']['generator'][0]['step'] == 5


def test_the_prepared_zip_opens():
    dataset = ImageDataset(DATA / 'format1.zip', 8)
    assert dataset.classes == ['cat', 'dog'] and dataset[1]['label'] == 1
    np.testing.assert_array_equal(dataset[1]['img'].permute(1, 2, 0), picture(1, 8, 8))


RUN = Path('work_dirs/custom')
DATA_FLAGS = ('--data', 'builtin:fashion-mnist', '--size', 16)


@pytest.fixture(params=[1, 2], ids='format{}'.format)
def options(request, here):
    """Unpacks what one release wrote: a run of `custom` stopped at iteration 2, a sweep, pictures,
    scores, and the history of that run when it went on to 4. Returns the runs' --cfg-options."""
    shutil.unpack_archive(DATA / f'format{request.param}_work_dirs.tar.xz')
    return Path('options.txt').read_text().split()


def assert_went_on_as_it_did_then(folder):
    rows = [json.loads(line) for line in Path('resumed.jsonl').read_text().splitlines()]
    found = {row['iter']: row for row in read_history(Path(folder))}
    compared = [(found[row['iter']][key], value)
                for row in rows
                for key, value in row.items()
                if 'loss' in key or 'val/' in key]
    assert len(compared) > 8 and max(found) == 4
    np.testing.assert_allclose(*zip(*compared, strict=True), rtol=1e-3)  # CPUs round differently.
    assert checkpoints(folder)[1:] == [f'iter_{i}.pth' for i in range(1, 5)]


def test_a_stored_run_samples_and_scores_the_same(options):
    expected = {path.name: np.asarray(Image.open(path), int) for path in Path('pictures').iterdir()}
    cli('sample', RUN, '--seeds', '0-3', '--out', 'pictures')
    for name, pixels in expected.items():
        assert np.abs(pixels - np.asarray(Image.open(f'pictures/{name}'))).max() <= 1 < pixels.std()
    Path('mine.py').write_text(f"_base_ = ['{CONFIGS}/custom.py']\nfrom_scratch = None")
    for config in 'custom', RUN / 'custom.py', 'mine.py':
        cli('test', config, RUN, '--out', 'now.json', '--cfg-options', *options)
        then, now = (json.loads(Path(name).read_text()) for name in ('scores.json', 'now.json'))
        assert 'too few' in now['protocol'].pop('caveats')[0]
        assert now == dict(then, fd_pixels4=pytest.approx(then['fd_pixels4'], rel=1e-3))


@pytest.mark.parametrize('command', ['flags repeated', 'custom', RUN, RUN / 'custom.py'], ids=str)
def test_a_stored_run_resumes(options, command):
    if command == 'flags repeated':
        train_cli(
            'custom',
            *DATA_FLAGS,
            '--resume',
            options=[*options, 'randomness.seed=5', 'train_cfg.max_iters=3', 'log_level=INFO'])
    else:
        train_cli(command, '--resume', options=['train_cfg.max_iters=3', 'log_level=INFO'])
    train_cli('custom', '--resume', options=['train_cfg.max_iters=4'])
    assert_went_on_as_it_did_then(RUN)
    assert log_of(RUN).count(' and is now ') == 3 and 'scoring has changed' not in log_of(RUN)


def test_a_copy_of_a_stored_run_leaves_the_original_alone(options):
    before = contents(RUN)
    shutil.copytree(RUN, 'copy')
    train_cli('copy/custom.py', '--resume', options=['train_cfg.max_iters=4'])
    assert_went_on_as_it_did_then('copy')
    assert contents(RUN) == before


def test_a_stored_run_fine_tunes_and_its_config_can_be_inherited(options):
    Path('mine.py').write_text(f"_base_ = ['{RUN}/custom.py']")
    frozen = ['optim_wrapper.generator.optimizer.lr=0', 'train_cfg.max_iters=1', f'load_from={RUN}']
    train_cli('mine.py', '--work-dir', 'tuned', options=frozen)
    old, new = (read_checkpoint(folder)['state_dict'] for folder in (RUN, 'tuned'))
    assert all(torch.equal(old[key], new[key]) for key in old if key.startswith('generator.'))


def test_a_stored_sweep_goes_on(options, capsys):
    before = contents('work_dirs/sweep/custom/seed0')
    cli('sweep', 'custom', *DATA_FLAGS, '--cfg-options', *options, 'train_cfg.max_iters=1')
    assert '| custom | 2 | 1 |' in capsys.readouterr().out
    assert contents('work_dirs/sweep/custom/seed0') == before


@pytest.mark.parametrize('is_edited', [False, True])
def test_a_format_1_run_takes_the_users_config_only_if_it_was_edited(here, is_edited):
    """That format did not record which settings were flags, so the file's time decides."""
    shutil.unpack_archive(DATA / 'format1_work_dirs.tar.xz')
    Path('custom.py').write_text(
        "_base_ = ['{{$STRANSGAN_CONFIGS:}}/stransgan/custom.py']\n"
        'train_cfg = dict(max_iters=4)\ndefault_hooks = dict(checkpoint=dict(max_keep_ckpts=1))')
    launched = (RUN / 'custom.py').stat().st_mtime
    os.utime('custom.py', (launched, launched + (60 if is_edited else -60)))
    train_cli('custom.py', '--resume')
    assert checkpoints(RUN)[1:] == [f'iter_{i}.pth' for i in range(1, 5 if is_edited else 3)]


def test_a_format_1_checkpoint_finds_its_data_and_hands_on_no_path(here):
    photos = write_pictures(here / 'alice', [f'{name}/1.png' for name in range(10)])
    old = torch.load(DATA / 'format1.pth', weights_only=True)
    old['config']['train_dataloader']['dataset'].update(path='elsewhere/alice', channels=1)
    fingerprint = ImageDataset(photos, 16, channels=1).fingerprint
    old['meta'].update(classes=list('0123456789'))
    old['meta']['data'].update(path=str(photos), fingerprint=fingerprint)
    Path('run').mkdir()
    torch.save(old, f"run/iter_{old['meta']['iter']}.pth")
    train_cli('run', '--resume', options=['train_cfg.max_iters=5'])
    assert b'alice' not in Path('run/iter_5.pth').read_bytes()
    assert len(apis.load_training_data('run')) == 10
