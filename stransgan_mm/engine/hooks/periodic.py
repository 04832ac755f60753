"""A hook that acts every so many iterations."""
from mmengine.hooks import Hook

from ...errors import check_count
from ..runner import GANRunner


class PeriodicHook(Hook):
    """Acts every ``interval`` iterations, and on the last one of a launch."""

    def __init__(self, interval: int) -> None:
        check_count(f"{type(self).__name__}'s interval", interval)
        self.interval = interval

    def is_due(self, runner: GANRunner) -> bool:
        done = runner.model.iteration
        return done % self.interval == 0 or runner.train_loop.is_last(done)
