"""How a run stands, from its work directory. Nothing there is written or locked."""
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from ..analysis.curves import Curves, titled_curves
from ..storage import history
from ..storage.checkpoint import list_checkpoints
from ..storage.run_log import RunLog, read_log
from ..storage.run_record import read_record
from ..storage.work_dir import REALS, SAMPLES, is_locked


class RunStatus(NamedTuple):
    """Attributes:
        length: In iterations, if it is known. Under a budget of time it is an estimate.
        grids: The sample grids, by iteration.
    """
    is_training: bool
    iteration: int
    length: int | None
    time_left: timedelta | None
    log: RunLog
    curves: Curves
    reals: Path | None
    grids: dict[int, Path]
    checkpoints: list[tuple[int, Path]]


def is_run(folder: Path) -> bool:
    return bool(folder.is_dir() and (read_record(folder) or list_checkpoints(folder)))


def run_status(work_dir: Path) -> RunStatus:
    is_training, log = is_locked(work_dir), read_log(work_dir)
    rows = history.read_history(work_dir) if (work_dir / history.FILE).is_file() else []
    checkpoints = list_checkpoints(work_dir)
    iteration = rows[-1]['iter'] if rows else max((at for at, _ in checkpoints), default=0)
    length, time_left = _planned_length(work_dir), None
    if log.progress:
        length = log.progress.length
        if is_training:
            time_left = max(timedelta(0), log.progress.ends - datetime.now())
    grids = {
        int(number): path
        for path in (work_dir / SAMPLES).glob('iter_*.png')
        if (number := path.stem.removeprefix('iter_')).isdecimal()
    }
    reals = work_dir / REALS if (work_dir / REALS).is_file() else None
    return RunStatus(is_training, iteration, length, time_left, log, titled_curves(rows), reals,
                     dict(sorted(grids.items())), checkpoints)


def _planned_length(work_dir: Path) -> int | None:
    record = read_record(work_dir)
    return record.settings['config'].get('train_cfg', {}).get('max_iters') if record else None
