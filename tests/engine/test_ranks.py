"""Real jobs on two CPU ranks, started as users start them."""
import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from helpers import (
    QUICK,
    ROOT,
    TINY,
    assert_same_run,
    fault,
    finish,
    run,
    start,
    train_tiny,
    wait_for,
)

from stransgan_mm.apis import evaluate, load_config
from stransgan_mm.errors import UserError
from stransgan_mm.storage.checkpoint import read_checkpoint

SPY = dict(custom_imports=dict(imports=['plugins']), custom_hooks=[dict(type='Spy')])
# Groups of 4 images span the two ranks, which hold 2 each.
SPANNING = {'model.generator.norm.group_size': 4, 'model.discriminator.mbstd_group': 4}
RESUME = dict(resume='auto')


def flags(folder, options):
    return [
        '--work-dir', folder, '--cfg-options', *(f'{key}={value!r}' for key, value in {
            **SPANNING,
            **options
        }.items())
    ]


def launch(folder, options, ranks=2, **kwargs):
    return start('dist_train.sh', TINY, ranks, *flags(folder, options), **kwargs)


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])


def assert_in_step(folder):
    first, second = (torch.load(folder / f'rank{rank}.pt', weights_only=True) for rank in (0, 1))
    torch.testing.assert_close(first['state'], second['state'], rtol=0, atol=0)
    return first, second


def test_two_ranks_train_stop_resume_and_score(tmp_path):
    whole, parts = tmp_path / 'whole run', tmp_path / 'parts'
    finish(launch(whole, SPY, cwd=tmp_path))
    first, second = assert_in_step(whole)
    for name in 'images', 'noise':
        assert torch.cdist(first[name].flatten(1).double(),
                           second[name].flatten(1).double()).min() > 0.01

    # One rank gets the signal, and both stop.
    assert 'Stopped by SIGTERM after iteration 5' in finish(
        launch(parts, fault('SIGTERM', 4, rank=1)), 143)
    finish(launch(parts, {**RESUME, 'custom_hooks': [], 'train_dataloader.num_workers': 1}))
    assert_same_run(whole, parts)

    run('dist_test.sh',
        TINY,
        whole,
        2,
        '--out',
        tmp_path / 'two.json',
        '--cfg-options',
        'test_evaluator.metrics=[FrechetDistance,KernelDistance,PrecisionRecall]',
        env=dict(STRANSGAN_CACHE=str(tmp_path / 'cache')))
    two = json.loads((tmp_path / 'two.json').read_text())
    one = evaluate(
        load_config(
            TINY,
            options={
                'test_evaluator.metrics': ['FrechetDistance', 'KernelDistance', 'PrecisionRecall']
            }), whole)
    assert two.pop('protocol') == one.protocol and one.protocol['num_samples'] == 21
    assert two == pytest.approx(one.scores, rel=1e-7)

    # On to one rank, with the same total batch.
    train_tiny(parts, {**SPANNING, **RESUME, 'train_cfg.max_iters': 9})
    assert read_checkpoint(parts)['meta']['images_seen'] == 72


def test_two_ranks_sweep_with_the_quick_recipe_and_stay_in_step(tmp_path):
    output = run('launch.py', 2, 'sweep', TINY, *flags(tmp_path, {**QUICK, **SPY}))
    for seed in 0, 1:
        assert_in_step(tmp_path / f'tiny/seed{seed}')
    assert output.count('| tiny | 2 | 8 |') == 1


def test_two_nodes_train_together_and_skip_a_nan_together(tmp_path):
    options = fault('nan', 2, stop=3, rank=1)
    options['custom_hooks'] += SPY['custom_hooks']
    options |= {'model.generator.norm.group_size': 2, 'model.discriminator.mbstd_group': 2}
    port = free_port()
    nodes = [
        launch(tmp_path, options, 1, env=dict(NNODES='2', NODE_RANK=str(rank), PORT=port))
        for rank in (0, 1)
    ]
    assert '2 device(s)' in ''.join(map(finish, nodes))
    assert_in_step(tmp_path)
    assert read_checkpoint(tmp_path)['optimizer']['generator'][0]['step'] == 7


@pytest.mark.parametrize('what, message', [('raise', 'the cause of it all (rank 1)'),
                                           ('SIGKILL', 'Rank 1 was killed by SIGKILL')])
def test_a_dying_rank_ends_the_job_with_its_error(tmp_path, what, message):
    assert message in finish(launch(tmp_path, fault(what, 3, rank=1)), 1).splitlines()[-1]
    assert read_checkpoint(tmp_path)['meta']['iter'] == 2


def test_ctrl_c_saves_and_a_second_job_is_kept_out(tmp_path):
    job = launch(
        tmp_path, {
            'train_cfg.max_iters': 10**6,
            'train_cfg.val_interval': 10**6,
            'default_hooks.checkpoint.interval': 10**6,
            'train_dataloader.num_workers': 1
        })
    try:
        wait_for(lambda: list(tmp_path.glob('samples/*.png')), job)
        with pytest.raises(UserError, match='Another job is training'):
            train_tiny(tmp_path)
    finally:
        os.killpg(job.pid, signal.SIGINT)
    output = finish(job, 130)
    saved = read_checkpoint(tmp_path)['meta']['iter']
    assert f'Stopped by SIGINT after iteration {saved}.' in output
    assert 'Traceback' not in output


def test_an_early_error_is_one_line(tmp_path):
    output = run(
        'dist_train.sh', TINY, 2, '--data', tmp_path / 'absent', '--work-dir', tmp_path, code=1)
    notice, error = output.splitlines()
    assert 'No GPU was found' in notice and 'absent does not exist' in error


def test_slurm_starts_a_task_for_each_device(tmp_path):
    """Against a stand-in for Slurm's two programs."""
    (tmp_path / 'scontrol').write_text('#!/bin/sh\necho 127.0.0.1\n')
    (tmp_path / 'srun').write_text("""#!/bin/bash
while [[ $1 == --* ]]; do [[ $1 == --ntasks=* ]] && export SLURM_NTASKS=${1#*=}; shift; done
export SLURM_NODELIST=here
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@" && wait $!
""")
    for name in 'srun', 'scontrol':
        (tmp_path / name).chmod(0o755)
    run('slurm_train.sh',
        'part',
        'my job',
        TINY,
        tmp_path / 'a run',
        *flags('', {
            **SPY, 'train_cfg.max_iters': 2
        })[2:],
        env=dict(
            PATH=f'{tmp_path}:{os.environ["PATH"]}',
            PYTHON=sys.executable,
            GPUS='2',
            PORT=free_port()))
    assert_in_step(tmp_path / 'a run')


def test_groups_across_ranks_equal_groups_on_one_device():
    subprocess.run([
        sys.executable, '-m', 'torch.distributed.run', '--nproc-per-node=2',
        f'--master-port={free_port()}', ROOT / 'tests/engine/rank_script.py'
    ],
                   check=True,
                   timeout=300,
                   env={
                       **os.environ, 'PYTHONPATH': str(ROOT)
                   })
