"""The latent whose picture is nearest to a given image."""
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import check_choice, check_count
from ..models import perceptual
from ..models.sampling import render, sampling_batch
from ..storage.latents import Latents
from ..storage.trained_generator import TrainedGenerator
from ..utils.images import from_bytes, premultiplied
from ..utils.progress import progress
from ..utils.timm_hub import UnreachableError
from .generator import ImageSource, load_image
from .sample import Label, inputs_of, latents_for, render_batches
from .styles import probe_styles, styles_of

CANDIDATES = 512  # Random latents to start from the best of; more if there are more classes.
STARTS = 8  # So many of them are tried; more if the class is to be found.
NOISE_RATE, STYLE_RATE = 0.2, 0.35  # In standard deviations.
# These keep the result near to what the generator was trained on. They multiply the loss, so that
# a picture that the generator can draw is still reached exactly.
NOISE_PRIOR, STYLE_PRIOR = 0.003, 0.015
PERCEPTUAL_WEIGHT = 0.3
REPORT_INTERVAL = 20

T = TypeVar('T')
Loss = Callable[[Tensor], Tensor]


class Projection(NamedTuple):
    """``error`` is the root mean square difference from the target, in grey levels."""
    latents: Latents
    image: Tensor
    error: float


def _pixel_distance(images: Tensor, target: Tensor) -> Tensor:
    """Squared error over a pyramid, whose coarse levels guide the shape into place."""
    gap = premultiplied(images) - premultiplied(target)
    levels = [gap.square().mean((1, 2, 3))]
    while min(gap.shape[2:]) > 8:
        gap = F.avg_pool2d(gap, 2)
        levels.append(gap.square().mean((1, 2, 3)))
    return torch.stack(levels).mean(0)


def _loss_for(target: Tensor, features: str | None, weights: str | None) -> Loss:
    network = None
    try:
        if features:
            _, height, width = target.shape
            network = perceptual.PerceptualDistance(height, width, features, weights)
            wanted = network.to(target.device).features(target[None])
    except UnreachableError as error:
        warnings.warn(f'{error} Projecting by pixels alone.', stacklevel=2)

    def loss(images: Tensor) -> Tensor:
        # Values past black or white are right where the target is black or white.
        saturated = (target.abs() == 1) & (images * target > 1)
        images = images.float().where(~saturated, target)
        distance = _pixel_distance(images, target)
        if network is None:
            return distance
        return distance + PERCEPTUAL_WEIGHT * network(images, wanted)

    return loss


def _descend(loss_at: Loss, point: Tensor, steps: int, rate: float) -> Iterator[Tensor]:
    """Adam from ``point``, which yields where it is after each step."""
    point = point.clone().requires_grad_()
    adam = torch.optim.Adam([point], lr=rate, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    for _ in progress(range(steps), 'Projecting'):
        adam.zero_grad()
        with torch.enable_grad():
            loss_at(point).sum().backward(inputs=[point])
        adam.step()
        schedule.step()
        yield point.detach()


def _closest(errors: Tensor, labels: Tensor | None, count: int) -> list[int]:
    """The best, spread over the classes: each class's first, then each one's second, ..."""
    order = errors.argsort()
    if labels is not None:
        place = F.one_hot(labels[order]).cumsum(0).gather(1, labels[order][:, None])[:, 0]
        order = order[place.argsort(stable=True)]
    return order[:max(1, count)].tolist()


def _candidates(generator: TrainedGenerator, target: Tensor, label: Label | None) -> Latents:
    """The closest of many random latents."""
    classes = len(generator.classes) if label is None else 0
    count = max(CANDIDATES, classes)
    # Seeds from the top of the range, which nobody is likely to be projecting back.
    latents = latents_for(generator, range(2**32 - count, 2**32), label)
    noise, labels = inputs_of(generator, latents)
    batches = render_batches(generator, noise, labels)
    errors = torch.cat([_pixel_distance(from_bytes(images), target) for images in batches])
    starts = min(max(STARTS, 3 * classes), sampling_batch(generator.size) // 2)
    return latents.rows(_closest(errors, labels, starts))


def _fit_noise(generator: TrainedGenerator, start: Latents, loss: Loss,
               steps: int) -> Iterator[Latents]:
    noise, labels = inputs_of(generator, start)

    def loss_at(point: Tensor) -> Tensor:
        return loss(generator(point, labels)) * (1 + NOISE_PRIOR * point.square().mean(1))

    for point in _descend(loss_at, noise.to(generator.device), steps, NOISE_RATE):
        yield start._replace(noise=point.cpu().clone())


def _fit_styles(generator: TrainedGenerator, start: Latents, loss: Loss,
                steps: int) -> Iterator[Latents]:
    """Each stage's style moves on its own. The class's embedding has no spread, and stays."""
    first = styles_of(generator, start).to(generator.device)
    spread = probe_styles(generator).std(0).to(generator.device)

    def loss_at(shift: Tensor) -> Tensor:
        prior = 1 + STYLE_PRIOR * shift.square().mean((1, 2))
        return loss(generator(first + spread * shift)) * prior

    for shift in _descend(loss_at, torch.zeros_like(first), steps, STYLE_RATE):
        yield start._replace(styles=(first + spread * shift).cpu())


def _try_out(generator: TrainedGenerator, starts: Latents, target: Tensor, steps: int) -> Latents:
    """Fit the starts briefly, and then the better quarter again. Pixels are enough to rank them."""
    loss = _loss_for(target, None, None)
    fitted = _last(_fit_noise(generator, starts, loss, steps // 6 + 1))
    noise, labels = inputs_of(generator, fitted)
    errors = loss(from_bytes(render(generator, noise, labels))).cpu()
    better = fitted.rows(_closest(errors, labels, len(noise) // 4))
    is_class_open = len(set(better.labels or ())) > 1
    return _last(_fit_noise(generator, better, loss, steps if is_class_open else steps // 4 + 1))


def _last(items: Iterator[T]) -> T:
    return deque(items, maxlen=1).pop()


def _best(generator: TrainedGenerator, latents: Latents, pixels: Tensor) -> Projection:
    images = render(generator, *inputs_of(generator, latents)).cpu()
    errors = (images.float() - pixels).square().mean((1, 2, 3)).sqrt()
    best = int(errors.argmin())
    return Projection(latents.rows([best]), images[best], float(errors[best]))


def projection_steps(generator: TrainedGenerator,
                     image: ImageSource,
                     label: Label | None = None,
                     steps: int = 600,
                     space: str = 'style',
                     features: str | None = perceptual.NETWORK,
                     weights: str | None = None) -> Iterator[tuple[int, Projection]]:
    """:func:`project` as it goes: now and then, the steps that are done and their result."""
    check_count('The number of steps', steps)
    check_choice('space', space, ('style', 'noise'))
    pixels = load_image(generator, image)
    target = from_bytes(pixels).to(generator.device)
    starts = _candidates(generator, target.cpu(), label)
    loss = _loss_for(target, features, weights)
    found = _best(generator, _try_out(generator, starts, target, steps), pixels)
    yield 0, found
    fit = _fit_styles if space == 'style' and generator.has_styles else _fit_noise
    for done, latents in enumerate(fit(generator, found.latents, loss, steps), 1):
        if done % REPORT_INTERVAL == 0 and done < steps:
            yield done, _best(generator, latents, pixels)
    # A picture of the generator's own may have been found at the start already.
    ends = found, _best(generator, latents, pixels)
    yield steps, min(ends, key=lambda end: float(loss(from_bytes(end.image[None]).to(target))))


def project(generator: TrainedGenerator,
            image: ImageSource,
            label: Label | None = None,
            steps: int = 600,
            space: str = 'style',
            features: str | None = perceptual.NETWORK,
            weights: str | None = None) -> Projection:
    """Optimise the noise of several starts briefly, and then the best one at length.

    Args:
        image: A path, a file object or a PIL image, which is prepared as the training images
            were; or ``(C, H, W)`` bytes of the generator's shape.
        label: The image's class. Without it, the starts come from the closest classes.
        space: 'style' fits a style for each stage, if the generator has styles. 'noise' comes
            less close, but gives plain noise.
        features: The timm model of the perceptual loss, or None for pixels alone.
        weights: A local file of that model's weights.
    """
    reports = projection_steps(generator, image, label, steps, space, features, weights)
    return _last(reports)[1]
