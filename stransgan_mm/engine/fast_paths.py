"""Chooses the quickest fast paths among those that agree with the plain path, on this device."""
import gc
import math
import time
from dataclasses import dataclass, field
from logging import Logger
from statistics import median

import torch

from ..errors import UserError
from ..models import GAN
from ..models.gans.accelerate import PATHS, accelerate, allowed_paths, has_triton, triton_overrides
from ..models.gans.preprocessor import Batch
from ..utils.hardware import device_name, synchronize
from ..utils.ranks import all_gather_objects, all_reduce_max, broadcast_object
from .evidence import Errors, Evidence, collect, errors_of, first_fault, kept, largest, rounding_of
from .self_check import NoReferenceError, check_plain_path

# A path may differ from the plain one by this, plus so many times the plain one's own rounding.
TOLERANCE, ROUNDINGS = 0.03, 3
MEMORY_SHARE = 0.6  # Of a GPU's, for kept activations. Scoring and other programs need the rest.
NO_SLOWER = 1.03  # A path that gains nothing yet may do so once a later one has lifted a limit.
COMPILE_FROM_MINUTES = 10  # A shorter run would not win back the wait.


@dataclass
class Choice:
    """Attributes:
        verdicts: Whether each path that was tried is in use. A checkpoint keeps these.
        seconds: For the gradients of one pass, with each path on top of those before it.
        errors: The largest relative ones: the plain path's against the CPU, the rest against it.
        dropped: Why, for each path that failed or disagreed.
    """
    device: str
    verdicts: dict[str, bool] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)

    @property
    def paths(self) -> list[str]:
        return [path for path, is_used in self.verdicts.items() if is_used]

    def lines(self) -> list[str]:
        """For the plan."""
        lines = []
        if 'fp32' in self.errors:
            lines.append(f"agrees with the CPU to {self.errors['fp32']:.1e} in fp32")
        for path in ['plain', *self.verdicts] if self.verdicts else ():
            took = f'{1000 * self.seconds[path]:.3g} ms a pass' if path in self.seconds else ''
            verdict = {True: 'in use', False: 'not in use', None: ''}[self.verdicts.get(path)]
            if facts := ', '.join(filter(None, [verdict, self.dropped.get(path, took)])):
                lines.append(f'{path}: {facts}')
        return lines


class Disagreement(Exception):
    """A path ran, and is of no use."""


class Chooser:
    """Every rank makes one, and all choose alike.

    Args:
        batch: Real images, as many as a pass of training has.
        earlier: The verdicts of the run that is resumed, on the same kind of device.
    """

    def __init__(self,
                 model: GAN,
                 batch: Batch,
                 logger: Logger,
                 earlier: dict[str, bool] | None = None) -> None:
        self.model, self.batch, self.logger = model, batch, logger
        self.earlier = broadcast_object(earlier or {})
        rejected = {path: False for path, is_used in self.earlier.items() if not is_used}
        self.choice = Choice(device_name(model.device), rejected)
        self.rounding: Errors = {}

    def choose(self, passes: float, minutes: float, self_check: bool) -> Choice:
        """For a run that ends after so many ``passes`` or ``minutes``. The model is left so."""
        model, choice = self.model.train(), self.choice
        accelerate(model, [])
        if min(passes, minutes) <= 0:
            return choice
        candidates = broadcast_object(list(filter(self._is_candidate, allowed_paths(model))))
        if self_check and (candidates or is_checked(model)):
            self._check_plain_path()
        if not candidates:
            return choice
        torch._dynamo.reset()  # Or earlier runs in this process would use up its recompile limit.
        expected = collect(model, self.batch)
        self.rounding = rounding_of(model, self.batch, expected)
        best = choice.seconds['plain'] = self._seconds()
        tried: list[str] = []
        for path in candidates:
            is_settled = self._is_forced(path) or path in self.earlier
            is_short = min(minutes, passes * best / 60) < COMPILE_FROM_MINUTES
            if path == 'compile' and is_short and not is_settled:
                continue
            tried, is_used = [*choice.paths, path], False
            if self._works(tried, expected):
                seconds = choice.seconds[path] = self._seconds()
                if is_used := is_settled or seconds < NO_SLOWER * best:
                    best = seconds
            choice.verdicts[path] = is_used
        if tried != choice.paths:
            accelerate(model, choice.paths)
        return choice

    def _check_plain_path(self) -> None:
        self.logger.info(f'Checking a small step on {self.choice.device} against the CPU.')
        try:
            self.choice.errors |= check_plain_path(self.model, self.batch)
        except NoReferenceError as error:
            self.logger.warning(f'The model does not run on the CPU, so it is not checked: {error}')

    def _is_forced(self, path: str) -> bool:
        return self.model.fast_paths.get(PATHS[path] or '') is True

    def _is_candidate(self, path: str) -> bool:
        model = self.model
        if path != 'compile' and model.device.type != 'cuda':
            return False
        if not (self._is_forced(path) or self.earlier.get(path, True)):
            return False
        if path == 'kept_activations':
            return getattr(model.generator, 'could_keep_activations', False)
        if PATHS[path] == 'triton' and has_triton() and not triton_overrides(model, path):
            return False
        # A choice by the clock would differ from one run to the next.
        may_choose = is_checked(model) and not torch.are_deterministic_algorithms_enabled()
        return self._is_forced(path) or may_choose

    def _works(self, paths: list[str], expected: Evidence) -> bool:
        """Whether the last of the paths works on top of the others, on every rank."""
        path, failure = paths[-1], None
        try:
            self.choice.errors[path] = self._error(paths, expected)
        except Exception as error:  # Compilers and kernels fail in many ways.
            failure = str(error) if isinstance(error, Disagreement) else _first_line(error)
        if failure:
            self._recover(path, failure)
        if failure := next(filter(None, all_gather_objects(failure)), None):
            self.choice.dropped[path] = failure
            self.logger.warning(f'The fast path {path} is dropped: {failure}')
        return not failure

    def _error(self, paths: list[str], expected: Evidence) -> float:
        model, path = self.model, paths[-1]
        if path == 'compile':
            self.logger.info('Compiling the networks. That takes a minute or two the first time, '
                             'and model.compile=False leaves it out.')
        accelerate(model, paths)
        errors = errors_of(collect(model, self.batch), expected)
        if fault := first_fault(errors, self._tolerance):
            raise Disagreement(f'against the plain path, {fault}')
        if path == 'kept_activations':
            free, held = torch.cuda.mem_get_info()[0], torch.cuda.memory_reserved()
            if held > MEMORY_SHARE * (free + held):
                raise Disagreement('it would leave too little memory')
        return largest(errors)

    def _tolerance(self, part: str, name: str) -> float:
        """One vector's rounding may have come out small by chance, so its part's counts too."""
        roundings = self.rounding[part]
        return TOLERANCE + ROUNDINGS * max(roundings[name], median(roundings.values()))

    def _recover(self, path: str, failure: str) -> None:
        accelerate(self.model, [])
        gc.collect()
        try:
            synchronize(self.model.device)
            torch.cuda.empty_cache()
        except RuntimeError as error:  # After a bad address, CUDA is lost to the whole process.
            raise UserError(f'The fast path {path} has crashed CUDA: {failure} Set '
                            f'model.{PATHS[path]}=False.') from error

    def _seconds(self) -> float:
        """The slowest rank's. The lazy phases are left out."""
        model, times = self.model, []
        phases = [name for name, phase in model.phases.items() if phase.interval == 1]
        with kept(model.buffers()):
            for _ in range(5 if model.device.type == 'cuda' else 1):
                synchronize(model.device)
                start = time.perf_counter()
                for phase in phases:
                    model.gradients(phase, self.batch)
                synchronize(model.device)
                times.append(time.perf_counter() - start)
        return all_reduce_max(math.ceil(1e6 * min(times)))[0] / 1e6


def is_checked(model: GAN) -> bool:
    """Whether the model is on a device that checks itself and looks for fast paths unasked."""
    return model.device.type == 'cuda'


def _first_line(error: Exception) -> str:
    return f'{type(error).__name__}: {error}'.strip().splitlines()[0][:200]
