"""The life of a training process: joining the other ranks, and being asked to stop."""
import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist

from ..errors import UserError, check_choice
from ..utils.cuda import check_gpu_count
from .routes import choose_interface

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1  # From Linux's prctl.h.


def end_with_parent() -> None:
    """A worker must not outlive a launcher that was killed."""
    if sys.platform == 'linux':
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def join_ranks(launcher: str, backend: str | None = None, timeout: float = 1800) -> None:
    """Start NCCL where there are GPUs, and gloo where there are none."""
    check_choice('launcher', launcher, ('pytorch', 'slurm'))
    if launcher == 'slurm':
        _read_slurm()
    if missing := [
            name for name in ('RANK', 'LOCAL_RANK', 'MASTER_ADDR') if name not in os.environ
    ]:
        raise UserError(f'--launcher {launcher} needs {missing[0]} to be set. Start the job '
                        'with tools/dist_train.sh, tools/slurm_train.sh or torchrun.')
    if torch.cuda.is_available():
        local_rank = int(os.environ['LOCAL_RANK'])
        check_gpu_count(local_rank + 1)
        torch.cuda.set_device(local_rank)
    end_with_parent()
    backend = backend or ('nccl' if torch.cuda.is_available() else 'gloo')
    patience = timedelta(seconds=timeout)
    store, rank, ranks = next(dist.rendezvous('env://', timeout=patience))
    choose_interface(dist.PrefixStore('routes', store), rank, ranks)
    dist.init_process_group(
        backend, None, patience, ranks, rank, store=dist.PrefixStore('ranks', store))


def _read_slurm() -> None:
    env = os.environ
    if 'SLURM_PROCID' not in env:
        return
    env.update(
        RANK=env['SLURM_PROCID'], WORLD_SIZE=env['SLURM_NTASKS'], LOCAL_RANK=env['SLURM_LOCALID'])
    env.setdefault('MASTER_PORT', '29500')
    if 'MASTER_ADDR' not in env:
        nodes = env.get('SLURM_STEP_NODELIST') or env['SLURM_NODELIST']
        env['MASTER_ADDR'] = subprocess.check_output(['scontrol', 'show', 'hostnames', nodes],
                                                     text=True).split()[0]


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Note SIGTERM, Ctrl-C and hang-ups in a list, so that the loop can choose where to stop."""
    received: list[int] = []
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    previous = {
        n: signal.signal(n, lambda number, _: received.append(number))
        for n in numbers
        if not (n == signal.SIGHUP and under_nohup)
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def ignore_signals(worker_id: int) -> None:
    """For loader workers, which must serve until the last iteration is saved."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def naming_the_batch(setting: str) -> Iterator[None]:
    """Turn running out of memory into advice."""
    try:
        yield
    except RuntimeError as error:
        if not isinstance(
                error, torch.cuda.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise UserError(f'The device ran out of memory. Lower {setting} with --cfg-options; '
                        'the total batch and the number of samples stay the same.') from error
