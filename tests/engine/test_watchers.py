"""Dashboards get what a run records, and nothing that only watches a run can lose it."""
import errno
import json
import logging
import os
import re
import struct
import subprocess
import sys

import pytest
from helpers import TINY, assert_same_run, checkpoints, log_of, run, train_tiny

from stransgan_mm.engine.failsafe import Failsafe
from stransgan_mm.storage.history import read_history

PLUGINS = dict(custom_imports=dict(imports=['plugins']))


def no_space(*args, **kwargs):
    raise OSError(errno.ENOSPC, 'No space left on device')


def test_a_failing_backend_changes_nothing_and_the_next_one_is_served(trained, tmp_path):
    backends = [dict(type='BrokenBackend'), dict(type='LocalVisBackend')]
    train_tiny(tmp_path, {**PLUGINS, 'visualizer.vis_backends': backends, 'train_cfg.max_iters': 6})
    assert_same_run(trained, tmp_path)
    assert log_of(tmp_path).count('BrokenBackend.add_scalars failed') == 1
    assert 'train/loss_g' in next(tmp_path.glob('*/vis_data/scalars.json')).read_text()


@pytest.mark.parametrize('what', [
    'engine.hooks.pictures.save_grid', 'engine.hooks.pictures.plot_curves',
    'engine.hooks.record.append_history', 'evaluation.feature_cache.atomic_write'
])
def test_a_full_disk_under_a_picture_or_a_cache_does_not_end_the_run(what, tmp_path, monkeypatch):
    monkeypatch.setenv('STRANSGAN_CACHE', str(tmp_path / 'cache'))
    monkeypatch.setattr(f'stransgan_mm.{what}', no_space)
    train_tiny(tmp_path, {'default_hooks.curves': dict(type='CurvesHook')})
    assert 'iter_8.pth' in checkpoints(tmp_path) and 'No space left' in log_of(tmp_path)


def test_a_hook_that_fails_leaves_a_checkpoint_that_resumes_exactly(tmp_path):
    schedule = dict(param_scheduler=dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=7))
    train_tiny(tmp_path / 'whole', schedule)
    with pytest.raises(KeyError, match='a slip in a hook'):
        train_tiny(
            tmp_path / 'parts', {
                **PLUGINS,
                **schedule, 'custom_hooks': [dict(type='FailsAfter', done=3)],
                'default_hooks.checkpoint.interval': 100
            })
    assert checkpoints(tmp_path / 'parts') == ['iter_3.pth']
    train_tiny(tmp_path / 'parts', dict(resume='auto'))
    assert_same_run(tmp_path / 'whole', tmp_path / 'parts')


def test_a_slow_failure_is_not_tried_again_at_once(monkeypatch, caplog):
    clock, calls = [0.0], []
    monkeypatch.setattr('time.monotonic', lambda: clock[0])

    def time_out():
        calls.append(clock[0])
        clock[0] += 30
        raise TimeoutError

    guarded = Failsafe(time_out, 'It', logging.getLogger())
    for _ in range(40):
        guarded()
        clock[0] += 100
    assert calls == [0, 3030] and caplog.text.count('It failed') == 1


def train_with(backend, folder):
    """In a process of its own, since both libraries keep global state."""
    home = {f'WANDB_{name}_DIR': str(folder / 'wandb') for name in ('CACHE', 'CONFIG', 'DATA')}
    output = run(
        'train.py',
        TINY,
        '--work-dir',
        folder / 'run',
        '--cfg-options',
        f'visualizer.vis_backends=[dict(type={backend})]',
        env=home,
        cwd=folder)
    assert 'failed' not in output
    return {row['iter']: row['train/loss_g'] for row in read_history(folder / 'run')}


def test_mlflow_gets_scalars_and_grids_against_the_iteration(tmp_path):
    losses = train_with('MLflowVisBackend', tmp_path)
    code = """if True:
        import json, sys, mlflow
        client = mlflow.MlflowClient(sys.argv[1])
        found, = client.search_runs([each.experiment_id for each in client.search_experiments()])
        name = found.info.run_id
        print(json.dumps(dict(
            status=found.info.status,
            losses=[(m.step, m.value) for m in client.get_metric_history(name, 'train/loss_g')],
            scored=[m.step for m in client.get_metric_history(name, 'val/fd_pixels4')],
            images=[each.path for each in client.list_artifacts(name, 'images')])))"""
    store = next(tmp_path.glob('run/*/vis_data')).as_uri()
    printed = subprocess.check_output([sys.executable, '-c', code, store],
                                      env=dict(os.environ, MLFLOW_ALLOW_FILE_STORE='true'))
    found = json.loads(printed.splitlines()[-1])
    assert (found['status'], dict(found['losses']), found['scored']) == ('FINISHED', losses, [4, 8])
    steps = [
        re.search(r'step\D(\d+)', name)[1] for name in found['images'] if name.endswith('.png')
    ]
    assert sorted(steps) == ['4', '8']


def test_wandb_gets_scalars_and_grids_against_the_iteration(tmp_path):
    from wandb.proto.wandb_internal_pb2 import Record

    (tmp_path / 'private.py').write_text('# Not for the dashboard.')
    losses = train_with('WandbVisBackend', tmp_path)
    rows = {}
    for record in map(Record.FromString, wandb_records(next(tmp_path.rglob('*.wandb')))):
        assert not record.HasField('artifact')
        if record.HasField('history'):
            items = {
                (item.key or item.nested_key[0]): item.value_json
                for item in record.history.item
            }
            rows[int(items['_step'])] = items
    assert {step: float(row['train/loss_g']) for step, row in rows.items()} == losses
    for name in 'samples', 'val/fd_pixels4':
        assert [step for step, row in rows.items() if name in row] == [4, 8]


def wandb_records(path):
    """An offline run is a LevelDB log: chunks with 7-byte headers, in blocks of 32 KiB."""
    data, at, parts = path.read_bytes(), 7, b''
    while at < len(data):
        if (left := -at % 32768) and left < 7:
            at += left
        length, kind = struct.unpack_from('<HB', data, at + 4)
        parts, at = parts + data[at + 7:at + 7 + length], at + 7 + length
        if kind in (1, 4):  # A whole record, or its last chunk.
            yield parts
            parts = b''
