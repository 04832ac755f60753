"""Scores that fit other tools' files, and that say when they cannot be trusted."""
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
import torch
from helpers import TINY, checkpoints, cli, log_of, train_tiny
from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm import apis
from stransgan_mm.errors import UserError
from stransgan_mm.evaluation import DensityCoverage, Features, KernelDistance

pytestmark = pytest.mark.usefixtures('here')
SMALL = dict(type='Pixels', size=2)


def rows(x):
    return Features(x.mean(0), x.T.cov(), x, x[:, :0])


def write_noise(name, count, seed=0, top=256):
    images = np.random.RandomState(seed).randint(top, size=(count, 8, 8, 3), dtype='u1')
    np.savez(name, images)
    return images.reshape(count, 2, 4, 2, 4, 3).mean(
        (2, 4)).transpose(0, 3, 1, 2).reshape(count, -1) / 255


def test_a_foreign_file_gives_pytorch_fids_formula_and_is_marked():
    fake, real = write_noise('fake.npz', 200), write_noise('real.npz', 200, 1, top=200)
    mu, sigma = real.mean(0), np.cov(real, rowvar=False)
    np.savez_compressed('stats.npz', mu=mu, sigma=sigma)
    report = apis.compare('fake.npz', 'stats.npz', 8, dict(extractor=SMALL))
    ours, gap = np.cov(fake, rowvar=False), fake.mean(0) - mu
    expected = gap @ gap + np.trace(ours + sigma - 2 * scipy.linalg.sqrtm(ours @ sigma).real)
    assert report.scores['fd_pixels2'] == pytest.approx(expected, rel=1e-5)
    assert report.protocol['reference']['unverified'] and 'UNVERIFIED' in str(report)
    for evaluator, message in ((dict(extractor=dict(type='Pixels')), 'has 12 features'),
                               (dict(extractor=SMALL, metrics='KernelDistance'), 'only a mean')):
        with pytest.raises(UserError, match=message):
            apis.compare('fake.npz', 'stats.npz', 8, evaluator)


def test_our_file_has_its_protocol_and_no_location(here):
    write_noise('fake.npz', 20)
    real = write_noise('real.npz', 30, 1)
    direct = apis.compare('fake.npz', 'real.npz', 8, dict(extractor=SMALL, save_statistics='s.npz'))
    with np.load('s.npz') as stored:
        np.testing.assert_allclose(stored['mu'], real.mean(0), atol=1e-6)
        np.testing.assert_allclose(stored['sigma'], np.cov(real, rowvar=False), atol=1e-6)
        assert str(here) not in stored['stransgan_mm'].item()
    report = apis.compare('fake.npz', 's.npz', 8, dict(extractor=SMALL))
    assert report.scores == direct.scores and report.protocol['num_real'] == 30
    assert 'UNVERIFIED' not in str(report)
    for size, extractor, message in (16, SMALL, 'of size 8'), (8, dict(type='Pixels'),
                                                               'of pixels2'):
        with pytest.raises(UserError, match=message):
            apis.compare('fake.npz', 's.npz', size, dict(extractor=extractor))
    with pytest.raises(SystemExit, match='would be lost'):
        cli('compare', 'fake.npz', 'real.npz', '--size', 8, '--save-statistics', 'real.npz')


def test_statistics_in_a_test_and_in_validation(trained):
    cli('test', TINY, trained, '--save-statistics', 's.npz', '--out', 'a.json')
    cli('test', TINY, trained, '--statistics', 's.npz', '--out', 'b.json')
    first, second = (json.loads(Path(name).read_text()) for name in ('a.json', 'b.json'))
    assert first['fd_pixels4'] == second['fd_pixels4']
    assert 'statistics' in second['protocol']['reference']
    with np.load('s.npz') as ours:
        np.savez('foreign.npz', mu=ours['mu'] + 100, sigma=ours['sigma'])
    train_tiny('run', {'val_evaluator.statistics': 'foreign.npz', 'train_cfg.max_iters': 1})
    last = json.loads(Path('run/history.jsonl').read_text().splitlines()[-1])
    assert last['val/fd_pixels4'] > 1e5 and 'UNVERIFIED' in log_of('run')
    assert str(Path.cwd()).encode() not in Path('run/iter_1.pth').read_bytes()


def test_samples_as_adms_batch(trained):
    cli('sample', trained, '--seeds', '0-11', '--out', 'batch.npz')
    expected = apis.sample(apis.load_generator(trained), range(12))
    with np.load('batch.npz') as batch:
        np.testing.assert_array_equal(batch['arr_0'],
                                      expected.permute(0, 2, 3, 1).repeat(1, 1, 1, 3))
        assert batch['arr_0'].dtype == 'u1' and batch['arr_1'].tolist() == [*range(10), 0, 1]


def test_all_of_a_runs_checkpoints_make_one_table_and_plot(trained, capsys):
    cli('test', TINY, trained, '--all', '--out', 'scores.json')
    found = json.loads(Path('scores.json').read_text())
    iterations = [each['protocol']['generated']['iteration'] for each in found.values()]
    assert iterations == sorted({int(name[:-4].split('_')[-1]) for name in checkpoints(trained)})
    table = capsys.readouterr().out.rpartition('Checkpoint')[2]
    for path, each in found.items():
        assert each['fd_pixels4'] == apis.evaluate(apis.load_config(TINY),
                                                   path).scores['fd_pixels4']
        assert f"{each['fd_pixels4']:.5g}" in table
    assert Path('scores.png').exists()


@given(st.integers(1, 5), st.integers(6, 40), st.integers(6, 40))
def test_density_and_coverage_follow_their_definition(k, fakes, reals):
    fake, real = torch.randn(fakes, 3).double(), torch.randn(reals, 3).double() + 0.5
    radii = scipy.spatial.KDTree(real).query(real, k + 1)[0][:, -1]
    inside = scipy.spatial.distance.cdist(real, fake) < radii[:, None]
    assert DensityCoverage(k).compute(rows(fake), rows(real)) == pytest.approx(
        [inside.sum(0).mean() / k, inside.any(1).mean()])


@pytest.mark.parametrize('shift', [0, 0.5])
def test_kids_spread_on_few_images_is_about_that_between_draws(shift):
    draws = [
        KernelDistance(subsets=20).compute(
            rows(torch.randn(100, 16) + shift), rows(torch.randn(100, 16))) for _ in range(40)
    ]
    values, spreads = np.transpose(draws)
    assert 0.7 < spreads.mean() / values.std() < 2.2


def test_small_counts_and_duplicates_are_named():
    write_noise('a.npz', 120)
    np.savez('copies.npz', np.load('a.npz')['arr_0'].repeat(4, 0))
    metrics = ['FrechetDistance', 'PrecisionRecall']
    assert not apis.compare('a.npz', 'a.npz', 8, dict(extractor=SMALL, metrics=metrics)).warnings
    few, copies = apis.compare('a.npz', 'copies.npz', 8,
                               dict(extractor=dict(type='Pixels'), metrics=metrics)).warnings
    assert '120 images are too few for 768 features' in few
    assert '75% of the reference images are duplicates' in copies
