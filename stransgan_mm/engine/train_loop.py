"""The training loop."""
from __future__ import annotations

import math
import signal
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from mmengine.runner import BaseLoop
from torch import nn
from torch.utils.data import default_collate

from ..errors import UserError, check_count
from ..registry import LOOPS
from ..utils.hardware import device_name
from ..utils.ranks import all_reduce_max
from ..utils.seeds import reseed
from .batches import BatchLayout, make_loader, running
from .fast_paths import Chooser
from .process import deferred_signals, naming_the_batch
from .schedule import Schedule

if TYPE_CHECKING:
    from .runner import GANRunner


@LOOPS.register_module()
class GANTrainLoop(BaseLoop):
    """One iteration is one update of every player on the total batch.

    All that is random in an iteration follows from the seed, the iteration and the
    rank, and the data's order from the seed. That is what makes a resume exact.

    Args:
        max_iters: The run's length. None leaves it to ``budget_minutes``.
        total_batch: Images an iteration, over all devices and accumulation.
        val_interval: Iterations between scores. The last iteration is scored too.
        max_minutes: Ends each launch after so much training, with a checkpoint and a score.
        allow_new_data: Lets a resumed run go on with other images than it began with.
        imitation_steps: Under ``load_from``, fits a changed generator to the old one's pictures.
        budget_minutes: The run's length in time, over all launches. ``--minutes`` sets it.
        cooldown: The last share of the run, over which the rates fall linearly to zero.
        warmup_iters: Over these first iterations, the generator's rate rises from zero.
        self_check: Whether a step on a GPU is compared with the CPU's before training.
    """
    runner: GANRunner
    epoch, max_epochs = 0, 1  # MMEngine's hooks ask.

    def __init__(self,
                 runner: GANRunner,
                 dataloader: dict,
                 max_iters: int | None = None,
                 total_batch: int = 64,
                 val_interval: int = 10_000,
                 max_minutes: float | None = None,
                 allow_new_data: bool = False,
                 imitation_steps: int = 300,
                 budget_minutes: float | None = None,
                 cooldown: float = 0.0,
                 warmup_iters: int = 0,
                 self_check: bool = True) -> None:
        if not hasattr(runner, 'plan'):
            raise UserError('GANTrainLoop needs the GANRunner: build it with '
                            'stransgan_mm.registry.RUNNERS.build(cfg).')
        self.schedule = Schedule(max_iters, budget_minutes, cooldown, warmup_iters)
        check_count('train_cfg.val_interval', val_interval)
        self.val_interval, self.max_minutes = val_interval, max_minutes
        self.imitation_steps, self.self_check = imitation_steps, self_check
        self.fast_paths: dict = {}  # The device and the verdicts on it, for checkpoints.
        self.layout = BatchLayout.of(total_batch, runner.world_size, dataloader['batch_size'])
        resumed = runner.plan.resumed
        start = resumed.checkpoint['meta']['images_seen'] if resumed else 0
        super().__init__(
            runner, make_loader(dataloader, runner.dataset, self.layout.micro, runner.seed, start))
        self.iter = 0
        self.scored_iter = 0
        self.stop_training = False  # For hooks such as EarlyStoppingHook to set.
        self.stop_signal = 0  # The number of a signal that any rank has received.
        self.is_out_of_time = False

    @property
    def max_iters(self) -> int:
        return self.schedule.length

    def is_last(self, done: int) -> bool:
        """Whether this launch ends once ``done`` iterations are complete."""
        is_stopped = bool(self.stop_signal) or self.is_out_of_time or self.stop_training
        return done >= self.max_iters or is_stopped

    def scores_after(self, done: int) -> bool:
        due = done % self.val_interval == 0 or self.is_last(done)
        return due and self.runner.val_loop is not None and done > self.scored_iter

    def choose_fast_paths(self) -> list[str]:
        """Check the device, and put the quickest paths on the model. Returns lines for the plan."""
        runner, model, schedule = self.runner, self.runner.model, self.schedule
        passes, minutes = math.inf, self.max_minutes or math.inf
        if schedule.budget_minutes:
            minutes = min(minutes, schedule.budget_minutes - schedule.seconds / 60)
        else:
            passes = (self.max_iters - self.iter) * self.layout.passes
        is_same_device = self.fast_paths.get('device') == device_name(model.device)
        earlier = self.fast_paths['verdicts'] if is_same_device else {}
        samples = [runner.dataset[i % len(runner.dataset)] for i in range(self.layout.micro)]
        chooser = Chooser(model, model.prepare(default_collate(samples)), runner.logger, earlier)
        with naming_the_batch('train_dataloader.batch_size'):
            choice = chooser.choose(passes, minutes, self.self_check)
        self.fast_paths = dict(device=choice.device, verdicts=earlier | choice.verdicts)
        return choice.lines()

    def run(self) -> nn.Module:
        runner = self.runner
        self.schedule.start(self.iter, runner.optim_wrapper)
        runner.call_hook('before_train')
        runner.call_hook('before_train_epoch')
        if self.iter >= self.max_iters:
            setting = '--minutes' if self.schedule.budget_minutes else 'train_cfg.max_iters'
            runner.logger.info(f'The run has done its {self.max_iters} iterations. Raise '
                               f'{setting} to train it further.')
        minutes = (self.max_minutes or float('inf')) - runner.plan.launch.minutes_spent
        self.deadline = time.monotonic() + 60 * minutes
        with running(self.dataloader) as batches:
            while True:
                # A checkpoint has just been saved, so a signal may end a score at once.
                if runner.val_loop is not None and self.scores_after(self.iter):
                    self.scored_iter = self.iter
                    runner.val_loop.run()
                if self.is_last(self.iter):
                    break
                self._train_until_score(batches)
        if self.is_out_of_time and self.iter < self.max_iters:
            runner.logger.info(f'Stopped after {self.max_minutes:g} minutes. --resume goes on for '
                               'as long again, or to the end with train_cfg.max_minutes=None.')
        runner.call_hook('after_train_epoch')
        runner.call_hook('after_train')
        return runner.model

    def _train_until_score(self, batches: Iterator[dict]) -> None:
        self.runner.model.train()
        with deferred_signals() as received, naming_the_batch('train_dataloader.batch_size'):
            while True:
                self.run_iter(batches, received)
                if self.is_last(self.iter) or self.scores_after(self.iter):
                    break
            # Also holds every rank here until the first has saved.
            number, = all_reduce_max(max([self.stop_signal, *received]))
        if number:
            self.runner.logger.info(f'Stopped by {signal.Signals(number).name} after iteration '
                                    f'{self.iter}. Go on with --resume.')
            raise SystemExit(128 + number)

    def run_iter(self, batches: Iterator[dict], signals: list[int]) -> None:
        runner = self.runner
        data = [next(batches) for _ in range(self.layout.passes)]
        reseed(runner.seed, self.iter, runner.rank)
        self.schedule.before_iteration(self.iter)
        self._call_hooks('before_train_iter', batch_idx=self.iter, data_batch=data)
        outputs = runner.model.train_step(data, runner.optim_wrapper)
        self.schedule.after_iteration(self.iter + 1)
        is_late = time.monotonic() > self.deadline
        self.stop_signal, any_is_late = all_reduce_max(max(signals, default=0), int(is_late))
        self.is_out_of_time = bool(any_is_late)
        self._call_hooks('after_train_iter', batch_idx=self.iter, data_batch=data, outputs=outputs)
        self.iter += 1

    def _call_hooks(self, stage: str, **arguments: Any) -> None:
        """If a hook fails, the run is saved before it ends. The other hooks run first, since
        some, such as the schedulers', are part of the iteration."""
        errors = []
        for hook in self.runner.hooks:
            try:
                getattr(hook, stage)(self.runner, **arguments)
            except UserError:  # Meant to end the run, as when it has diverged.
                raise
            except Exception as error:
                errors.append(error)
        if errors:
            self.runner.call_hook('after_hook_failure')
            raise errors[0]
