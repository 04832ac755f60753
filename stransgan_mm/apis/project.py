"""The latent whose picture is nearest to a given image."""
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..datasets.crops import CROPS, FILTERS
from ..datasets.decoding import decode
from ..errors import UserError, check_count
from ..models.sampling import Generator, render, sampling_batch
from ..storage.latents import Latents
from ..utils.images import from_bytes
from ..utils.progress import progress
from .sample import Label, inputs_of, latents_for, render_batches

CANDIDATES = 512  # Random latents to start from the best of; more if there are more classes.
PRIOR = 1e-4  # Keeps the noise near the region that the generator was trained on.


class Projection(NamedTuple):
    """``error`` is the root mean square difference from the target, in grey levels."""
    latents: Latents
    image: Tensor
    error: float


def read_target(generator: Generator, path: str | Path) -> Tensor:
    """An image file as bytes of the generator's shape, cropped about its centre."""
    with open(path, 'rb') as file:
        try:
            image = decode(file, Path(path).name)
        except Exception as error:  # Decoders raise all kinds of things on damaged files.
            raise UserError(f'{path} cannot be read: {error}.') from error
    if image is None:
        raise UserError(f'{path} is not an image.')
    image = CROPS['center'](image, generator.size, FILTERS['lanczos'])
    pixels = np.array(image.convert('L') if generator.out_channels == 1 else image)
    return torch.from_numpy(np.atleast_3d(pixels)).permute(2, 0, 1)


def _distance(images: Tensor, target: Tensor) -> Tensor:
    """Squared error over a pyramid, whose coarse levels guide the shape into place."""
    gap = images - target
    levels = [gap.square().mean((1, 2, 3))]
    while gap.shape[-1] > 8:
        gap = F.avg_pool2d(gap, 2)
        levels.append(gap.square().mean((1, 2, 3)))
    return torch.stack(levels).mean(0)


def project(generator: Generator,
            image: Tensor | str | Path,
            label: Label | None = None,
            steps: int = 300) -> Projection:
    """Optimise several starts with Adam, and keep the best.

    Args:
        image: A file, or ``(C, H, W)`` bytes of the generator's shape.
        label: The image's class. Without it, the starts come from the closest classes.
    """
    check_count('The number of steps', steps)
    pixels = image if isinstance(image, Tensor) else read_target(generator, image)
    shape = (generator.out_channels, generator.size, generator.size)
    if pixels.shape != shape or pixels.dtype != torch.uint8:
        raise UserError(f'The image must be uint8 of shape {shape}.')
    device = next(generator.parameters()).device
    target = from_bytes(pixels.cpu())

    count = max(CANDIDATES, len(generator.classes) if label is None else 0)
    # Seeds from the top of the range, which nobody is likely to be projecting back.
    noise, labels = inputs_of(generator, latents_for(generator, range(2**32 - count, 2**32), label))
    distances = torch.cat(
        [_distance(from_bytes(x), target) for x in render_batches(generator, noise, labels)])
    order = distances.argsort()
    if labels is not None:  # Each class's best first, then each class's second best, and so on.
        place = F.one_hot(labels[order]).cumsum(0).gather(1, labels[order][:, None])[:, 0]
        order = order[place.argsort(stable=True)]
    starts = order[:max(1, sampling_batch(generator.size) // 4)]
    noise, target = noise[starts].to(device).requires_grad_(), target.to(device)
    labels = None if labels is None else labels[starts].to(device)

    adam = torch.optim.Adam([noise], lr=0.2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    with torch.enable_grad():
        for _ in progress(range(steps), 'Projecting'):
            adam.zero_grad()
            images = generator(noise, labels)
            # Values past black or white are right where the target is black or white.
            saturated = (target.abs() == 1) & (images * target > 1)
            loss = _distance(images.where(~saturated, target),
                             target) + PRIOR * noise.square().mean(1)
            loss.sum().backward(inputs=[noise])
            adam.step()
            schedule.step()

    found = render(generator, noise, labels).cpu()
    errors = (found.float() - pixels.cpu()).square().mean((1, 2, 3)).sqrt()
    best = int(errors.argmin())
    names = None if labels is None else [generator.classes[int(labels[best])]]
    return Projection(
        Latents(noise[best, None].detach().cpu(), names), found[best], float(errors[best]))
