"""A distance between pictures that follows what they show, in the manner of LPIPS."""
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..utils.images import premultiplied
from .layers.backbone import FrozenBackbone

NETWORK = 'resnet18.a1_in1k'  # The one that `custom` trains against, so it is often at hand.
STAGES = (0, 1, 2, 3)
SMALLEST, LARGEST = 128, 256  # The network sees the longer side within these.
CONTRAST_WINDOW, CONTRAST_WEIGHT = 8, 8


def _contrast(images: Tensor) -> Tensor:
    """Each channel's standard deviation in overlapping windows."""
    window = min(CONTRAST_WINDOW, *images.shape[2:])
    mean, square = (F.avg_pool2d(x, window, window // 2) for x in (images, images.square()))
    return (square - mean.square() + 1e-4).sqrt()


class PerceptualDistance(nn.Module):
    """The squared difference of a timm model's feature maps, with each token at unit length.

    That is blind to contrast, which a pixel loss lowers, so local contrast is compared too.
    """

    def __init__(self, height: int, width: int, model: str, weights: str | None = None) -> None:
        super().__init__()
        side = max(height, width)
        zoom = min(max(side, SMALLEST), LARGEST) / side
        self.backbone = FrozenBackbone(model, weights, STAGES,
                                       (round(zoom * height), round(zoom * width)))

    def features(self, images: Tensor) -> list[Tensor]:
        """Maps whose squared differences, summed over channels, are the parts of the distance."""
        images = premultiplied(images)
        maps = [F.normalize(x, dim=1, eps=1e-3) / len(STAGES)**0.5 for x in self.backbone(images)]
        return [*maps, _contrast(images) * (CONTRAST_WEIGHT / images.shape[1])**0.5]

    def forward(self, images: Tensor, target: list[Tensor]) -> Tensor:
        """``(B,)`` distances of images in [-1, 1] from the target's :meth:`features`."""
        pairs = zip(self.features(images), target, strict=True)
        return torch.stack([(a - b).square().sum(1).mean((1, 2)) for a, b in pairs]).sum(0)
