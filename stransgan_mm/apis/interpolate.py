"""Walks between latents, as a strip or a video."""
from collections.abc import Iterator
from itertools import chain, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import UserError, check_count
from ..storage.latents import Latents
from ..storage.outputs import check_outputs
from ..storage.trained_generator import TrainedGenerator
from ..utils.files import File, output_path
from ..utils.video import write_video
from .sample import check_grid, inputs_of, render_batches
from .styles import check_rows

MAX_FRAMES = 100_000  # Over an hour of video.


def slerp(a: Tensor, b: Tensor, t: Tensor) -> Tensor:
    """Along the great circle, since a straight line dips to norms that noise never has."""
    angle = F.cosine_similarity(a, b, dim=0).clamp(-1, 1).acos()
    if angle.sin() < 1e-3:
        return torch.lerp(a, b, t)
    return (((1 - t) * angle).sin() * a + (t * angle).sin() * b) / angle.sin()


def _walk(generator: TrainedGenerator, keys: Latents, steps: int, loop: bool) -> Iterator[Tensor]:
    check_count('The number of steps', steps)
    inputs, labels = inputs_of(generator, keys)
    if len(inputs) < 2:
        raise UserError('Interpolation needs two or more seeds, latents or labels.')
    legs = list(pairwise([*range(len(inputs)), *([0] if loop else [])]))
    if len(legs) * steps > MAX_FRAMES:
        raise UserError(f'{len(legs) * steps:,} frames are past the limit of {MAX_FRAMES:,}.')
    t = torch.arange(steps)[:, None] / steps
    end = slice(0, 0) if loop else slice(-1, None)
    if keys.styles is None:
        path = torch.cat([*(slerp(inputs[i], inputs[j], t) for i, j in legs), inputs[end]])
    else:  # Styles do not lie on a sphere, and move in straight lines.
        check_rows(generator, len(legs) * steps)
        lines = (torch.lerp(inputs[i], inputs[j], t[..., None]) for i, j in legs)
        path = torch.cat([*lines, inputs[end]])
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
               out: File,
               steps: int = 30,
               loop: bool = False,
               fps: int = 25,
               scale: int | None = None,
               smooth: bool = False,
               format: str = 'mp4') -> None:
    """The same walk as an .mp4 or a .gif.

    Args:
        scale: Enlarges the frames; by default, to 256 pixels or more. ``smooth`` hides the pixels.
        format: 'mp4' or 'gif', for a file object. A path's suffix decides its own.
    """
    with output_path(out, f'.{format}') as path:
        check_outputs([path], inputs=generator.inputs)
        frames = chain.from_iterable(_walk(generator, keys, steps, loop))
        write_video(frames, path, fps, scale, smooth)
