"""The self-check of training, run on several recipes with no data, as one report."""
import gc
import logging
import platform
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

import torch
from mmengine.config import Config

from ..engine.collective_check import check_collectives
from ..engine.timing import peak_memory, seconds_an_iteration
from ..engine.trial import Trial
from ..errors import UserError
from ..planning import Launch, resolve
from ..utils.cuda import check_driver, driver_version
from ..utils.hardware import best_device
from ..version import __version__

FORMAT = 'stransgan_mm doctor 1'
LIBRARIES = ('torch', 'triton', 'torchvision', 'mmengine', 'mmcv', 'mmcv-lite', 'timm', 'numpy')


def is_report(path: Path) -> bool:
    return path.read_bytes().partition(b',')[0].strip(b'{ \n') == f'"format": "{FORMAT}"'.encode()


def describe_machine() -> dict:
    installed = {each.name: each.version for each in distributions()}
    driver = driver_version()
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return dict(
        stransgan_mm=__version__,
        python=platform.python_version(),
        system=platform.platform(),
        libraries={name: installed[name]
                   for name in LIBRARIES
                   if name in installed},
        cuda_of_torch=torch.version.cuda,
        cuda_of_driver=driver and '.'.join(map(str, driver)),
        gpus=[
            f'{card.name}, sm_{card.major}{card.minor}, {card.total_memory / 2**30:.0f} GiB'
            for card in (cards if torch.cuda.is_available() else ())
        ])


class Report:
    """It names no user, host or folder, except where a library's error does."""

    def __init__(self) -> None:
        self.machine = describe_machine()
        self.checks: dict[str, dict] = {}

    @property
    def failures(self) -> list[str]:
        return [name for name, found in self.checks.items() if 'failure' in found]

    def as_dict(self) -> dict:
        return dict(format=FORMAT, machine=self.machine, checks=self.checks)

    def examine(self, configs: dict[str, Config]) -> Iterator[str]:
        """Run the checks, and give an account of each as it ends."""
        gpus = self.machine['gpus']
        yield f'torch {torch.__version__}; {"; ".join(gpus) or "no GPU is in use"}'
        yield self._check('the driver', _check_device)
        if self.failures:
            return
        if len(gpus) > 1:
            yield self._check('NCCL', partial(_check_nccl, len(gpus)))
        for name, cfg in configs.items():
            yield self._check(name, partial(_check_recipe, cfg))

    def _check(self, name: str, check: Callable[[], tuple[dict, list[str]]]) -> str:
        try:
            self.checks[name], lines = check()
        except Exception as error:  # The report is for whatever goes wrong.
            text = str(error) if isinstance(error,
                                            UserError) else f'{type(error).__name__}: {error}'
            self.checks[name], lines = dict(failure=text), [f'FAILED. {text}']
        return f'{name}: ' + '\n  '.join(lines)


def _check_device() -> tuple[dict, list[str]]:
    check_driver()
    return {}, ['fits torch' if best_device().type == 'cuda' else 'there is none to check']


def _check_nccl(ranks: int) -> tuple[dict, list[str]]:
    speed = check_collectives(ranks, 'nccl') / 1e9
    return dict(ranks=ranks, gb_a_second=speed), [f'{ranks} GPUs average at {speed:.3g} GB/s']


def _check_recipe(cfg: Config) -> tuple[dict, list[str]]:
    device = best_device()
    gc.collect()
    if device.type == 'cuda':
        torch.cuda.empty_cache()
    torch.backends.cudnn.benchmark = (cfg.get('env_cfg') or {}).get('cudnn_benchmark', False)
    trial = Trial(resolve(cfg, Launch('describe')), device)
    choice = trial.choose_fast_paths(logging.getLogger(__name__))
    if device.type == 'cuda':
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    seconds = 1000 * seconds_an_iteration(trial.model, trial.step) / trial.batch_size
    peak = peak_memory(device) / 2**30
    found = dict(images=trial.batch_size, seconds_per_kimg=seconds, peak_gib=peak, **asdict(choice))
    summary = (f'{seconds:.3g} s for 1,000 images, {trial.batch_size} at a time, and a peak of '
               f'{peak:.1f} GiB')
    return found, [summary, *choice.lines()]
