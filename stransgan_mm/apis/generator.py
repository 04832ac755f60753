"""A trained generator from a file, with no config."""
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ..models.sampling import Generator
from ..storage.checkpoint import find_checkpoint, part_of, read_checkpoint
from ..storage.stored_model import build_stored


class StoredGenerator(NamedTuple):
    path: Path
    config: dict
    meta: dict
    state: dict[str, Tensor]


def read_generator(checkpoint: str | Path) -> StoredGenerator:
    path = find_checkpoint(checkpoint)
    content = read_checkpoint(path)
    return StoredGenerator(path, content['config'], content['meta'],
                           part_of(content['state_dict'], 'generator_ema'))


def load_generator(checkpoint: str | Path, device: str | torch.device = 'cpu') -> Generator:
    """The EMA generator of a checkpoint or a work directory, in eval mode.

    Its ``classes`` are the class names, and are empty if it is unconditional.
    """
    stored = read_generator(checkpoint)
    generator: Generator = build_stored(stored.config['model']['generator'], stored.state)
    generator.classes = stored.meta['classes']
    return generator.to(device)
