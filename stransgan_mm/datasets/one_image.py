"""One image file, prepared as a model's training images were."""
import warnings
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import UserError
from ..utils.mmagic import is_mmagic
from .crops import CELEBA_SIZE
from .dataset import prepare_image, to_grey, transforms_of
from .decoding import decode
from .description import DataDescription
from .mmagic import load_with_pipeline


def read_image(path: str | Path, data: DataDescription) -> Tensor:
    """``(C, H, W)`` bytes."""
    steps = data.preparation
    image = _decode(Path(path), steps.get('as_stored', False))
    crop, pipeline = steps.get('crop', 'center'), steps.get('pipeline', ())
    if is_mmagic(steps):
        image, pipeline = load_with_pipeline(pipeline, Path(path)), ()
    if crop.startswith('celeba') and image.size != CELEBA_SIZE and not pipeline:
        if image.size != (data.width, data.height):
            warnings.warn(
                f'{path} is not an aligned CelebA image, so its centre is taken in place of the '
                f'crop {crop!r}.',
                stacklevel=2)
        crop = 'center'
    image = prepare_image(data.height, crop, steps.get('resample', 'lanczos'),
                          transforms_of(pipeline), image)
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1)
    return to_grey(pixels) if data.channels == 1 else pixels


def _decode(path: Path, as_stored: bool) -> Image.Image:
    with path.open('rb') as file:
        try:
            image = decode(file, path.name, as_stored)
        except Exception as error:  # Decoders raise all kinds of things on damaged files.
            raise UserError(f'{path} cannot be read: {error}.') from error
    if image is None:
        raise UserError(f'{path} is not an image.')
    return image
