"""Keeps runs from writing over each other."""
import fcntl
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from ..errors import UserError
from ..utils.files import PARTIAL
from . import history
from .checkpoint import LAST, is_best, list_checkpoints, mark_last, newest_checkpoint
from .outputs import Place, check_outputs, made_by_us
from .run_record import FILE as RECORD
from .run_record import read_record
from .saved_run import SUPERSEDED

LOCK, CURVES, REALS, SAMPLES = '.lock', 'curves.png', 'reals.png', 'samples'
LOCK_WAIT = 3.0  # Seconds, for a job that was just stopped to let go.


def lock(work_dir: Path) -> IO:
    """Hold the directory until the file is closed, or the process ends in any way.

    A POSIX record lock works over NFS, and forked loader workers do not inherit it.
    """
    file = (work_dir / LOCK).open('a')
    deadline = time.monotonic() + LOCK_WAIT
    while True:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except (BlockingIOError, PermissionError):
            if time.monotonic() > deadline:
                file.close()
                raise UserError(f'Another job is training in {work_dir}. Stop it, or choose '
                                'another --work-dir.') from None
            time.sleep(0.1)
    for leftover in work_dir.glob(f'.*iter_*.pth.*{PARTIAL}'):
        leftover.unlink()
    return file


def is_locked(work_dir: Path) -> bool:
    """Whether another process is training there. It only asks, and takes no lock.

    The training process itself must not ask, since closing the file would drop its lock.
    """
    if not (work_dir / LOCK).is_file():
        return False
    with (work_dir / LOCK).open('rb') as file:
        try:
            os.lockf(file.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            return True
    return False


def check_free(work_dir: Path, resumed: Path | None, inputs: Iterable[Place | None]) -> None:
    """Refuse a directory that holds a run other than ``resumed``, or files in a run's way."""
    newest = newest_checkpoint(work_dir)
    if newest and (resumed is None or resumed.parent.resolve() != work_dir.resolve()):
        raise UserError(f'{work_dir} already holds a run ({newest.name}). Go on with it '
                        'by --resume, or choose another --work-dir.')
    has_record = read_record(work_dir) is not None
    # A run in format 1 has no record, but every launch has left its lock.
    has_trained = has_record or newest is not None or (work_dir / LOCK).exists()
    files = [work_dir / name for name in (RECORD, history.FILE, LAST, CURVES)]
    check_outputs([work_dir], [*files, *(work_dir / SAMPLES).glob('iter_*.png')],
                  inputs,
                  is_ours=lambda path: has_record
                  if path.name == RECORD else has_trained or made_by_us(path))


def go_back_to(resumed: Path, iteration: int, timestamp: str) -> Path | None:
    """Move the checkpoints after ``resumed`` into a folder, and return it if there were any.

    The best checkpoint stays too, for it is the run's best until a new score beats it.
    """
    work_dir = resumed.parent
    later = [path for at, path in list_checkpoints(work_dir) if at > iteration]
    mark_last(resumed)
    if all(map(is_best, later)):
        return None
    folder = work_dir / f'{SUPERSEDED}{timestamp}'
    while folder.exists():  # Two launches within a second.
        folder = folder.with_name(f'{folder.name}_')
    folder.mkdir()
    if (work_dir / history.FILE).exists():
        shutil.copy(work_dir / history.FILE, folder)
    for path in later:
        (shutil.copy if is_best(path) else shutil.move)(path, folder / path.name)
    return folder
