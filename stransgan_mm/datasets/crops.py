"""Named ways to bring an image to a shape. Scores are comparable only under the same one."""
from collections.abc import Callable
from functools import partial

from PIL import ImageOps
from PIL.Image import Image, Resampling

from .color import BACKGROUND

FILTERS = {
    name: Resampling[name.upper()]
    for name in ('lanczos', 'box', 'bicubic', 'bilinear', 'nearest')
}
CELEBA_SIZE = (178, 218)
CUTTING = ('center', 'short_side', 'adm')  # These cut the ends off an image of other proportions.

Extent = tuple[int, int]  # Width and height, as in Pillow.


def _middle(image: Image, width: int, height: int) -> Image:
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))


def _tight_axis(image: Image, extent: Extent) -> int:
    """The axis of which a central crop keeps everything."""
    return int(image.width * extent[1] >= image.height * extent[0])


def squash(image: Image, extent: Extent, resample: Resampling) -> Image:
    return image.resize(extent, resample)


def center(image: Image, extent: Extent, resample: Resampling) -> Image:
    axis = _tight_axis(image, extent)
    width, height = (max(1, side * image.size[axis] // extent[axis]) for side in extent)
    if (width, height) != image.size:
        image = _middle(image, width, height)
    return squash(image, extent, resample)


def short_side(image: Image, extent: Extent, resample: Resampling) -> Image:
    """Resize first and crop second, rounding as torchvision does."""
    axis = _tight_axis(image, extent)
    width, height = (extent[axis] * side // image.size[axis] for side in image.size)
    left, top = round((width - extent[0]) / 2), round((height - extent[1]) / 2)
    resized = image.resize((width, height), resample)
    return resized.crop((left, top, left + extent[0], top + extent[1]))


def pad(image: Image, extent: Extent, resample: Resampling) -> Image:
    """The whole image, between bars that are white, or transparent if it has alpha."""
    return ImageOps.pad(image, extent, resample, 0 if image.mode == 'RGBA' else BACKGROUND)


def adm(image: Image, extent: Extent, resample: Resampling) -> Image:
    """ADM's ImageNet preparation, which fixes its own filters."""
    while image.width >= 2 * extent[0] and image.height >= 2 * extent[1]:
        image = image.resize((image.width // 2, image.height // 2), Resampling.BOX)
    axis = _tight_axis(image, extent)
    width, height = (round(side * extent[axis] / image.size[axis]) for side in image.size)
    return _middle(image.resize((width, height), Resampling.BICUBIC), *extent)


def _celeba(side: int, centre_y: int, image: Image, extent: Extent, resample: Resampling) -> Image:
    if image.size != CELEBA_SIZE:
        raise ValueError(f'the CelebA crops are for aligned 178x218 images, and this is '
                         f"{image.width}x{image.height}; choose the crop 'center'")
    left, top = 89 - side // 2, centre_y - side // 2
    return center(image.crop((left, top, left + side, top + side)), extent, resample)


CROPS: dict[str, Callable[[Image, Extent, Resampling], Image]] = dict(
    center=center,
    squash=squash,
    pad=pad,
    short_side=short_side,
    adm=adm,
    celeba128=partial(_celeba, 128, 121),
    celeba140=partial(_celeba, 140, 109),
    celeba108=partial(_celeba, 108, 109))
