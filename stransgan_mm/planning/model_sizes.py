"""The ladder of model sizes that `custom` climbs, and the training that suits each."""
from typing import NamedTuple

import torch

from ..datasets import DataDescription
from ..models.layers.grids import resolutions
from ..models.layers.stage import at_stage
from ..utils.sizes import Size, area

CONV_FROM = 32
MINUTES = dict(cpu=0.25, cuda=0.5)  # The default length, for each pixel of the images' side.
LEAST_MINUTES = 10
# What a minute of each device is taken to be worth, in minutes of one CPU core. These are fixed,
# so that all ranks choose alike. The GPU's is an estimate.
CORES = dict(cpu=4, cuda=150)


class ModelSize(NamedTuple):
    """Attributes:
        width: The generator's at 4x4. Every other width follows it.
        backbone_side: Larger images are shrunk to this for the pretrained backbone.
        least_work: Core-minutes, at 64x64, from which this size is chosen.
        least_images: The smallest data set that it is chosen for.
    """
    width: int
    depths: list[int]
    noise_size: int
    total_batch: int
    backbone_side: int
    least_work: float
    least_images: int


MODEL_SIZES = dict(
    tiny=ModelSize(48, [1, 1, 2], 64, 16, backbone_side=64, least_work=0, least_images=0),
    small=ModelSize(96, [1, 1, 2], 64, 16, backbone_side=64, least_work=2, least_images=0),
    medium=ModelSize(192, [1, 1, 2], 128, 16, backbone_side=128, least_work=240, least_images=500),
    large=ModelSize(384, [2, 2, 2], 256, 32, backbone_side=256, least_work=4000, least_images=5000))


def device_kind() -> str:
    return 'cuda' if torch.cuda.is_available() else 'cpu'


def default_minutes(size: Size) -> float:
    return max(LEAST_MINUTES, round(MINUTES[device_kind()] * area(size)**0.5))


def suitable_size(data: DataDescription, minutes: float) -> str:
    """The largest that the time can train and the images can fill."""
    # The Transformer's cost is the same at every size, so an iteration's grows about as the side.
    work = minutes * CORES[device_kind()] * 64 / max(area(data.size)**0.5, 64)
    return [
        name for name, size in MODEL_SIZES.items()
        if work >= size.least_work and (data.images or 0) >= size.least_images
    ][-1]


def nearest_size(widths: int | list[int]) -> str:
    return min(MODEL_SIZES, key=lambda name: abs(MODEL_SIZES[name].width - at_stage(widths, 0)))


def generator_shape(size: ModelSize, image_size: Size) -> dict:
    """The convolutions narrow towards the pixels, to a sixth of the first width."""
    last = [size.width // 3, size.width // 6]
    between = [size.width // 2] * max(0, len(resolutions(image_size)) - 5)
    convs = [*between, *last] if resolutions(image_size)[-1] > CONV_FROM else last[:1]
    return dict(
        widths=[size.width, size.width, size.width * 2 // 3, *convs],
        depths=size.depths,
        num_heads=[max(4, size.width // 48), max(2, size.width // 96)],
        noise_size=size.noise_size)
