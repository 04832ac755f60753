"""Walks between latents, as a strip or a video."""
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import UserError, check_count
from ..storage.latents import Latents
from ..storage.outputs import check_outputs
from ..storage.trained_generator import TrainedGenerator
from ..utils.video import write_video
from .sample import check_grid, inputs_of, render_batches

MAX_FRAMES = 100_000  # Over an hour of video.


def slerp(a: Tensor, b: Tensor, t: Tensor) -> Tensor:
    """Along the great circle, since a straight line dips to norms that noise never has."""
    angle = F.cosine_similarity(a, b, dim=0).clamp(-1, 1).acos()
    if angle.sin() < 1e-3:
        return torch.lerp(a, b, t)
    return (((1 - t) * angle).sin() * a + (t * angle).sin() * b) / angle.sin()


def _walk(generator: TrainedGenerator, keys: Latents, steps: int, loop: bool) -> Iterator[Tensor]:
    check_count('The number of steps', steps)
    noise, labels = inputs_of(generator, keys)
    if len(noise) < 2:
        raise UserError('Interpolation needs two or more seeds, latents or labels.')
    legs = list(pairwise([*range(len(noise)), *([0] if loop else [])]))
    if len(legs) * steps > MAX_FRAMES:
        raise UserError(f'{len(legs) * steps:,} frames are past the limit of {MAX_FRAMES:,}.')
    t = torch.arange(steps)[:, None] / steps
    end = slice(0, 0) if loop else slice(-1, None)
    path = torch.cat([*(slerp(noise[i], noise[j], t) for i, j in legs), noise[end]])
    if labels is not None:
        classes = F.one_hot(labels, len(generator.classes)).float()
        labels = torch.cat(
            [*(torch.lerp(classes[i], classes[j], t) for i, j in legs), classes[end]])
    return render_batches(generator, path, labels)


def interpolate(generator: TrainedGenerator,
                keys: Latents,
                steps: int = 8,
                loop: bool = False) -> Tensor:
    """Bytes for ``steps`` frames from each key towards the next, and for the last key.

    With ``loop``, the walk goes on to just before the first key.
    """
    frames = _walk(generator, keys, steps, loop)
    check_grid((len(keys.noise) - (not loop)) * steps, generator)
    return torch.cat(list(frames))


def save_video(generator: TrainedGenerator,
               keys: Latents,
               out: str | Path,
               steps: int = 30,
               loop: bool = False,
               fps: int = 25) -> None:
    """The same walk as an .mp4 or a .gif."""
    check_outputs([out], inputs=generator.inputs)
    write_video(chain.from_iterable(_walk(generator, keys, steps, loop)), Path(out), fps)
