"""Before training on a GPU: does the plain path compute there what it does on the CPU?"""
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..errors import UserError
from ..models import GAN
from ..models.gans.preprocessor import Batch
from ..utils.hardware import without_tf32
from .evidence import Difference, DrawsOnTheCPU, collect, differences

IMAGES = 4
# Relative errors. Where rounding flips a ReLU, a gradient changes by far more than the rounding.
FP32_TOLERANCE, TRAINING_TOLERANCE = 0.05, 0.9


class NoReferenceError(Exception):
    """The model does not run on the CPU."""


def check_plain_path(model: GAN, batch: Batch) -> tuple[float, dict[str, float]]:
    """The largest error in true fp32, and each part's in the precision that training has."""
    count = max(1, min(IMAGES, len(batch.images) // 2))  # In fp32 they take twice the memory.
    batch = tree_map_only(Tensor, lambda x: x[:count], batch)
    with _in_groups_of(model, count), DrawsOnTheCPU():
        as_trained = collect(model, batch)
        with _in_fp32(model), without_tf32():
            exact = collect(model, batch)
            try:
                expected = collect(deepcopy(model).cpu(), tree_map_only(Tensor, Tensor.cpu, batch))
            except RuntimeError as error:
                raise NoReferenceError(error) from error
    in_fp32, in_training = differences(exact, expected), differences(as_trained, expected)
    _require(model, in_fp32, FP32_TOLERANCE, 'Install another release of torch, or a newer driver')
    _require(model, in_training, TRAINING_TOLERANCE, 'Set model.precision=fp32')
    return max(in_fp32.values()).error, {part: each.error for part, each in in_training.items()}


def describe(part: str, difference: Difference) -> str:
    return f'in {part}, {difference.name} is off by {difference.error:.0%}'


def _require(model: GAN, found: dict[str, Difference], tolerance: float, remedy: str) -> None:
    for part, difference in found.items():
        if difference.error > tolerance:
            raise UserError(f'Training on {model.device} would give wrong results: against the CPU, '
                            f'{describe(part, difference)}. {remedy}, and send us the report of '
                            '`stransgan doctor`. train_cfg.self_check=False skips this check.')


@contextmanager
def _in_fp32(model: GAN) -> Iterator[None]:
    before, model.precision = model.precision, 'fp32'
    try:
        yield
    finally:
        model.precision = before


@contextmanager
def _in_groups_of(model: GAN, count: int) -> Iterator[None]:
    """So that no statistic reaches for the images of another rank."""
    sizes: dict[Any, int] = {m: m.group_size for m in model.modules() if hasattr(m, 'group_size')}
    try:
        for module in sizes:
            module.group_size = count
        yield
    finally:
        for module, size in sizes.items():
            module.group_size = size
