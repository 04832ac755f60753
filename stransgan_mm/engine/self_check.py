"""Before training on a GPU: does the plain path compute there what it does on the CPU?"""
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from statistics import median
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..errors import UserError
from ..models import GAN
from ..models.gans.preprocessor import Batch
from ..utils.hardware import without_tf32
from .evidence import DrawsOnTheCPU, Evidence, collect, errors_of, first_fault, largest

IMAGES = 4
# Where rounding flips a ReLU, a gradient changes by far more than the rounding. In bfloat16 a sound
# layer's can be half wrong, so there the median layer is judged, and only gross faults show.
FP32_TOLERANCE, TRAINING_TOLERANCE = 0.05, 0.9


class NoReferenceError(Exception):
    """The model does not run on the CPU."""


def check_plain_path(model: GAN, batch: Batch) -> dict[str, float]:
    """The largest errors: in true 'fp32', and in the precision that the 'plain' path has."""
    count = max(1, min(IMAGES, len(batch.images) // 2))  # In fp32 they take twice the memory.
    batch = tree_map_only(Tensor, lambda x: x[:count], batch)
    try:
        return _compare(model, batch, seed=0)
    except UserError:  # A fault shows again on other inputs, and an unlucky flip does not.
        return _compare(model, batch._replace(images=batch.images.flip(3)), seed=1)


def _compare(model: GAN, batch: Batch, seed: int) -> dict[str, float]:
    count = len(batch.images)
    with _in_groups_of(model, count), DrawsOnTheCPU():
        as_trained = collect(model, batch, seed)
        with _in_fp32(model), without_tf32():
            exact = collect(model, batch, seed)
            try:
                expected = _on_the_cpu(model, batch, seed)
            except RuntimeError as error:
                raise NoReferenceError(error) from error
    in_fp32, in_training = errors_of(exact, expected), errors_of(as_trained, expected)
    if fault := first_fault(in_fp32, lambda *_: FP32_TOLERANCE):
        _stop(model, fault, 'Install another torch, or a newer driver')
    is_gross = {
        part: median(each.values()) > TRAINING_TOLERANCE
        for part, each in in_training.items()
    }
    if fault := first_fault(in_training, lambda part, _: 0 if is_gross[part] else sys.maxsize):
        _stop(model, fault, 'Set model.precision=fp32')
    return dict(fp32=largest(in_fp32), plain=largest(in_training))


def _on_the_cpu(model: GAN, batch: Batch, seed: int) -> Evidence:
    reference = deepcopy(model).cpu()
    for adversary in reference.adversaries.values():
        adversary.convolutions = {}  # Torch's own.
    return collect(reference, tree_map_only(Tensor, Tensor.cpu, batch), seed)


def _stop(model: GAN, fault: str, remedy: str) -> None:
    raise UserError(f'Training on {model.device} would give wrong results: against the CPU, '
                    f'{fault}. {remedy}, and send us the report of `stransgan doctor`. '
                    'train_cfg.self_check=False skips this check.')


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
