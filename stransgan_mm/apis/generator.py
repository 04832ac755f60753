"""A trained generator from a file, with no config."""
from pathlib import Path

import torch

from ..datasets import ImageDataset
from ..errors import UserError
from ..models.sampling import Generator
from ..storage.stored_generator import read_generator
from ..storage.stored_model import build_stored


def load_generator(checkpoint: str | Path, device: str | torch.device = 'cpu') -> Generator:
    """The EMA generator of a checkpoint, a work directory or an export, in eval mode.

    Its ``classes`` are the class names, and are empty if it is unconditional.
    """
    stored = read_generator(checkpoint)
    generator: Generator = build_stored(stored.config, stored.state)
    generator.classes = stored.classes
    return generator.to(device)


def load_training_data(checkpoint: str | Path, path: str | Path | None = None) -> ImageDataset:
    """The images that a generator trained on, or those at ``path`` prepared in the same way."""
    stored = read_generator(checkpoint)
    if not (path := path or stored.data.get('path')):
        raise UserError(f'{checkpoint} does not say where its data is. Name it with --data PATH.')
    return ImageDataset(**{**stored.data, 'path': path})
