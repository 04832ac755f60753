"""Pictures by seed and class."""
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..errors import UserError, suggest
from ..models.sampling import render_seeds, sampling_batch
from .generator import Generator

Label = int | str


def class_index(generator: Generator, label: Label) -> int:
    """Text is taken as a class's name if one has it, and otherwise as an index."""
    classes = generator.classes
    if not classes:
        raise UserError('This generator is unconditional, so it takes no label.')
    if isinstance(label, str):
        if label in classes:
            return classes.index(label)
        loose = [i for i, name in enumerate(classes) if name.casefold() == label.casefold()]
        if len(loose) == 1:
            return loose[0]
        if not label.isdecimal():
            raise UserError(f'There is no class {label!r}. {suggest(label, classes)}')
    if not 0 <= int(label) < len(classes):
        raise UserError(f'There is no class {label}: they run from 0 to {len(classes) - 1}.')
    return int(label)


def labels_for(generator: Generator, seeds: Sequence[int], label: Label | None) -> Tensor | None:
    """One class for all seeds, or without one, each seed modulo the number of classes."""
    if label is not None:
        return torch.full((len(seeds), ), class_index(generator, label))
    return torch.tensor(seeds) % len(generator.classes) if generator.classes else None


def sample_batches(generator: Generator,
                   seeds: Sequence[int],
                   label: Label | None = None,
                   truncation: float | None = None) -> Iterator[Tensor]:
    if not seeds or min(seeds) < 0 or max(seeds) >= 2**32:
        raise UserError(f'Give one or more seeds, from 0 to {2**32 - 1}.')
    step = sampling_batch(generator.size)
    for start in range(0, len(seeds), step):
        part = seeds[start:start + step]
        yield render_seeds(generator, part, labels_for(generator, part, label), truncation).cpu()


def sample(generator: Generator,
           seeds: Sequence[int],
           label: Label | None = None,
           truncation: float | None = None) -> Tensor:
    """``(len(seeds), C, H, W)`` bytes.

    Args:
        label: A class's name or index. Without it, seed n draws class n modulo their number.
        truncation: Restricts the noise to [-truncation, truncation].
    """
    return torch.cat(list(sample_batches(generator, seeds, label, truncation)))
