"""What a person looks at while a run goes on: samples and curves."""
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import master_only

from ...analysis.curves import plot_curves
from ...errors import check_count
from ...models.sampling import render_seeds, sampling_batch
from ...registry import HOOKS
from ...storage.history import read_history
from ...storage.outputs import check_outputs
from ...storage.work_dir import CURVES, REALS, SAMPLES
from ...utils.images import save_grid, tile, to_rgb
from ...utils.sizes import Size, area
from ..failsafe import Failsafe
from ..runner import GANRunner
from .periodic import PeriodicHook
from .record import record

MAX_CLASS_ROWS = 16


@HOOKS.register_module()
class SampleGridHook(PeriodicHook):
    """Writes the same seeds to ``samples/``. A conditional model gets a row per class.

    At the start it writes ``reals.png``: some training images, as the networks see them.

    Args:
        side: Images along each side of the grid; by default 8, and 4 above 128 pixels.
        first_seconds: Adds one grid this long after a new run's start, if none has come by then.
    """
    priority = 'LOW'

    def __init__(self,
                 interval: int = 1000,
                 side: int | None = None,
                 first_seconds: float | None = None) -> None:
        super().__init__(interval)
        check_count("The sample grid's side", 2 if side is None else side, least=2)
        self.side, self.first_seconds = side, first_seconds

    def before_train(self, runner: GANRunner) -> None:
        self.first_due = time.monotonic() + (self.first_seconds
                                             or math.inf) if not runner.iter else math.inf
        Failsafe(self._draw_reals, 'The grid of real images', runner.logger)(runner)

    @master_only
    def _draw_reals(self, runner: GANRunner) -> None:
        data, path = runner.dataset, Path(runner.work_dir) / REALS
        check_outputs(unnamed=[path])
        count = min(len(data), self._columns(data.size)**2)
        save_grid(data.read(np.linspace(0, len(data) - 1, count, dtype=int)), path)

    def _columns(self, size: Size) -> int:
        return self.side or (8 if area(size) <= 128**2 else 4)

    @master_only
    def after_train_iter(self,
                         runner: GANRunner,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        # After a signal there is time for the checkpoint only.
        is_due = self.is_due(runner) or time.monotonic() > self.first_due
        if not is_due or runner.train_loop.stop_signal:
            return
        self.first_due = math.inf
        spread = Failsafe(self._draw, 'The sample grid', runner.logger)(runner)
        if spread is not None:
            record(runner, 'samples', dict(diversity=spread))

    def _draw(self, runner: GANRunner) -> float:
        """Returns the spread along each row, so that one picture a class counts as collapse."""
        model, size = runner.model, runner.dataset.size
        columns = self._columns(size)
        rows = min(model.num_classes, MAX_CLASS_ROWS) or columns
        generator, parts = model.averaged_generator(), []
        for seeds in torch.arange(rows * columns).split(sampling_batch(size)):
            labels = seeds // columns * model.num_classes // rows if model.num_classes else None
            parts.append(render_seeds(generator, seeds.tolist(), labels).cpu())
        images = torch.cat(parts)

        save_grid(images,
                  Path(runner.work_dir) / SAMPLES / f'iter_{model.iteration:07d}.png', columns)
        runner.visualizer.add_image('samples',
                                    to_rgb(tile(images, columns)).permute(1, 2, 0).numpy(),
                                    model.iteration)
        return float((images.unflatten(0, (rows, columns)) / 255).std(dim=1).mean())


@HOOKS.register_module()
class CurvesHook(PeriodicHook):
    """Redraws ``curves.png``, also after every score."""
    priority = 'LOWEST'

    def __init__(self, interval: int = 1000) -> None:
        super().__init__(interval)

    def after_train_iter(self,
                         runner: GANRunner,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        loop = runner.train_loop
        if self.is_due(runner) and not (loop.stop_signal
                                        or loop.scores_after(runner.model.iteration)):
            self.after_val(runner)

    @master_only
    def after_val(self, runner: GANRunner) -> None:
        if runner.is_training:
            Failsafe(self._draw, 'Drawing the curves', runner.logger)(Path(runner.work_dir))

    def _draw(self, folder: Path) -> None:
        plot_curves({folder.name: read_history(folder)}, folder / CURVES)
