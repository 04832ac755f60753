"""The latent whose picture is nearest to a given image."""
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import UserError, check_count
from ..models.sampling import render, sampling_batch
from ..storage.latents import Latents
from ..storage.trained_generator import TrainedGenerator
from ..utils.images import from_bytes, premultiplied
from ..utils.progress import progress
from .generator import load_image
from .sample import Label, inputs_of, latents_for, render_batches

CANDIDATES = 512  # Random latents to start from the best of; more if there are more classes.
PRIOR = 1e-4  # Keeps the noise near the region that the generator was trained on.


class Projection(NamedTuple):
    """``error`` is the root mean square difference from the target, in grey levels."""
    latents: Latents
    image: Tensor
    error: float


def _distance(images: Tensor, target: Tensor) -> Tensor:
    """Squared error over a pyramid, whose coarse levels guide the shape into place."""
    gap = premultiplied(images) - premultiplied(target)
    levels = [gap.square().mean((1, 2, 3))]
    while min(gap.shape[2:]) > 8:
        gap = F.avg_pool2d(gap, 2)
        levels.append(gap.square().mean((1, 2, 3)))
    return torch.stack(levels).mean(0)


def _closest(errors: Tensor, labels: Tensor | None, count: int) -> Tensor:
    """The best, spread over the classes: each class's first, then each one's second, ..."""
    order = errors.argsort()
    if labels is not None:
        place = F.one_hot(labels[order]).cumsum(0).gather(1, labels[order][:, None])[:, 0]
        order = order[place.argsort(stable=True)]
    return order[:max(1, count)]


def _starts(generator: TrainedGenerator, target: Tensor,
            label: Label | None) -> tuple[Tensor, Tensor | None]:
    """The closest of many random latents."""
    count = max(CANDIDATES, len(generator.classes) if label is None else 0)
    # Seeds from the top of the range, which nobody is likely to be projecting back.
    noise, labels = inputs_of(generator, latents_for(generator, range(2**32 - count, 2**32), label))
    errors = torch.cat(
        [_distance(from_bytes(x), target) for x in render_batches(generator, noise, labels)])
    best = _closest(errors, labels, sampling_batch(generator.size) // 2)
    return noise[best], None if labels is None else labels[best]


@torch.enable_grad()
def _descend(generator: TrainedGenerator, target: Tensor, noise: Tensor, labels: Tensor | None,
             steps: int) -> Tensor:
    device = next(generator.parameters()).device
    noise, target = noise.to(device).clone().requires_grad_(), target.to(device)
    labels = None if labels is None else labels.to(device)
    adam = torch.optim.Adam([noise], lr=0.2, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    for step in progress(range(steps), 'Projecting'):
        adam.zero_grad()
        images = generator(noise, labels)
        # Values past black or white are right where the target is black or white.
        saturated = (target.abs() == 1) & (images * target > 1)
        prior = PRIOR * (1 - step / steps)**2 * noise.square().mean(1)
        (_distance(images.where(~saturated, target), target) + prior).sum().backward(inputs=[noise])
        adam.step()
        schedule.step()
    return noise.detach().cpu()


def project(generator: TrainedGenerator,
            image: Tensor | str | Path,
            label: Label | None = None,
            steps: int = 600) -> Projection:
    """Optimise several starts briefly with Adam, and then the best few at length.

    Args:
        image: A file, which is prepared as the training images were, or
            ``(C, H, W)`` bytes of the generator's shape.
        label: The image's class. Without it, the starts come from the closest classes.
    """
    check_count('The number of steps', steps)
    pixels = image.cpu() if isinstance(image, Tensor) else load_image(generator, image)
    shape = (generator.data.channels, generator.data.height, generator.data.width)
    if pixels.shape != shape or pixels.dtype != torch.uint8:
        raise UserError(f'The image must be uint8 of shape {shape}.')
    target = from_bytes(pixels)
    noise, labels = _starts(generator, target, label)
    for length in steps // 6 + 1, steps:
        noise = _descend(generator, target, noise, labels, length)
        found = render(generator, noise, labels).cpu()
        errors = (found.float() - pixels).square().mean((1, 2, 3)).sqrt()
        best = _closest(errors, labels, len(noise) // 4)
        noise, labels = noise[best], None if labels is None else labels[best]
    names = None if labels is None else [generator.classes[int(labels[0])]]
    return Projection(Latents(noise[:1], names), found[best[0]], float(errors[best[0]]))
