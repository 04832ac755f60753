"""What our hooks share."""
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook

from ...errors import check_count
from ...storage.history import append_history


class PeriodicHook(Hook):
    """Acts every ``interval`` iterations, and on the last one of a launch."""

    def __init__(self, interval: int) -> None:
        check_count(f"{type(self).__name__}'s interval", interval)
        self.interval = interval

    def is_due(self, runner: Any) -> bool:
        done = runner.model.iteration
        return done % self.interval == 0 or runner.train_loop.is_last(done)


def record(runner: Any, group: str, values: dict[str, float], **more: Any) -> None:
    """Send values to the history and the visualiser, and to each hook's ``after_record``."""
    model = runner.model
    named = {f'{group}/{name}': value for name, value in values.items()}
    if runner.rank == 0:
        runner.visualizer.add_scalars(named, step=model.iteration)
        append_history(
            Path(runner.work_dir),
            dict(iter=model.iteration, kimg=model.images_seen / 1000, **named, **more))
    runner.call_hook('after_record', values=named)
