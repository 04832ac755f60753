"""From the loader's bytes to the networks' range, on the device."""
from typing import NamedTuple

from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from ...ops.resample import random_flip
from ...registry import MODELS
from ...utils.images import from_bytes


class Batch(NamedTuple):
    images: Tensor
    labels: Tensor | None


@MODELS.register_module()
class GANDataPreprocessor(BaseDataPreprocessor):
    """Takes ``dict(img=bytes, label=indices)``.

    Args:
        mirror: Whether to flip half of the training images left to right.
    """

    def __init__(self, mirror: bool = False) -> None:
        super().__init__(non_blocking=True)
        self.mirror = mirror

    def forward(self, data: dict, training: bool = False) -> Batch:
        data = self.cast_data(data)
        images = random_flip(data['img']) if self.mirror and training else data['img']
        return Batch(from_bytes(images), data.get('label'))
