"""Which checkpoint is kept as the best."""
import pytest
from helpers import checkpoints, log_of, train_tiny

from stransgan_mm.storage.checkpoint import find_checkpoint, read_checkpoint

NAN = float('nan')


def best_files(folder):
    return [name for name in checkpoints(folder) if name.startswith('best_')]


def scripted(kind, scores):
    return {
        'custom_imports': dict(imports=['plugins']),
        'val_evaluator.metrics': [dict(type=kind, scores=scores)],
        'train_cfg.val_interval': 2
    }


@pytest.mark.parametrize('kind, options, scores, expected', [
    ('ScriptedQuality', {}, [2, 9, 1, 3], ['best_mine_iter_4.pth']),
    ('ScriptedQuality', {}, [NAN, 9, NAN, 3], ['best_mine_iter_4.pth']),
    ('Scripted', {
        'default_hooks.checkpoint.rule': 'greater'
    }, [2, 9, 1, 3], ['best_mine_iter_4.pth']),
    ('Scripted', {
        'default_hooks.checkpoint.rule': 'less'
    }, [2, 9, 1, 3], ['best_mine_iter_6.pth']),
    ('Scripted', {}, [2, 9, 1, 3
                      ], ['best_mine_if_higher_iter_4.pth', 'best_mine_if_lower_iter_6.pth']),
])
def test_a_users_metric_keeps_its_best_checkpoint(tmp_path, kind, options, scores, expected):
    train_tiny(tmp_path, scripted(kind, scores) | options)
    assert best_files(tmp_path) == expected
    assert ('which way is better' in log_of(tmp_path)) == (len(expected) == 2)


def test_going_back_keeps_the_best_until_it_is_beaten(tmp_path):
    train_tiny(tmp_path)
    assert best_files(tmp_path) == ['best_fd_pixels4_iter_8.pth']
    best = (tmp_path / 'best_fd_pixels4_iter_8.pth').read_bytes()
    back = {'resume': True, 'load_from': str(tmp_path / 'iter_4.pth'), 'train_cfg.max_iters': 5}
    train_tiny(tmp_path, back | {'optim_wrapper.generator.optimizer.lr': 0.5})
    assert best_files(tmp_path) == ['best_fd_pixels4_iter_8.pth']
    assert (tmp_path / read_checkpoint(tmp_path)['meta']['best']['file']).read_bytes() == best
    assert find_checkpoint(tmp_path).name == 'iter_5.pth'

    # The checkpoint that is named brings its own rate.
    train_tiny(tmp_path, back | {'train_cfg.max_iters': 12})
    assert best_files(tmp_path) == ['best_fd_pixels4_iter_12.pth']
    assert best in [path.read_bytes() for path in tmp_path.glob('superseded_*/best_*')]


def test_a_run_that_goes_on_elsewhere_has_a_best_of_its_own(trained, tmp_path):
    train_tiny(
        tmp_path, {
            'resume': True,
            'load_from': str(trained),
            'train_cfg.max_iters': 7,
            'optim_wrapper.generator.optimizer.lr': 0.5
        })
    assert best_files(tmp_path) == ['best_fd_pixels4_iter_7.pth']


def test_a_metrics_own_settings_are_part_of_its_protocol(tmp_path):
    for iterations, k in (1, 3), (2, 3), (3, 5):
        metric = 'PrecisionRecall' if iterations == 1 else dict(type='PrecisionRecall', k=k)
        train_tiny(tmp_path, {
            'resume': 'auto',
            'train_cfg.max_iters': iterations,
            'val_evaluator.metrics': [metric]
        })
        assert ('The scoring has changed' in log_of(tmp_path)) == (k == 5)
