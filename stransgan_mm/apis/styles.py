"""Latents as points that can be moved: ``(N, stages, width)`` styles.

A generator without styles counts as having one stage, whose style is its noise.
"""
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError, check_choice
from ..storage.latents import Latents
from ..storage.trained_generator import TrainedGenerator
from .sample import Label, class_index, inputs_of

MAX_VALUES = 2**28
PROBES = 4096  # Latents that the mean style and the edit directions are estimated from.
PARTS = ('all', 'coarse', 'fine')
NO_STYLES = ('This generator has no styles: its noise enters at the first layer only, so a picture '
             'has no coarse and fine parts to tell apart.')


def check_rows(generator: TrainedGenerator, count: int) -> None:
    stages, width = generator.style_shape
    if count > (most := MAX_VALUES // (stages * width)):
        raise UserError(f'{count:,} edited pictures are past the limit of {most:,} for this '
                        'generator. Ask for fewer.')


@torch.no_grad()
def styles_of(generator: TrainedGenerator, latents: Latents) -> Tensor:
    inputs, labels = inputs_of(generator, latents)
    if latents.styles is not None:
        return inputs
    check_rows(generator, len(inputs))
    return generator.map_noise(inputs, labels).cpu().float()


def with_styles(generator: TrainedGenerator, latents: Latents, styles: Tensor) -> Latents:
    if generator.has_styles:
        return latents._replace(styles=styles)
    return latents._replace(noise=styles[:, 0])


def join_latents(generator: TrainedGenerator, parts: Sequence[Latents]) -> Latents:
    """One after another. If any has styles, all are given theirs."""
    for part in parts:
        inputs_of(generator, part)
    labels = [name for part in parts for name in part.labels or ()]
    joined = Latents(torch.cat([part.noise for part in parts]), labels or None)
    if all(part.styles is None for part in parts):
        return joined
    check_rows(generator, len(joined.noise))
    return joined._replace(styles=torch.cat([styles_of(generator, part) for part in parts]))


def relabel(generator: TrainedGenerator, latents: Latents, label: Label) -> Latents:
    """The same latents in another class."""
    name = generator.classes[class_index(generator, label)]
    plain = Latents(latents.noise, [name] * len(latents.noise))
    if latents.styles is None:
        return plain
    edited = styles_of(generator, plain._replace(styles=latents.styles))
    return plain._replace(styles=in_class_of(generator, edited, styles_of(generator, plain)))


def in_class_of(generator: TrainedGenerator, styles: Tensor, other: Tensor) -> Tensor:
    """``styles`` with the class embedding that ``other`` has."""
    size = generator.noise_size
    return torch.cat([styles[..., :size], other[..., size:]], dim=-1)


def random_styles(generator: TrainedGenerator, count: int, seed: int = 0) -> Tensor:
    """Styles in the first class, from a stream that no picture's seed has."""
    noise = np.random.RandomState([seed, 1]).randn(count, generator.noise_size)
    return _in_first_class(generator, torch.from_numpy(noise).float())


def probe_styles(generator: TrainedGenerator) -> Tensor:
    """A fixed sample of styles. It has each noise with both signs, so the noise's mean is 0."""
    noise = torch.randn(
        PROBES // 2, generator.noise_size, generator=torch.Generator().manual_seed(0))
    return _in_first_class(generator, torch.cat([noise, -noise]))


def _in_first_class(generator: TrainedGenerator, noise: Tensor) -> Tensor:
    return styles_of(generator, Latents(noise, generator.classes[:1] * len(noise) or None))


def splits(generator: TrainedGenerator) -> list[int]:
    """The resolutions at which the fine part of a picture can begin."""
    return sorted(set(generator.style_sides))[1:] if generator.has_styles else []


def default_split(generator: TrainedGenerator) -> int | None:
    choices = splits(generator)
    return choices[len(choices) // 2] if choices else None


def stages_of(generator: TrainedGenerator, part: str, split: int | None = None) -> Tensor:
    """``(stages, 1)``: true for those of a part. The fine ones begin at ``split``."""
    check_choice('part', part, PARTS)
    if part == 'all':
        return torch.ones(generator.style_shape[0], 1, dtype=torch.bool)
    if not generator.has_styles:
        raise UserError(f'{NO_STYLES} Interpolation blends two whole pictures.')
    split = default_split(generator) if split is None else split
    if split not in splits(generator):
        raise UserError(
            f'The split must be one of the resolutions {splits(generator)}, not {split}.')
    is_fine = torch.tensor([side >= split for side in generator.style_sides])[:, None]
    return is_fine if part == 'fine' else ~is_fine
