import os
import resource
import signal

import pytest
import torch
from helpers import fault, log_of, train_tiny

from stransgan_mm.apis import load_generator
from stransgan_mm.engine.batches import BatchLayout
from stransgan_mm.errors import UserError
from stransgan_mm.evaluation import GANEvaluator
from stransgan_mm.storage.checkpoint import read_checkpoint, write_checkpoint
from stransgan_mm.storage.history import read_history


def test_a_failed_write_leaves_every_checkpoint_intact(copy):
    before = {path: path.read_bytes() for path in copy.glob('*.pth')}
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(
        signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[copy / 'iter_6.pth']) // 2, limits[1]))
    try:
        with pytest.raises(UserError, match='iter_8.pth could not be written.*File too large'):
            train_tiny(
                copy, {
                    'resume': 'auto',
                    'train_cfg.max_iters': 8,
                    'default_hooks.checkpoint.max_keep_ckpts': 1
                })
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert before == {path: path.read_bytes() for path in copy.glob('*.pth')}
    assert not list(copy.glob('.*partial'))


@pytest.mark.parametrize('damage', ['cut', 'empty', 'one bit'])
def test_a_damaged_checkpoint_is_named_with_the_newest_good_one(copy, damage):
    for best in copy.glob('best_*'):
        best.unlink()
    data = bytearray((copy / 'iter_6.pth').read_bytes())
    weights = read_checkpoint(copy)['state_dict']['generator.position'].numpy().tobytes()
    data[data.index(weights) + 9] ^= 1
    (copy / 'iter_6.pth').write_bytes({'cut': data[:-999], 'empty': b'', 'one bit': data}[damage])
    with pytest.raises(UserError, match='iter_6.pth is damaged.*newest good one is .*iter_4.pth'):
        train_tiny(copy, dict(resume='auto'))


def test_a_checkpoint_cannot_run_code(trained, tmp_path):
    marker = str(tmp_path / 'ran')

    class Trap:

        def __reduce__(self):
            return os.mkdir, (marker, )

    good = torch.load(trained / 'iter_6.pth', weights_only=True)
    generator = good['networks']['generator']
    traps = [dict(extra=Trap())] + [
        dict(networks=dict(generator=cfg))
        for cfg in (dict(type='os.mkdir', path=marker), {
            **generator, 'attention': dict(type='os.mkdir', path=marker)
        }, {
            **generator, '_scope_': 'mmengine'
        })
    ]
    for trap in traps:
        torch.save({**good, **trap}, tmp_path / 'trap.pth')
        with pytest.raises(UserError, match='code'):
            load_generator(tmp_path / 'trap.pth')
    assert not os.path.exists(marker)


def test_a_zip_behind_another_format_is_refused(trained, tmp_path):
    (tmp_path / 'a.pth').write_bytes(bytes(512) + (trained / 'iter_6.pth').read_bytes())
    with pytest.raises(UserError, match='is damaged, or is not a checkpoint'):
        read_checkpoint(tmp_path / 'a.pth')


def test_other_formats_are_refused(tmp_path):
    for content, message in (dict(format_version=99), 'Upgrade'), (dict(state_dict={}),
                                                                   'not written by'):
        torch.save(content, tmp_path / 'a.pth')
        with pytest.raises(UserError, match=message):
            read_checkpoint(tmp_path / 'a.pth')


def test_values_that_are_not_finite_are_never_saved(tmp_path):
    with pytest.raises(UserError, match='not finite'):
        write_checkpoint(
            dict(optimizer={0: dict(exp_avg=torch.tensor([1, torch.inf]))}), tmp_path / 'a.pth')
    assert not os.listdir(tmp_path)


def test_one_bad_iteration_is_skipped(tmp_path):
    train_tiny(tmp_path, fault('nan', 2, stop=3))
    assert read_checkpoint(tmp_path)['optimizer']['generator'][0]['step'] == 7
    assert 'were skipped' in log_of(tmp_path)


def test_lasting_bad_steps_stop_the_run_with_advice(tmp_path):
    with pytest.raises(UserError, match='diverged.*lower learning rates'):
        train_tiny(tmp_path, {
            **fault('nan', 2), 'default_hooks.health.patience': 4,
            'train_cfg.max_iters': 99
        })
    assert load_generator(tmp_path).position.isfinite().all()
    assert read_history(tmp_path)[-1]['iter'] == 8


def test_collapse_is_reported_with_the_best_checkpoint(tmp_path):
    train_tiny(tmp_path, fault('collapse', 7))
    warnings = [line for line in log_of(tmp_path).splitlines() if 'Possible collapse' in line]
    assert len(warnings) == 2 and all('best_fd_pixels4_iter_4.pth' in line for line in warnings)


def test_running_out_of_memory_names_the_setting(tmp_path):
    with pytest.raises(UserError, match='Lower train_dataloader.batch_size'):
        train_tiny(tmp_path, fault('oom', 0))


def test_a_checkpoint_is_saved_before_a_score(tmp_path, monkeypatch):
    monkeypatch.setattr(GANEvaluator, 'evaluate', lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_tiny(tmp_path, {'default_hooks.checkpoint.interval': 1000})
    assert read_checkpoint(tmp_path)['meta']['iter'] == 4


def test_missing_metric_weights_stop_the_run_before_it_trains(tmp_path):
    with pytest.raises(UserError, match='do not exist'):
        train_tiny(
            tmp_path, {
                'val_evaluator.extractor': dict(type='FIDInception', weights='absent.pth'),
                **fault('raise', 0)
            })


def test_a_dry_run_measures_and_writes_nothing(tmp_path, capfd):
    train_tiny(tmp_path / 'run', dry_run=True)
    output = capfd.readouterr().out
    for part in '8 = 1 device(s) x 4 pass(es) x 2', 's an iteration', 'Peak memory':
        assert part in output
    assert not os.listdir(tmp_path)


def test_batches_are_laid_out_to_make_the_total():
    assert [BatchLayout.of(64, *given)
            for given in ((8, 8), (1, 8), (2, 12), (8, 32))] == [(8, 1, 8), (1, 8, 8), (2, 4, 8),
                                                                 (8, 1, 8)]
    with pytest.raises(UserError, match='Use 2 devices, or set train_cfg.total_batch=66'):
        BatchLayout.of(64, 3, 8)


def test_a_group_that_shrinks_is_reported(tmp_path):
    train_tiny(tmp_path, {'model.discriminator.mbstd_group': 8, 'train_cfg.max_iters': 1})
    assert 'MinibatchStd should have groups of 8 images, but has 2' in log_of(tmp_path)
