"""A distance between pictures that follows what they show, in the manner of LPIPS."""
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..utils.images import premultiplied
from .layers.backbone import FrozenBackbone

NETWORK = 'resnet18.a1_in1k'  # The one that `custom` trains against, so it is often at hand.
STAGES = (0, 1, 2)
SMALLEST, LARGEST = 64, 256  # The network sees the longer side within these.


class PerceptualDistance(nn.Module):
    """The squared difference of a timm model's early feature maps, each token at unit length."""

    def __init__(self, height: int, width: int, model: str, weights: str | None = None) -> None:
        super().__init__()
        side = max(height, width)
        zoom = min(max(side, SMALLEST), LARGEST) / side
        self.backbone = FrozenBackbone(model, weights, STAGES,
                                       (round(zoom * height), round(zoom * width)))

    def features(self, images: Tensor) -> list[Tensor]:
        return [F.normalize(x, dim=1, eps=1e-3) for x in self.backbone(premultiplied(images))]

    def forward(self, images: Tensor, target: list[Tensor]) -> Tensor:
        """``(B,)`` distances of images in [-1, 1] from the target's :meth:`features`."""
        pairs = zip(self.features(images), target, strict=True)
        return torch.stack([(a - b).square().sum(1).mean((1, 2)) for a, b in pairs]).mean(0)
