"""Named ways to make a square. Scores are comparable only under the same one."""
from collections.abc import Callable
from functools import partial

from PIL.Image import Image, Resampling

FILTERS = {name: Resampling[name.upper()] for name in ('lanczos', 'box', 'bicubic', 'bilinear')}
CELEBA_SIZE = (178, 218)


def _middle(image: Image, side: int) -> Image:
    left, top = (image.width - side) // 2, (image.height - side) // 2
    return image.crop((left, top, left + side, top + side))


def squash(image: Image, size: int, resample: Resampling) -> Image:
    return image.resize((size, size), resample)


def center(image: Image, size: int, resample: Resampling) -> Image:
    if image.width != image.height:
        image = _middle(image, min(image.size))
    return squash(image, size, resample)


def short_side(image: Image, size: int, resample: Resampling) -> Image:
    """Resize first and crop second, rounding as torchvision does."""
    width, height = (size * side // min(image.size) for side in image.size)
    left, top = round((width - size) / 2), round((height - size) / 2)
    return image.resize((width, height), resample).crop((left, top, left + size, top + size))


def adm(image: Image, size: int, resample: Resampling) -> Image:
    """ADM's ImageNet preparation, which fixes its own filters."""
    while min(image.size) >= 2 * size:
        image = image.resize((image.width // 2, image.height // 2), Resampling.BOX)
    width, height = (round(side * size / min(image.size)) for side in image.size)
    return _middle(image.resize((width, height), Resampling.BICUBIC), size)


def _celeba(side: int, centre_y: int, image: Image, size: int, resample: Resampling) -> Image:
    if image.size != CELEBA_SIZE:
        raise ValueError(f'the CelebA crops are for aligned 178x218 images, and this is '
                         f"{image.width}x{image.height}; choose the crop 'center'")
    left, top = 89 - side // 2, centre_y - side // 2
    return squash(image.crop((left, top, left + side, top + side)), size, resample)


CROPS: dict[str, Callable[[Image, int, Resampling], Image]] = dict(
    center=center,
    squash=squash,
    short_side=short_side,
    adm=adm,
    celeba128=partial(_celeba, 128, 121),
    celeba140=partial(_celeba, 140, 109),
    celeba108=partial(_celeba, 108, 109))
