"""The log: losses, speed, time left and scores."""
import time
from collections import defaultdict
from datetime import timedelta
from typing import Any

import torch
from mmengine.dist import all_reduce
from torch import Tensor

from ...registry import HOOKS
from .base import PeriodicHook, record


@HOOKS.register_module()
class ProgressHook(PeriodicHook):
    """Logs the means since its last line. Only then are values read from the device."""
    priority = 'BELOW_NORMAL'

    def __init__(self, interval: int = 100) -> None:
        super().__init__(interval)
        self.window: dict[str, list[Tensor]] = defaultdict(list)

    def before_train(self, runner: Any) -> None:
        self.first_iter = runner.iter + 1
        self.start = (time.monotonic(), runner.iter)
        self._restart_window(runner)

    def after_train_iter(self,
                         runner: Any,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        for name, value in outputs.items():
            self.window[name].append(value)
        done = runner.model.iteration
        if not (self.is_due(runner) or done == self.first_iter):
            return
        means = torch.stack([torch.stack(values).mean() for values in self.window.values()])
        all_reduce(means, 'mean')
        values = dict(zip(self.window, means.tolist(), strict=True))
        self.window.clear()

        now = time.monotonic()
        speed = (runner.model.images_seen - self.window_images) / (now - self.window_start)
        left = (runner.max_iters - done) * (now - self.start[0]) / (done - self.start[1])
        left = max(0, min(left, runner.train_loop.deadline - now))
        shown = '  '.join(
            f'{name} {value:.3g}' for name, value in values.items()
            if not name.startswith('grad_norm_') and (value or not name.startswith('skipped_')))
        runner.logger.info(
            f'Iter {done}/{runner.max_iters}  {runner.model.images_seen / 1000:.1f} kimg  '
            f'{speed:.1f} images/s  {timedelta(seconds=round(left))} left  {shown}')
        if done == self.first_iter:  # It was slow with start-up work.
            self.start = (now, done)
        record(runner, 'train', {**values, 'images_per_second': speed})
        self._restart_window(runner)

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        report = runner.val_loop.report
        runner.logger.info(f'Iter {runner.model.iteration}  {report}')
        record(runner, 'val', metrics, protocol=report.protocol)

    def after_val(self, runner: Any) -> None:
        self._restart_window(runner)

    def after_test_epoch(self, runner: Any, metrics: Any = None) -> None:
        runner.logger.info(str(runner.test_loop.report))

    def _restart_window(self, runner: Any) -> None:
        self.window_start, self.window_images = time.monotonic(), runner.model.images_seen
