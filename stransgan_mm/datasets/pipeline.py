"""A ``pipeline`` runs once for each image, into the cache, so none of its steps may be random."""
import copy
import pickle
import random
from collections.abc import Callable, Iterable

import numpy as np
import torch

from ..errors import UserError


def _random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))


def refuse_random_steps(steps: Iterable[Callable], sample: dict) -> None:
    """A step is random if it draws a random number, or gives two results, on a sample."""
    for step in steps:
        before = _random_state()
        try:
            first, second = (dict(step(copy.deepcopy(sample))) for _ in range(2))
        except Exception:  # The sample does not suit this step. A real image's error is reported.
            return
        pixels = [[value.tobytes()
                   for value in result.values()
                   if isinstance(value, np.ndarray)]
                  for result in (first, second)]
        if _random_state() != before or pixels[0] != pixels[1]:
            raise UserError(f'The pipeline runs once for each image, so the random step '
                            f'{type(step).__name__} would be frozen. Remove it: '
                            'model.data_preprocessor.mirror=True gives flips, and model.augment '
                            'other augmentations.')
        sample = first
