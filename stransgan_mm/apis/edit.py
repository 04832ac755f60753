"""New latents from old: truncation, variations and style mixing."""
import math

import torch
from torch import Tensor

from ..errors import UserError, check_count, check_range
from ..storage.latents import Latents
from ..storage.trained_generator import TrainedGenerator
from .styles import (
    check_rows,
    in_class_of,
    probe_styles,
    random_styles,
    stages_of,
    styles_of,
    with_styles,
)

MAX_PSI = 10


def mean_style(generator: TrainedGenerator) -> Tensor:
    """``(stages, width)``. It is the same for every class, apart from the class's embedding."""
    return probe_styles(generator).mean(0)


def truncate(generator: TrainedGenerator, latents: Latents, psi: float) -> Latents:
    """StyleGAN's truncation: 1 changes nothing, and 0 gives the mean picture of the class."""
    check_range('psi', psi, -MAX_PSI, MAX_PSI)
    styles = styles_of(generator, latents)
    truncated = torch.lerp(mean_style(generator), styles, psi)
    return with_styles(generator, latents, in_class_of(generator, truncated, styles))


def vary(generator: TrainedGenerator,
         latents: Latents,
         strength: float = 0.3,
         count: int = 8,
         seed: int = 0) -> Latents:
    """``count`` variations of each row in turn, in its class.

    Args:
        strength: 0 gives the picture itself, and 1 gives unrelated ones.
        seed: Chooses the variations.
    """
    check_range('The strength', strength, 0, 1)
    check_count('The number of variations', count)
    check_range('The seed', seed, 0, 2**32 - 1)
    check_rows(generator, count * len(latents.noise))
    repeated = latents.rows([row for row in range(len(latents.noise)) for _ in range(count)])
    styles, mean = styles_of(generator, latents).repeat_interleave(count, 0), mean_style(generator)
    others = random_styles(generator, count, seed).repeat(len(latents.noise), 1, 1)
    # A turn about the mean keeps the spread of the styles. A straight line would also truncate.
    angle = strength * math.pi / 2
    varied = torch.lerp(mean, styles, math.cos(angle)) + math.sin(angle) * (others - mean)
    return with_styles(generator, repeated, in_class_of(generator, varied, styles))


def mix(generator: TrainedGenerator,
        coarse: Latents,
        fine: Latents,
        split: int | None = None) -> Latents:
    """Each row of ``coarse`` with each row of ``fine`` in turn. They may be of different classes.

    Args:
        split: The first resolution whose style comes from ``fine``; by default, the middle one.
    """
    is_fine = stages_of(generator, 'fine', split)
    check_rows(generator, len(coarse.noise) * len(fine.noise))
    table = torch.where(is_fine, styles_of(generator, fine), styles_of(generator, coarse)[:, None])
    rows = [row for row in range(len(coarse.noise)) for _ in range(len(fine.noise))]
    return with_styles(generator, coarse.rows(rows), table.flatten(0, 1))


def move(generator: TrainedGenerator, latents: Latents, direction: Tensor,
         amount: float) -> Latents:
    """Along an edit direction. For one that was found, ``amount`` is in standard deviations."""
    check_range('The amount', amount, -100, 100)
    if direction.shape != generator.style_shape:
        raise UserError(f'This direction is for another generator: it has the shape '
                        f'{tuple(direction.shape)}, not {generator.style_shape}.')
    return with_styles(generator, latents, styles_of(generator, latents) + amount * direction.cpu())
