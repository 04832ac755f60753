"""One image file, prepared as a model's training images were."""
import warnings
from pathlib import Path

import torch
from torch import Tensor

from ..errors import UserError
from ..utils.mmagic import is_mmagic
from .crops import CELEBA_SIZE
from .dataset import to_grey
from .decoding import decode
from .depth import Ranges, fit_ranges, given_ranges
from .description import DataDescription
from .mmagic import load_with_pipeline
from .preparation import Preparation
from .raster import Picture


def read_image(path: str | Path, data: DataDescription) -> Tensor:
    """``(C, H, W)`` bytes."""
    steps = data.preparation
    as_stored, ranges = steps.get('as_stored', False), given_ranges(steps.get('value_range'))
    image, extremes = _decode(Path(path), as_stored, ranges)
    if extremes and extremes.kind not in ranges:  # The training images had no such values.
        image = _decode(Path(path), as_stored, fit_ranges([extremes], {})).image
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
    prepare = Preparation(data.size, crop, steps.get('resample', 'lanczos'), pipeline)
    pixels = torch.tensor(prepare(image, keeps_alpha=data.channels == 4))
    return to_grey(pixels) if data.channels == 1 else pixels


def _decode(path: Path, as_stored: bool, ranges: Ranges) -> Picture:
    with path.open('rb') as file:
        try:
            picture = next(decode(file, path.name, as_stored, ranges), None)
        except Exception as error:  # Decoders raise all kinds of things on damaged files.
            raise UserError(f'{path} cannot be read: {error}.') from error
    if picture is None:
        raise UserError(f'{path} is not an image.')
    return picture
