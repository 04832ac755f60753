"""Pictures from a generator, by seed."""
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import UserError
from ..ops import onednn
from ..ops.substitution import Substitution
from ..utils.hardware import mkl_is_slow, without_tf32
from ..utils.images import to_bytes
from ..utils.seeds import seeded_noise
from ..utils.sizes import Size, area


@contextmanager
def sampling_mode() -> Iterator[None]:
    """True fp32, by the fastest route."""
    with without_tf32(), Substitution(F.linear, onednn.linear) if mkl_is_slow() else nullcontext():
        yield


@torch.no_grad()
def render(generator: nn.Module, noise: Tensor, labels: Tensor | None) -> Tensor:
    """Bytes on the generator's device. It runs in fp32, so that devices agree."""
    device = next(generator.parameters()).device
    with sampling_mode():
        images = generator(noise.to(device), None if labels is None else labels.to(device))
    return finished(images)


def finished(images: Tensor) -> Tensor:
    """A generator's output as bytes."""
    if not images.isfinite().all():
        raise UserError('The generator gives values that are not finite: its training diverged. '
                        'Go back to an earlier checkpoint, with lower learning rates.')
    pixels = to_bytes(images)
    return pixels * (pixels[:, 3:] > 0) if pixels.shape[1] == 4 else pixels  # As in the data.


def render_seeds(generator: Any,
                 seeds: Sequence[int],
                 labels: Tensor | None = None,
                 truncation: float | None = None) -> Tensor:
    return render(generator, seeded_noise(seeds, generator.noise_size, truncation), labels)


def sampling_batch(size: Size) -> int:
    """Images to generate at a time: a modest, constant amount of memory."""
    return max(1, min(64, 2**18 // area(size)))
