"""What is done to each decoded image, and what the whole set decides for all of them."""
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from mmengine.dataset import Compose
from PIL import Image

from ..registry import TRANSFORMS
from ..utils.sizes import Size, shape_of
from .color import flattened
from .crops import CROPS, FILTERS
from .depth import Ranges


class Reading(NamedTuple):
    ranges: Ranges
    keeps_alpha: bool = False

    @property
    def channels(self) -> int:
        return 4 if self.keeps_alpha else 3


class Preparation:
    """The pipeline, and then the crop."""

    def __init__(self, size: Size, crop: str, resample: str, pipeline: Sequence[dict]) -> None:
        self.shape, self.crop, self.resample = shape_of(size), CROPS[crop], FILTERS[resample]
        self.transforms = Compose([TRANSFORMS.build(step) for step in pipeline])

    def __call__(self, image: Image.Image, keeps_alpha: bool) -> np.ndarray:
        """``(3, H, W)`` bytes, or ``(4, H, W)`` with no colour where alpha is 0."""
        image = image.convert('RGBA') if keeps_alpha else flattened(image)
        if self.transforms.transforms:
            image = Image.fromarray(self.transforms(dict(img=np.array(image)))['img'])
        height, width = self.shape
        planes = np.asarray(self.crop(image, (width, height), self.resample)).transpose(2, 0, 1)
        return planes * (planes[3] > 0) if keeps_alpha else planes
