"""From any of Pillow's 8-bit modes and any colour profile to sRGB."""
import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

BACKGROUND = 'white'  # What shows through transparent pixels.
MODES = {'GRAY': 'L', 'RGB': 'RGB', 'CMYK': 'CMYK', 'Lab': 'LAB'}  # By a profile's colour space.
ROUNDING = 2  # Grey levels by which the common copies of the sRGB profile differ.


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """RGB, or RGBA if the image has transparency."""
    alpha = image.convert('RGBA').getchannel('A') if image.has_transparency_data else None
    transform = _transform(profile) if profile else None
    if transform and transform.input_mode in _modes_that_fit(image):
        image = transform.apply(_converted(image, transform.input_mode))
    image = _converted(image, 'RGB')
    return image if alpha is None else Image.merge('RGBA', (*image.split(), alpha))


def flattened(image: Image.Image) -> Image.Image:
    if image.mode != 'RGBA':
        return image
    background = Image.new('RGB', image.size, BACKGROUND)
    return Image.composite(image.convert('RGB'), background, image.getchannel('A'))


def _converted(image: Image.Image, mode: str) -> Image.Image:
    if image.has_transparency_data:
        image = image.convert('RGBA')
    return image if image.mode == mode else image.convert(mode)


def _modes_that_fit(image: Image.Image) -> tuple[str, ...]:
    """As in viewers, a profile for another colour space than the image's is ignored."""
    if image.mode in ('CMYK', 'LAB'):
        return (image.mode, )
    return ('L', 'RGB') if image.mode in ('1', 'L', 'LA') else ('RGB', )


@lru_cache(32)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for a broken profile, and for sRGB itself, which would only add rounding."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = MODES[source.profile.xcolor_space.strip()]
        transform = ImageCms.buildTransform(source, ImageCms.createProfile('sRGB'), mode, 'RGB')
    except (OSError, KeyError, ImageCms.PyCMSError):
        return None
    is_named_srgb = 'srgb' in (source.profile.profile_description or '').lower()
    return None if is_named_srgb and _keeps_colours(transform) else transform


def _keeps_colours(transform: ImageCms.ImageCmsTransform) -> bool:
    cube = np.moveaxis(np.mgrid[:256:17, :256:17, :256:17], 0, -1).reshape(64, 64, 3)
    probe = Image.fromarray(cube.astype(np.uint8)).convert(transform.input_mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert('RGB'))
    return bool(np.abs(change).max() <= ROUNDING)
