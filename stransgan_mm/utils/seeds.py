"""Random streams that are functions of a seed, so that no state needs saving."""
import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError


def reseed(*key: int) -> None:
    """Restart Python's, NumPy's and torch's global streams from a tuple of integers."""
    seed = int(np.random.SeedSequence(key).generate_state(1, np.uint64)[0])
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


def seeded_noise(seeds: Sequence[int], size: int, truncation: float | None = None) -> Tensor:
    """One normal vector per seed, the same on every device and in every batch.

    ``truncation`` restricts the normal to [-truncation, truncation]. Each value keeps
    its quantile, so a seed's picture changes smoothly with the threshold.
    """
    stream = np.random.RandomState(0)  # NumPy promises never to change this stream.
    noise = torch.empty(len(seeds), size, dtype=torch.float64)
    for row, seed in zip(noise.numpy(), seeds, strict=True):
        stream.seed(seed)
        row[:] = stream.randn(size)
    if truncation is not None:
        if not truncation > 0:
            raise UserError(f'The truncation must be above 0, not {truncation}.')
        tail = torch.special.ndtr(noise.new_tensor(-truncation))
        noise = torch.special.ndtri(tail + torch.special.ndtr(noise) * (1 - 2 * tail))
    return noise.float()
