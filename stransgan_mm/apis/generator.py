"""A trained generator from a file, and the images that it trained on."""
import warnings
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..datasets import ImageDataset, build_dataset
from ..datasets.one_image import read_image
from ..errors import UserError
from ..storage.trained_generator import TrainedGenerator, read_generator
from ..storage.trust import trusted

Checkpoint = str | Path | TrainedGenerator


def load_generator(checkpoint: str | Path, device: str | torch.device = 'cpu') -> TrainedGenerator:
    """The EMA generator of a checkpoint, a work directory or an export, in eval mode.

    Its ``classes`` are the class names, and are empty if it is unconditional.
    """
    return read_generator(checkpoint).to(device)


def as_generator(checkpoint: Checkpoint) -> TrainedGenerator:
    return checkpoint if isinstance(checkpoint, TrainedGenerator) else read_generator(checkpoint)


def prepared_like(generator: TrainedGenerator, path: str | Path) -> ImageDataset:
    """The images at ``path``, prepared as the generator's training images were."""
    dataset = build_dataset(trusted(generator.data.dataset_config(path), key=('dataset', )))
    generator.data.share_classes(dataset)
    return dataset


def load_image(generator: TrainedGenerator, path: str | Path) -> Tensor:
    """One file as ``(C, H, W)`` bytes, prepared as the generator's training images were."""
    steps = trusted(generator.data.preparation, key=('dataset', ))
    return read_image(path, replace(generator.data, preparation=steps))


def load_training_data(checkpoint: Checkpoint, path: str | Path | None = None) -> ImageDataset:
    """The images that a generator trained on, or those at ``path`` prepared in the same way."""
    generator = as_generator(checkpoint)
    if not (place := path or generator.data_path):
        raise UserError(f'{generator.source} does not say where its data is. Name it with '
                        '--data PATH.')
    dataset = prepared_like(generator, place)
    if dataset.fingerprint != generator.data.fingerprint:
        if not path:
            raise UserError(
                f'The images in {place} have changed since the generator trained on '
                'them. Name the originals with --data, or these to use them as they are.')
        warnings.warn(
            f'The images in {place} are not those that the generator trained on.', stacklevel=2)
    return dataset
