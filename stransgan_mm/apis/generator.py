"""A trained generator from a file, and the images that it trained on."""
import os
import warnings
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import torch
from PIL import Image
from torch import Tensor

from ..datasets import ImageDataset, build_dataset
from ..datasets.one_image import read_image
from ..errors import UserError
from ..storage.trained_generator import TrainedGenerator, read_generator
from ..storage.trust import trusted
from ..utils.files import File, input_path, name_of

Checkpoint = str | Path | TrainedGenerator
ImageSource = File | Image.Image | Tensor


def load_generator(checkpoint: File,
                   device: str | torch.device = 'cpu',
                   dtype: torch.dtype = torch.float32) -> TrainedGenerator:
    """The EMA generator of a checkpoint, a work directory, an export or a Hub id, in eval mode.

    Its ``classes`` are the class names, and are empty if it is unconditional.
    """
    if isinstance(checkpoint, str | os.PathLike):
        return read_generator(checkpoint).to(device, dtype)
    return _read_file_object(checkpoint).to(device, dtype)


def _read_file_object(file: BinaryIO) -> TrainedGenerator:
    content = BytesIO(file.read())
    is_checkpoint = content.getvalue().startswith(b'PK\x03\x04')
    with input_path(content, '.pth' if is_checkpoint else '.safetensors') as path:
        generator = read_generator(path)
    generator.source = None
    return generator


def as_generator(checkpoint: Checkpoint) -> TrainedGenerator:
    return checkpoint if isinstance(checkpoint, TrainedGenerator) else read_generator(checkpoint)


def prepared_like(generator: TrainedGenerator, path: str | Path) -> ImageDataset:
    """The images at ``path``, prepared as the generator's training images were."""
    dataset = build_dataset(trusted(generator.data.dataset_config(path), key=('dataset', )))
    generator.data.share_classes(dataset)
    return dataset


def load_image(generator: TrainedGenerator, image: ImageSource) -> Tensor:
    """``(C, H, W)`` bytes, prepared as the generator's training images were."""
    data = generator.data
    if isinstance(image, Tensor):
        shape = (data.channels, data.height, data.width)
        if image.shape != shape or image.dtype != torch.uint8:
            raise UserError(f'The image must be uint8 of shape {shape}.')
        return image.cpu()
    data = replace(data, preparation=trusted(data.preparation, key=('dataset', )))
    if isinstance(image, str | os.PathLike):
        return read_image(image, data)
    file = _as_file(image) if isinstance(image, Image.Image) else image
    with input_path(file, Path(name_of(file)).suffix) as path:
        return read_image(path, data)


def _as_file(image: Image.Image) -> BytesIO:
    """So that its orientation, colour profile and depth are read as a file's would be."""
    file = BytesIO()
    if image.mode in ('CMYK', 'I', 'F'):
        image.save(file, 'TIFF', exif=image.getexif())
    else:
        stored = image.convert('RGB') if image.mode in ('YCbCr', 'HSV', 'RGBX') else image
        stored.save(file, 'PNG', exif=image.getexif(), compress_level=0)
    file.seek(0)
    return file


def load_training_data(checkpoint: Checkpoint, path: str | Path | None = None) -> ImageDataset:
    """The images that a generator trained on, or those at ``path`` prepared in the same way."""
    generator = as_generator(checkpoint)
    if not (place := path or generator.data_path):
        raise UserError(f'{generator.source or "The generator"} does not say where its data is. '
                        'Name it with --data PATH.')
    dataset = prepared_like(generator, place)
    if dataset.fingerprint != generator.data.fingerprint:
        if not path:
            raise UserError(
                f'The images in {place} have changed since the generator trained on '
                'them. Name the originals with --data, or these to use them as they are.')
        warnings.warn(
            f'The images in {place} are not those that the generator trained on.', stacklevel=2)
    return dataset
