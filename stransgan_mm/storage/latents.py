"""The latent file that all tools share: a NumPy .npz of noise, class names and styles."""
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError
from ..utils.files import File, name_of
from .arrays import read_arrays, write_arrays

FORMAT_VERSION = 2  # A file without styles is still written as version 1.


class Latents(NamedTuple):
    """What a generator draws N pictures from.

    Attributes:
        noise: ``(N, noise_size)``.
        labels: Each row's class name, if the model has classes.
        styles: ``(N, stages, width)``, for edited or projected pictures. They alone then decide
            the pictures, and ``noise`` only says where the edit began.
    """
    noise: Tensor
    labels: list[str] | None = None
    styles: Tensor | None = None

    def rows(self, indices: list[int]) -> 'Latents':
        labels = self.labels and [self.labels[i] for i in indices]
        styles = None if self.styles is None else self.styles[indices]
        return Latents(self.noise[indices], labels, styles)


def save_latents(latents: Latents, path: File) -> None:
    tensors = dict(noise=latents.noise, styles=latents.styles)
    arrays = {
        name: x.detach().cpu().float().numpy()
        for name, x in tensors.items()
        if x is not None
    }
    labels = np.array(latents.labels or [], dtype=str)
    write_arrays(path, FORMAT_VERSION if 'styles' in arrays else 1, labels=labels, **arrays)


def load_latents(path: File) -> Latents:
    kind = 'a latent file: it needs format_version, noise and labels'
    with read_arrays(path, FORMAT_VERSION, 'noise', kind) as arrays:
        noise = torch.from_numpy(arrays['noise'].astype(np.float32))
        labels = [str(label) for label in arrays['labels']]
        styles = None
        if 'styles' in arrays:
            styles = torch.from_numpy(arrays['styles'].astype(np.float32))
    has_rows = noise.ndim == 2 and len(noise) and len(labels) in (0, len(noise))
    if not (has_rows and noise.isfinite().all()):
        raise UserError(
            f'{name_of(path)} must hold rows of finite noise, and a label for each row or none.')
    if styles is not None and (styles.shape[:-2] != (len(noise), ) or not styles.isfinite().all()):
        raise UserError(f'{name_of(path)} must hold finite styles for each row of noise, or none.')
    return Latents(noise, labels or None, styles)
