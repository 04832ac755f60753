import json
import os
import shutil
import signal

import pytest
import torch
from helpers import PROTOCOL, TINY, assert_same_run, cli, train_tiny, write_pictures
from PIL import Image

from stransgan_mm.analysis.comparison import score_curve, table
from stransgan_mm.apis.sweep import sweep, variants
from stransgan_mm.errors import UserError
from stransgan_mm.models import GAN

GAMMA = 'model.regularizers.r1.gamma'
SHORT = {'train_cfg.max_iters': 3, 'train_cfg.val_interval': 2}


def results(folder):
    return json.loads((folder / 'results.json').read_text())


def watch_steps(monkeypatch, act):
    step = GAN.train_step

    def watched(model, *args):
        act(model)
        return step(model, *args)

    monkeypatch.setattr(GAN, 'train_step', watched)


def test_a_stopped_sweep_goes_on_and_equals_plain_training(tmp_path, monkeypatch, capsys):
    folder, steps = tmp_path / 'sweep', []

    def count(model):
        steps.append(model.iteration)
        if len(steps) == 4:
            os.kill(os.getpid(), signal.SIGTERM)

    watch_steps(monkeypatch, count)
    command = ('sweep', TINY, '--work-dir', folder, '--vary', f'{GAMMA}=[1,20]', '--cfg-options',
               *(f'{key}={value}' for key, value in SHORT.items()))
    with pytest.raises(SystemExit, match='143'):
        cli(*command)
    assert [len(runs) for runs in results(folder).values()] == [1, 0]
    cli(*command)
    cli(*command)
    assert steps == [0, 1, 2] * 4 and '| tiny gamma=20 | 2 | 3 |' in capsys.readouterr().out

    plain = train_tiny(tmp_path / 'plain', {**SHORT, GAMMA: 20, 'randomness.seed': 0})
    assert_same_run(tmp_path / 'plain', folder / 'tiny_gamma=20/seed0')
    curve = results(folder)['tiny gamma=20'][0]['curve']
    assert [point['iterations'] for point in curve] == [2, 3]
    assert curve[-1]['scores'] == plain.val_loop.report.scores
    assert all(Image.open(folder / name).width > 500 for name in ('scores.png', 'samples.png'))


def test_a_run_may_grow_longer_but_not_change(tmp_path):
    sweep(variants([TINY], options=SHORT), [0], tmp_path)
    with pytest.raises(UserError, match='model.regularizers.r1.gamma was 0.5 and is now 3'):
        sweep(variants([TINY], options={**SHORT, GAMMA: 3}), [0], tmp_path)
    longer = variants([TINY], options={**SHORT, 'train_cfg.max_iters': 4})
    assert '| tiny | 1 | 4 |' in sweep(longer, [0], tmp_path)


def test_the_minutes_of_earlier_launches_count(tmp_path):
    sweep(variants([TINY], options=SHORT), [0], tmp_path)
    spent = results(tmp_path)['tiny'][0]['curve'][-1]['minutes']
    limits = {**SHORT, 'train_cfg.max_iters': 100, 'train_cfg.max_minutes': spent}
    assert '| tiny | 1 | 4 |' in sweep(variants([TINY], options=limits), [0], tmp_path)


def test_a_variant_that_diverges_does_not_hold_up_the_rest(tmp_path):
    configs = variants([TINY],
                       vary={GAMMA: [1e38, 1]},
                       options={'model.regularizers.r1.interval': 1})
    with pytest.raises(UserError, match=r'gamma=1e\+38, seed 0: Training has diverged'):
        sweep(configs, [0], tmp_path)
    assert '| tiny gamma=1 | 1 | 8 |' in (tmp_path / 'results.md').read_text()


def test_a_transformer_discriminator_gets_its_norm_ratio(tmp_path):
    options = {'train_cfg.max_iters': 1, 'val_evaluator.num_samples': 8}
    sweep(variants(['quickstart_strans-d'], options=options), [0], tmp_path)
    ratio = results(tmp_path)['quickstart_strans-d'][0]['norm_ratio']
    out = tmp_path / 'ratios.png'
    cli('analyze', 'norm-ratio', tmp_path / 'quickstart_strans-d/seed0', '--network',
        'discriminator', '--data', 'builtin:fashion-mnist', '--out', out)
    rows, = json.loads(out.with_suffix('.json').read_text()).values()
    expected = torch.tensor([row['ratio'] for row in rows]).log().mean().exp().item()
    assert ratio == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize('configs, vary, message', [
    ([TINY, TINY], {}, 'Two runs would be called'),
    ([TINY], {
        GAMMA: 1
    }, 'needs a list'),
    ([TINY], {
        'model.regularizers.r1.gama': [1]
    }, "Did you mean 'gamma'"),
    ([TINY], {
        'val_evaluator': [None]
    }, 'needs a val_evaluator'),
])
def test_mistakes_are_named_before_any_run(tmp_path, configs, vary, message):
    with pytest.raises(UserError, match=message):
        sweep(variants(configs, vary=vary), [0], tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_table_has_training_time_mean_and_range_and_names_stay_text():

    def run(score):
        return dict(
            curve=score_curve([{
                'iter': 1,
                'kimg': 6,
                'train/images_per_second': 100
            }, {
                'iter': 2,
                'kimg': 9,
                'train/images_per_second': 25,
                'val/fid': score,
                'protocol': PROTOCOL
            }]))

    assert table({
        'a|<b>': [run(10), run(30), run(50)]
    }).splitlines()[2] == (r'| a\|\<b\> | 3 | 2 | 3 | 30 (10 to 50) |')


def test_a_later_call_keeps_the_earlier_seeds_and_variants(tmp_path):
    sweep(variants([TINY], options=SHORT, vary={GAMMA: [1]}), [0], tmp_path)
    sweep(variants([TINY], options=SHORT, vary={GAMMA: [2]}), [0], tmp_path)
    rows = sweep(variants([TINY], options=SHORT, vary={GAMMA: [1]}), [2], tmp_path)
    assert '| tiny gamma=1 | 2 | 3 |' in rows and '| tiny gamma=2 | 1 | 3 |' in rows
    assert [run['seed'] for run in results(tmp_path)['tiny gamma=1']] == [0, 2]
    for folder in tmp_path.glob('tiny_*'):
        shutil.rmtree(folder)
    assert 'gamma' not in sweep(variants([TINY], options=SHORT), [0], tmp_path)


def test_seeds_are_never_averaged_over_other_data_settings_or_lengths(tmp_path):
    photos, folder = write_pictures(tmp_path / 'photos', ['a/1.png', 'b/1.png']), tmp_path / 'sweep'
    options = {**SHORT, GAMMA: 3}
    sweep(variants([TINY], photos, options=options), [0], folder)
    with pytest.raises(UserError, match='gamma was 3 and is now 0.5'):
        sweep(variants([TINY], photos, options=SHORT), [1], folder)
    rows = sweep(
        variants([TINY], photos, options={
            **options, 'train_cfg.max_iters': 1
        }), [1], folder)
    assert '| tiny (max_iters=3) | 1 | 3 |' in rows and '| tiny (max_iters=1) | 1 | 1 |' in rows
    write_pictures(photos, ['a/2.png'])
    for seeds in [0, 1], [2]:
        with pytest.raises(UserError, match='not those that the run trained on'):
            sweep(variants([TINY], photos, options=options), seeds, folder)
    assert not (folder / 'tiny/seed2').exists()


def test_scores_of_different_protocols_share_no_column_and_no_panel(tmp_path):
    vary = {'val_evaluator.num_samples': [8, 16]}
    header, _, *rows = sweep(variants([TINY], options=SHORT, vary=vary), [0], tmp_path).splitlines()
    assert header.count('fd_pixels4') == 2 and all('|  |' in row for row in rows)
    cli('analyze', 'curves', *tmp_path.glob('*/seed0'), '--out', tmp_path / 'curves.png')
    first, second = ({name
                      for name in run
                      if name.startswith('val/')}
                     for run in json.loads((tmp_path / 'curves.json').read_text()).values())
    assert len(first) == len(second) == 1 and first != second
