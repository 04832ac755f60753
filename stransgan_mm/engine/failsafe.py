"""What only watches a run, such as a plot or a dashboard, must not be able to end it."""
import time
from collections.abc import Callable
from logging import Logger
from typing import Any

from mmengine.visualization import Visualizer

BACKEND_CALLS = ('add_config', 'add_graph', 'add_image', 'add_scalar', 'add_scalars', 'close')
REST_FACTOR = 100  # After a failure, such as a time-out, so that failures cost 1% of the run.


class Failsafe:
    """Calls ``function``. A failure is logged, once until it works again, and gives None."""

    def __init__(self, function: Callable, what: str, logger: Logger) -> None:
        self.function, self.what, self.logger = function, what, logger
        self.is_failing, self.rest_until = False, 0.0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        start = time.monotonic()
        if start < self.rest_until:
            return None
        try:
            result = self.function(*args, **kwargs)
        except Exception as error:
            if (taken := time.monotonic() - start) > 1:
                self.rest_until = start + REST_FACTOR * taken
            if not self.is_failing:
                self.logger.warning(f'{self.what} failed, and training goes on without it. '
                                    f'{type(error).__name__}: {error}')
            self.is_failing = True
            return None
        self.is_failing = False
        return result


def guard_backends(visualizer: Visualizer, logger: Logger) -> None:
    """One backend's failure then reaches neither the others nor the hook that called."""
    for name, backend in visualizer._vis_backends.items():
        for call in BACKEND_CALLS:
            setattr(backend, call, Failsafe(getattr(backend, call), f'{name}.{call}', logger))
