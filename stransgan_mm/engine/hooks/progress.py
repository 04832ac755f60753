"""The log: losses, speed, time left and scores."""
import time
from datetime import timedelta
from typing import Any

from mmengine.hooks import Hook

from ...registry import HOOKS
from ..forecast import forecast
from ..runner import GANRunner

FORECAST_SECONDS = 5


@HOOKS.register_module()
class ProgressHook(Hook):
    """Writes a line for each record.

    Args:
        interval: Iterations between records. Only then are values read from the device.
    """
    priority = 'ABOVE_NORMAL'

    def __init__(self, interval: int = 100) -> None:
        self.interval = interval

    def before_train(self, runner: GANRunner) -> None:
        self.first_iter = runner.iter + 1
        self.start_time, self.start_iter = time.monotonic(), runner.iter
        self.has_forecast = False

    def after_train_iter(self,
                         runner: GANRunner,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        """Forecasts from the first seconds, less the first iteration with its start-up work."""
        done, seconds = runner.model.iteration, time.monotonic() - self.start_time
        if self.has_forecast or done == self.first_iter or seconds < FORECAST_SECONDS:
            return
        self.has_forecast, each = True, seconds / (done - self.start_iter)
        expected, warning = forecast(runner.train_loop, done, each)
        runner.logger.info(f'At {each:.3g} s an iteration, {expected}.')
        if warning:
            runner.logger.warning(warning)

    def after_record(self, runner: GANRunner, values: dict[str, float]) -> None:
        if 'train/images_per_second' not in values:
            return
        values = {name.removeprefix('train/'): value for name, value in values.items()}
        speed, done, now = values.pop('images_per_second'), runner.model.iteration, time.monotonic()
        left = (runner.max_iters - done) * (now - self.start_time) / (done - self.start_iter)
        left = max(0, min(left, runner.train_loop.deadline - now))
        shown = '  '.join(f'{name} {value:.3g}' for name, value in values.items()
                          if _is_worth_showing(name, value))
        runner.logger.info(
            f'Iter {done}/{runner.max_iters}  {runner.model.images_seen / 1000:.1f} kimg  '
            f'{speed:.1f} images/s  {timedelta(seconds=round(left))} left  {shown}')
        if done == self.first_iter:  # It was slow with start-up work.
            self.start_time, self.start_iter = now, done

    def after_val_epoch(self, runner: GANRunner, metrics: Any = None) -> None:
        assert runner.val_loop is not None
        runner.logger.info(f'Iter {runner.model.iteration}  {runner.val_loop.report}')

    def after_test_epoch(self, runner: GANRunner, metrics: Any = None) -> None:
        runner.logger.info(str(runner.test_loop.report))


def _is_worth_showing(name: str, value: float) -> bool:
    return value != 0 if name.startswith('skipped_') else not name.startswith(('grad_norm_', 'lr_'))
