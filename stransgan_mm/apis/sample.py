"""Pictures by seed and class."""
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..errors import UserError, suggest
from ..models.sampling import render, sampling_batch
from ..storage.latents import Latents
from ..storage.trained_generator import TrainedGenerator
from ..utils.images import check_grid_pixels
from ..utils.seeds import seeded_noise
from ..utils.sizes import area

Label = int | str
MAX_GRID_IMAGES = 100_000


def check_grid(count: int, generator: TrainedGenerator, scale: int = 1) -> None:
    if count > MAX_GRID_IMAGES:
        raise UserError(f'A grid of {count:,} images is past the limit of {MAX_GRID_IMAGES:,}. '
                        'Ask for fewer.')
    check_grid_pixels(count * area(generator.size), scale)


def class_index(generator: TrainedGenerator, label: Label) -> int:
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


def latents_for(generator: TrainedGenerator,
                seeds: Sequence[int],
                label: Label | Sequence[Label] | None = None,
                truncation: float | None = None) -> Latents:
    """The generator's inputs for some seeds.

    Args:
        label: A class's name or index, or one for each seed. Without it, seed n draws
            class n modulo their number.
        truncation: Restricts the noise to [-truncation, truncation].
    """
    if not len(seeds) or min(seeds) < 0 or max(seeds) >= 2**32:
        raise UserError(f'Give one or more seeds, from 0 to {2**32 - 1}.')
    noise, classes = seeded_noise(seeds, generator.noise_size, truncation), generator.classes
    if label is None:
        return Latents(noise, [classes[seed % len(classes)] for seed in seeds] if classes else None)
    labels = [label] * len(seeds) if isinstance(label, int | str) else label
    if len(labels) != len(seeds):
        raise UserError(f'There are {len(labels)} labels for {len(seeds)} seeds.')
    indices = [class_index(generator, each) for each in labels]
    return Latents(noise, [classes[index] for index in indices])


def inputs_of(generator: TrainedGenerator, latents: Latents) -> tuple[Tensor, Tensor | None]:
    """Styles or else noise, and class indices, checked against the generator."""
    if latents.noise.shape[1] != generator.noise_size:
        raise UserError(
            f'These latents have {latents.noise.shape[1]} values each, and the generator '
            f'takes {generator.noise_size}.')
    inputs = latents.noise if latents.styles is None else latents.styles
    takes_styles = generator.has_styles and inputs.shape[1:] == generator.style_shape
    if latents.styles is not None and not takes_styles:
        raise UserError('These latents hold the styles of another kind of generator.')
    if latents.labels is None:
        if generator.classes:
            raise UserError(
                'These latents have no classes, and the generator needs them: pass --label.')
        return inputs, None
    return inputs, torch.tensor([class_index(generator, name) for name in latents.labels])


def render_batches(generator: TrainedGenerator, inputs: Tensor,
                   labels: Tensor | None) -> Iterator[Tensor]:
    step = sampling_batch(generator.size)
    for start in range(0, len(inputs), step):
        part = slice(start, start + step)
        yield render(generator, inputs[part], None if labels is None else labels[part]).cpu()


def sample_latents(generator: TrainedGenerator, latents: Latents) -> Tensor:
    """``(N, C, H, W)`` bytes."""
    return torch.cat(list(render_batches(generator, *inputs_of(generator, latents))))


def sample(generator: TrainedGenerator,
           seeds: Sequence[int],
           label: Label | Sequence[Label] | None = None,
           truncation: float | None = None) -> Tensor:
    """``(len(seeds), C, H, W)`` bytes. The arguments are those of :func:`latents_for`."""
    return sample_latents(generator, latents_for(generator, seeds, label, truncation))
