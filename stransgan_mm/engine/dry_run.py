"""Times a few iterations, and keeps nothing."""
import resource
import sys
import time

import torch
from torch import nn

from ..registry import LOOPS
from .batches import running
from .forecast import forecast
from .process import naming_the_batch
from .train_loop import GANTrainLoop


@LOOPS.register_module()
class DryRunLoop(GANTrainLoop):

    def run(self) -> nn.Module:
        model = self.runner.model.train()
        seconds = []
        with running(self.dataloader) as batches, naming_the_batch('train_dataloader.batch_size'):
            for iteration in 0, 0, 1:  # A warm-up, one with the lazy steps, and one without.
                model.iteration = iteration
                start = time.perf_counter()
                data = [next(batches) for _ in range(self.layout.passes)]
                model.train_step(data, self.runner.optim_wrapper)
                if model.device.type == 'cuda':
                    torch.cuda.synchronize()
                seconds.append(time.perf_counter() - start)
        _, lazy, plain = seconds
        mean = plain + max(0, lazy - plain) / min(model.lazy_intervals, default=1)
        expected, warning = forecast(self, self.iter, mean)
        self.runner.logger.info(
            f'Dry run: {mean:.3g} s an iteration ({self.layout.total / mean:.3g} images/s), '
            f'{expected}. Peak memory '
            f'{_peak_memory(model.device) / 2**30:.2f} GiB a device. Nothing was saved.')
        if warning:
            self.runner.logger.warning(warning)
        return model


def _peak_memory(device: torch.device) -> int:
    if device.type == 'cuda':
        return torch.cuda.max_memory_reserved(device)
    unit = 1 if sys.platform == 'darwin' else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
