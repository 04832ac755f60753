"""The latent file that all tools share: a NumPy .npz of noise and class names."""
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError
from ..utils.files import atomic_write, with_suffix
from .versions import check_version

FORMAT_VERSION = 1


class Latents(NamedTuple):
    """``(N, noise_size)`` noise, and each row's class name if the model has classes."""
    noise: Tensor
    labels: list[str] | None = None

    def rows(self, indices: list[int]) -> 'Latents':
        return Latents(self.noise[indices], self.labels and [self.labels[i] for i in indices])


def save_latents(latents: Latents, path: str | Path) -> None:
    with atomic_write(with_suffix(path, '.npz')) as file:
        np.savez(
            file,
            format_version=FORMAT_VERSION,
            noise=latents.noise.detach().cpu().numpy(),
            labels=np.array(latents.labels or [], dtype=str))


def load_latents(path: str | Path) -> Latents:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            version, noise, labels = (arrays[key] for key in ('format_version', 'noise', 'labels'))
        version, noise = int(version), noise.astype(np.float32)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f'{path} is not a latent file: it needs format_version, noise and labels.') from error
    check_version(Path(path), version, FORMAT_VERSION)
    if noise.ndim != 2 or not len(noise) or len(labels) not in (
            0, len(noise)) or not np.isfinite(noise).all():
        raise UserError(f'{path} must hold rows of finite noise, and a label for each row or none.')
    return Latents(torch.from_numpy(noise), [str(label) for label in labels] or None)
