import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import CONFIGS, ROOT, TINY, cli, run, write_pictures
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from stransgan_mm.apis import load_generator, sample
from stransgan_mm.storage.history import read_history

QUICKSTART = CONFIGS / 'quickstart.py'


def test_the_quickstart_config_trains_scores_and_samples(tmp_path):
    folder = tmp_path / 'work_dirs/quickstart'
    output = run(
        'train.py',
        QUICKSTART,
        '--cfg-options',
        'train_cfg.max_iters=3',
        'val_evaluator.num_samples=20',
        cwd=tmp_path)
    assert re.search(r'Iter 3/3 .* images/s .* left .*loss_g', output) and 'Warning' not in output
    assert Image.open(folder / 'samples/iter_0000003.png').size == (256, 256)
    assert Image.open(folder / 'curves.png').width > 500
    board = EventAccumulator(str(next(folder.glob('*/vis_data')))).Reload()
    assert {'train/loss_d', 'val/fd_pixels'} < set(
        board.Tags()['scalars']) and board.Tags()['images']
    assert torch.load(folder / 'iter_3.pth', weights_only=True)['format_version'] == 2

    cli('test', QUICKSTART, folder, '--out', tmp_path / 's.json', '--cfg-options',
        'val_evaluator.num_samples=20')
    scores = json.loads((tmp_path / 's.json').read_text())
    assert scores['fd_pixels'] == pytest.approx(read_history(folder)[-1]['val/fd_pixels'])

    # The scored images are those of seeds 0 to 19.
    cli('sample', folder, '--seeds', '0-19', '--out', tmp_path / 'seeds')
    assert Image.open(tmp_path / 'seeds/seed0019.png').mode == 'L'
    cli('compare', tmp_path / 'seeds', 'builtin:fashion-mnist', '--size', 32, '--extractor',
        'pixels', '--out', tmp_path / 'c.json')
    assert json.loads(
        (tmp_path / 'c.json').read_text())['fd_pixels'] == pytest.approx(scores['fd_pixels'])


def test_a_seed_is_the_same_alone_or_in_a_batch_and_a_label_by_name_or_index(trained, tmp_path):
    generator = load_generator(trained)
    assert not generator.training and generator.classes[7] == 'Sneaker'
    cli('sample', trained, '--seeds', '5', '--label', 'sneaker', '--out', tmp_path)
    alone = np.asarray(Image.open(tmp_path / 'seed0005.png')).astype(int)
    assert np.abs(alone - sample(generator, range(9), 7)[5, 0].numpy()).max() <= 1
    assert np.abs(alone - sample(generator, [5], '1')[0, 0].numpy()).max() > 1
    assert np.abs(alone - sample(generator, [5], 7, truncation=0.5)[0, 0].numpy()).max() > 1


@pytest.mark.parametrize('args, message', [
    (['train', 'custom', '--data', 'empty', '--size', 100], 'nearest sizes'),
    (['train', 'absent.py'], 'The config absent.py does not exist'),
    (['train', CONFIGS / 'ffhq256.py'], 'data/ffhq does not exist'),
    (['train', CONFIGS / 'custom.py'], '--data PATH'),
    (['train', QUICKSTART, '--data', 'empty'], 'No images were found'),
    (['train', QUICKSTART, '--resume', 'absent.pth'], 'absent.pth does not exist'),
    (['train', QUICKSTART, '--cfg-options', 'load_from=empty'], 'no checkpoint in empty'),
    (['train', QUICKSTART, '--cfg-options', 'model.generator.type=Nope'
      ], "Unknown component 'Nope'"),
    (['train', QUICKSTART, '--cfg-options', 'nonsense'], 'KEY=VALUE'),
    (['train', QUICKSTART, '--launcher', 'pytorch'], 'dist_train.sh'),
    (['test', QUICKSTART, 'absent.pth'], 'absent.pth does not exist'),
    (['test', TINY, 'RUN', '--cfg-options', 'model.generator.attention.type=GridAttention'
      ], 'in the checkpoint'),
    (['sample', 'empty', '--out', 'x'], 'no checkpoint in empty'),
    (['sample', 'RUN', '--out', 'x', '--label', 'Sneeker'], "Did you mean 'Sneaker'"),
    (['sample', 'RUN', '--out', 'x', '--label', '10'], 'from 0 to 9'),
    (['analyze', 'norm-ratio', 'RUN', '--network', 'discriminator'], 'no Transformer blocks'),
])
def test_mistakes_give_one_short_message(trained, tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'empty').mkdir()
    with pytest.raises(SystemExit, match=f'^error: .*{message}') as stopped:
        cli(*(trained if arg == 'RUN' else arg for arg in args))
    assert len(stopped.value.code) < 300 and not list(tmp_path.rglob('*.pth'))


def test_more_gpus_than_there_are(monkeypatch):
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: 2)
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    with pytest.raises(SystemExit, match='8 GPUs were asked for, but this machine has 2'):
        cli('launch', 8, 'train', QUICKSTART)


def test_help_does_not_wait_for_torch():
    code = 'import sys, stransgan_mm.cli.main; sys.exit("torch" in sys.modules)'
    subprocess.run([sys.executable, '-c', code], check=True, cwd=ROOT)


def test_own_images_from_preparation_to_analysis(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pictures(
        tmp_path / 'photos', [f'{name}/{i}.png' for name in ('cat', 'dog') for i in range(3)],
        width=50)
    cli('prepare_data', 'photos', 'set.zip', '--size', 32)
    cli('train', CONFIGS / 'custom_offline.py', '--data', 'set.zip', '--size', 32, '--work-dir',
        'run', '--cfg-options', 'model.generator.widths=8',
        'model.discriminator.type=STransDiscriminator', 'model.discriminator.max_channels=8',
        'train_cfg.max_iters=2', 'train_cfg.total_batch=4', 'val_evaluator.extractor.type=Pixels',
        'val_evaluator.num_samples=4')
    assert load_generator('run').classes == ['cat', 'dog']
    cli('test', CONFIGS / 'custom.py', 'run', '--out', 's.json', '--cfg-options',
        'test_evaluator.extractor.type=Pixels', 'test_evaluator.num_samples=4')
    assert json.loads((tmp_path / 's.json').read_text())['protocol']['reference']['size'] == 32

    def analyze(*args):
        cli('analyze', *args, '--out', 'plot.png')
        assert Image.open('plot.png').width > 400
        return json.loads((tmp_path / 'plot.json').read_text())

    assert [
        len(rows)
        for rows in analyze('norm-ratio', 'run', 'run/iter_2.pth', '--samples', 2).values()
    ] == [8, 8]
    for data in [], ['--data', 'photos']:
        assert len(
            analyze('norm-ratio', 'run', '--network', 'discriminator', '--samples', 2,
                    *data)['run']) == 4
    found = analyze('attention', 'run', '--samples', 2)['run']
    assert sum(found['share']) == pytest.approx(1) and 1 < found['mean'] < 3 and len(
        found['arrows']) == 36
    assert 'train/ada_p' in analyze('curves', 'run')['run']
    counts, = analyze('flops', CONFIGS / 'ffhq256.py').values()
    assert counts['generator']['flops'] == pytest.approx(63e9, rel=0.02)
