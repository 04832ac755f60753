"""The two hooks that every run has, whatever its logger. They carry values to whoever watches."""
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import RuntimeInfoHook
from torch import Tensor

from ...models.gans.gan import short_name
from ...registry import HOOKS
from ...storage.history import append_history
from ..failsafe import Failsafe
from ..runner import GANRunner
from .periodic import PeriodicHook


def record(runner: GANRunner, group: str, values: dict[str, float], **more: Any) -> None:
    """Send values to the history and the visualiser, and to each hook's ``after_record``."""
    model = runner.model
    named = {f'{group}/{name}': value for name, value in values.items()}
    if runner.rank == 0:
        runner.visualizer.add_scalars(named, step=model.iteration)
        row = dict(iter=model.iteration, kimg=model.images_seen / 1000, **named, **more)
        Failsafe(append_history, 'Writing the history', runner.logger)(Path(runner.work_dir), row)
    runner.call_hook('after_record', values=named)


@HOOKS.register_module()
class GANRuntimeInfoHook(RuntimeInfoHook):
    """Puts this rank's losses, rates and gradient norms into the message hub, as MMEngine does."""

    def after_train_iter(self,
                         runner: GANRunner,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        runner.message_hub.update_later({f'train/{name}': value for name, value in outputs.items()})


@HOOKS.register_module()
class RecordHook(PeriodicHook):
    """Records each score, and the means over all ranks since its last record."""
    priority = 'BELOW_NORMAL'

    def __init__(self, interval: int = 100) -> None:
        super().__init__(interval)
        self.window: dict[str, list[Tensor]] = defaultdict(list)

    def before_train(self, runner: GANRunner) -> None:
        self.first_iter = runner.iter + 1
        self._restart_clock(runner)

    def after_train_iter(self,
                         runner: GANRunner,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        for name, value in outputs.items():
            self.window[name].append(value)
        if not (self.is_due(runner) or runner.model.iteration == self.first_iter):
            return
        means = torch.stack([torch.stack(values).mean() for values in self.window.values()])
        all_reduce(means, 'mean')
        values = dict(zip(self.window, means.tolist(), strict=True))
        self.window.clear()
        images, seconds = runner.model.images_seen - self.images, time.monotonic() - self.start
        rates = {
            f'lr_{short_name(name)}': each.param_groups[-1]['lr']
            for name, each in runner.optim_wrapper.items()
        }
        record(runner, 'train', {**values, **rates, 'images_per_second': images / seconds})
        self._restart_clock(runner)

    def after_val_epoch(self, runner: GANRunner, metrics: Any = None) -> None:
        if runner.is_training and runner.val_loop is not None:
            record(runner, 'val', metrics, protocol=runner.val_loop.report.protocol)

    def after_val(self, runner: GANRunner) -> None:
        self._restart_clock(runner)

    def _restart_clock(self, runner: GANRunner) -> None:
        self.start, self.images = time.monotonic(), runner.model.images_seen
