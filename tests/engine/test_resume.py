import signal as signals

import pytest
import torch
from helpers import QUICK, assert_same_run, checkpoints, cli, fault, train_tiny, write_pictures

from stransgan_mm.datasets import ImageDataset
from stransgan_mm.engine.batches import BURST
from stransgan_mm.errors import UserError
from stransgan_mm.storage.checkpoint import read_checkpoint
from stransgan_mm.storage.history import read_history

RESUME = {'resume': 'auto', 'train_cfg.max_iters': 8}


@pytest.fixture(scope='module')
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp('unbroken')
    train_tiny(folder)
    return folder


@pytest.mark.parametrize('stop, signal, workers', [(1, 'SIGTERM', 0), (4, 'SIGINT', 1),
                                                   (5, 'SIGTERM', 2), (8, 'SIGINT', 0)])
def test_a_stopped_and_resumed_run_equals_an_unbroken_one(unbroken, tmp_path, stop, signal,
                                                          workers):
    with pytest.raises(SystemExit) as stopped:
        train_tiny(tmp_path, {**fault(signal, stop - 1), 'train_dataloader.num_workers': workers})
    assert stopped.value.code == dict(SIGINT=130, SIGTERM=143)[signal]
    assert read_checkpoint(tmp_path)['meta']['iter'] == stop
    train_tiny(
        tmp_path, {
            **RESUME, 'randomness.seed': None,
            'custom_hooks': [],
            'train_dataloader.num_workers': 2 - workers
        })
    assert_same_run(unbroken, tmp_path)
    ours, theirs = read_checkpoint(tmp_path), read_checkpoint(unbroken)
    assert ours['meta']['best'] == theirs['meta']['best'] and ours['state_dict']['augment.0.p'] > 0
    scores = [[row['val/fd_pixels4']
               for row in read_history(f)
               if 'val/fd_pixels4' in row]
              for f in (tmp_path, unbroken)]
    assert scores[0] == scores[1] and len(scores[0]) == 2


def test_the_quick_recipe_resumes_exactly(tmp_path):
    train_tiny(tmp_path / 'whole', QUICK)
    train_tiny(tmp_path / 'parts', {**QUICK, 'train_cfg.max_iters': 3})
    train_tiny(tmp_path / 'parts', {**QUICK, **RESUME})
    assert_same_run(tmp_path / 'whole', tmp_path / 'parts')


def test_a_run_resumes_from_the_config_that_it_left(unbroken, copy):
    cli('train', copy / 'tiny.py', '--resume', '--work-dir', copy, '--cfg-options',
        'train_cfg.max_iters=8')
    assert_same_run(unbroken, copy)


def test_a_hang_up_saves_unless_under_nohup(tmp_path):
    previous = signals.signal(signals.SIGHUP, signals.SIG_DFL)
    try:
        with pytest.raises(SystemExit, match='129'):
            train_tiny(tmp_path, fault('SIGHUP', 2))
        assert read_checkpoint(tmp_path)['meta']['iter'] == 3
        signals.signal(signals.SIGHUP, signals.SIG_IGN)
        assert train_tiny(tmp_path, {**RESUME, **fault('SIGHUP', 2)}).iter == 8
    finally:
        signals.signal(signals.SIGHUP, previous)


def test_another_seed_is_another_run(unbroken, tmp_path):
    train_tiny(tmp_path, {'randomness.seed': 2})
    assert not torch.equal(*(read_checkpoint(f)['state_dict']['generator.position']
                             for f in (tmp_path, unbroken)))


def test_a_schedule_resumes_exactly(tmp_path):
    schedule = dict(param_scheduler=dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=7))
    train_tiny(tmp_path / 'whole', schedule)
    train_tiny(tmp_path / 'parts', {**schedule, 'train_cfg.max_iters': 3})
    train_tiny(tmp_path / 'parts', {**schedule, **RESUME})
    assert_same_run(tmp_path / 'whole', tmp_path / 'parts')
    with pytest.raises(UserError, match='lr was'):
        train_tiny(tmp_path / 'parts', {
            **schedule,
            **RESUME, 'optim_wrapper.generator.optimizer.lr': 1
        })


def test_a_copy_resumes_and_leaves_the_original_alone(trained, unbroken, copy):
    before = {path: path.stat().st_mtime_ns for path in trained.rglob('*')}
    train_tiny(copy, RESUME)
    assert_same_run(unbroken, copy)
    assert before == {path: path.stat().st_mtime_ns for path in trained.rglob('*')}
    assert (copy / 'last_checkpoint').read_text() == 'iter_8.pth'
    assert checkpoints(copy)[1:] == ['iter_4.pth', 'iter_6.pth', 'iter_8.pth']


def test_the_best_checkpoint_resumes_elsewhere(trained, unbroken, tmp_path):
    best, = trained.glob('best_*.pth')
    train_tiny(tmp_path, dict(RESUME, resume=True, load_from=str(best)))
    assert_same_run(unbroken, tmp_path)


def test_going_back_keeps_the_later_checkpoints(copy):
    train_tiny(copy, {
        'resume': True,
        'load_from': str(copy / 'iter_2.pth'),
        'train_cfg.max_iters': 3
    })
    kept, = copy.glob('superseded_*')
    assert {'iter_4.pth', 'iter_6.pth'} < set(checkpoints(kept))
    assert read_checkpoint(copy)['meta']['iter'] == read_history(copy)[-1]['iter'] == 3


def test_resuming_far_into_a_run_replays_nothing(copy, monkeypatch):
    checkpoint = torch.load(copy / 'iter_6.pth', weights_only=True)
    checkpoint['meta'].update(iter=500_000, scored_iter=500_000, images_seen=4_000_000)
    torch.save(checkpoint, copy / 'iter_500000.pth')
    read, seen = ImageDataset.read, []
    monkeypatch.setattr(ImageDataset, 'read',
                        lambda self, indices: seen.extend(indices) or read(self, indices))
    train_tiny(copy, {**RESUME, 'train_cfg.max_iters': 500_001}, validate=False)
    assert 8 <= len(seen) <= 8 * BURST
    assert read_checkpoint(copy)['meta']['images_seen'] == 4_000_008


def test_changed_settings_are_honoured(copy):
    runner = train_tiny(
        copy, {
            **RESUME, 'optim_wrapper.generator.optimizer.lr': 0.0,
            'train_cfg.total_batch': 4,
            'model.augment.fixed_p': 0.9
        })
    old, new = (read_checkpoint(copy / f'iter_{i}.pth')['state_dict'] for i in (6, 8))
    assert torch.equal(old['generator.position'], new['generator.position'])
    assert new['augment.0.p'] == 0.9 and runner.model.images_seen == 6 * 8 + 2 * 4


@pytest.mark.parametrize('change, message', [
    ({
        'model.generator.attention.type': 'GridAttention'
    }, "was 'SwinAttention'"),
    ({
        'model.generator.num_heads': 4
    }, 'num_heads was'),
    ({
        'optim_wrapper.generator.optimizer.type': 'AdamW'
    }, "was 'Adam'"),
    ({
        'model.augment': None
    }, 'augment.0.p'),
    ({
        'train_dataloader.dataset.resample': 'box'
    }, 'are not those'),
])
def test_changes_that_cannot_be_followed_are_refused(copy, change, message):
    before = checkpoints(copy), (copy / 'tiny.py').read_text()
    with pytest.raises(UserError, match=message):
        train_tiny(copy, {**RESUME, **change})
    assert before == (checkpoints(copy), (copy / 'tiny.py').read_text())


def test_a_run_is_never_overwritten(trained, copy):
    for options in {}, dict(resume=True, load_from=str(trained)), dict(load_from=str(trained)):
        with pytest.raises(UserError, match='already holds a run'):
            train_tiny(copy, options)


def test_load_from_takes_the_networks_and_starts_the_count_again(trained, tmp_path):
    train_tiny(
        tmp_path, {
            'load_from': str(trained),
            'train_cfg.max_iters': 1,
            'optim_wrapper.generator.optimizer.lr': 0.0
        })
    old, new = read_checkpoint(trained), read_checkpoint(tmp_path)
    assert torch.equal(old['state_dict']['generator.position'],
                       new['state_dict']['generator.position'])
    assert new['meta']['iter'] == 1 and new['state_dict']['augment.0.p'] == 0


def test_nothing_to_resume_is_said(tmp_path):
    train_tiny(tmp_path, {**RESUME, 'train_cfg.max_iters': 1})
    assert 'no checkpoint to resume' in next(tmp_path.glob('*/*.log')).read_text()


def test_a_time_limit_ends_with_a_checkpoint_and_a_score(tmp_path):
    train_tiny(tmp_path, {'train_cfg.max_minutes': 1e-9})
    assert checkpoints(tmp_path) == ['best_fd_pixels4_iter_1.pth', 'iter_1.pth']


def test_a_set_smaller_than_the_batch_trains_and_keeps_its_class_checkpoints(tmp_path):
    photos = write_pictures(tmp_path / 'photos', ['cats/1.png', 'dogs/1.png', 'dogs/2.png'])
    runner = train_tiny(tmp_path / 'run', {'train_cfg.max_iters': 2}, data=photos)
    assert read_checkpoint(tmp_path / 'run')['meta']['classes'] == ['cats', 'dogs']
    assert runner.model.generator.out_channels == 3 and runner.model.class_weights.tolist() == [
        1, 2
    ]
    with pytest.raises(UserError, match='lies inside'):
        train_tiny(photos / 'run', data=photos)
