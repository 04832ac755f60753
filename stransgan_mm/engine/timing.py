"""The time and the memory that an iteration takes."""
import resource
import sys
import time
from collections.abc import Callable

import torch

from ..models import GAN
from ..utils.hardware import synchronize
from ..utils.ranks import all_reduce_max

GPU_SECONDS = 1.5  # For each timing. SOAP's bases, which are refreshed now and then, need as much.


def seconds_an_iteration(model: GAN, step: Callable[[], object]) -> float:
    """The mean over a run, with the lazy steps. ``step`` trains the model for an iteration."""

    def seconds(iteration: int) -> float:
        start, count = time.perf_counter(), 0
        while not count or (model.device.type == 'cuda' and _is_early(start, count)):
            model.iteration, count = iteration, count + 1
            step()
        synchronize(model.device)
        return (time.perf_counter() - start) / count

    _warm_up, lazy, plain = seconds(0), seconds(0), seconds(1)
    return plain + max(0, lazy - plain) / min(model.lazy_intervals, default=1)


def _is_early(start: float, count: int) -> bool:
    """The ranks must take the same number of steps."""
    return bool(all_reduce_max(int(count < 2 or time.perf_counter() - start < GPU_SECONDS))[0])


def peak_memory(device: torch.device) -> int:
    if device.type == 'cuda':
        return torch.cuda.max_memory_reserved(device)
    unit = 1 if sys.platform == 'darwin' else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
