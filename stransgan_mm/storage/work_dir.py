"""Keeps runs from writing over each other."""
import fcntl
import shutil
import time
from pathlib import Path
from typing import IO

from ..errors import UserError
from ..utils.files import PARTIAL
from . import history
from .checkpoint import list_checkpoints

LOCK_WAIT = 3.0  # Seconds, for a job that was just stopped to let go.


def lock(work_dir: Path) -> IO:
    """Hold the directory until the file is closed, or the process ends in any way.

    A POSIX record lock works over NFS, and forked loader workers do not inherit it.
    """
    file = (work_dir / '.lock').open('a')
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
    for leftover in work_dir.glob(f'.*{PARTIAL}'):
        leftover.unlink()
    return file


def check_free(work_dir: Path, resumed: Path | None) -> None:
    """Refuse a directory that holds a run, unless that is the run being resumed."""
    found = list_checkpoints(work_dir)
    if found and (resumed is None or resumed.parent.resolve() != work_dir.resolve()):
        raise UserError(f'{work_dir} already holds a run ({found[-1][1].name}). Go on with it '
                        'by --resume, or choose another --work-dir.')


def set_aside_later(work_dir: Path, iteration: int, timestamp: str) -> Path | None:
    """When a run goes back to an earlier checkpoint, keep the later ones in a folder."""
    later = [path for at, path in list_checkpoints(work_dir) if at > iteration]
    if not later:
        return None
    folder = work_dir / f'superseded_{timestamp}'
    folder.mkdir(exist_ok=True)
    if (work_dir / history.FILE).exists():
        shutil.copy(work_dir / history.FILE, folder)
    for path in later:
        path.rename(folder / path.name)
    return folder
