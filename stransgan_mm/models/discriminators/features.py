"""Small heads on the features of a frozen, pretrained network (Sauer et al., 2021)."""
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import UserError, check_count
from ...ops.batch_groups import group_mean
from ...registry import MODELS
from ...utils.hardware import widen
from ...utils.sizes import Size, shape_of
from ..layers.backbone import FrozenBackbone
from ..layers.equalized import SLOPE
from ..layers.labels import require_label
from ..layers.norms import EPS


class GroupBatchNorm(nn.Module):
    """Batch norm over a fixed number of images, whatever the devices, with no running values."""

    def __init__(self, dim: int, group_size: int) -> None:
        super().__init__()
        check_count('group_size', group_size)
        self.group_size = group_size
        self.weight = nn.Parameter(torch.ones(dim))
        self.bias = nn.Parameter(torch.zeros(dim))

    def forward(self, x: Tensor) -> Tensor:
        groups, rest = divmod(len(x), self.group_size)
        if not rest:  # Seven times as fast: each group's channels count as channels of their own.
            wide = x.reshape(self.group_size, -1, *x.shape[2:])
            weight, bias = self.weight.repeat(groups), self.bias.repeat(groups)
            return F.batch_norm(wide, None, None, weight, bias, True, eps=EPS).reshape(x.shape)
        centred = widen(x) - self._mean(widen(x))
        scale = self.weight[:, None, None] * (self._mean(centred.square()) + EPS).rsqrt()
        return torch.addcmul(self.bias[:, None, None], centred, scale).to(x.dtype)

    def _mean(self, x: Tensor) -> Tensor:
        return group_mean(x.mean((2, 3), keepdim=True), self.group_size, self.training)


class FeatureHead(nn.Module):
    """From one feature map to a logit for each of its patches, ``(B, N)``.

    The last layer is a unit vector. That is all that spectral norm would do here, since a batch
    norm cancels the scale of every other layer, and it needs no state.
    """

    def __init__(self, in_dim: int, dim: int, halves: bool, group_size: int,
                 num_classes: int) -> None:
        super().__init__()
        first = nn.Conv2d(in_dim, dim, 4, 2, 1) if halves else nn.Conv2d(in_dim, dim, 3, 1, 1)
        self.layers = nn.Sequential()
        for conv in first, nn.Conv2d(dim, dim, 3, 1, 1):
            self.layers.extend([conv, GroupBatchNorm(dim, group_size), nn.LeakyReLU(SLOPE)])
        self.out = nn.Conv2d(dim, 1, 1)
        self.class_embedding = nn.Embedding(num_classes, dim) if num_classes else None

    def forward(self, features: Tensor, label: Tensor | None) -> Tensor:
        x = self.layers(features)
        logits = widen(F.conv2d(x, F.normalize(self.out.weight, dim=1), self.out.bias)).flatten(1)
        if self.class_embedding is None:
            return logits
        direction = F.normalize(self.class_embedding(require_label(label)), dim=1)
        return logits + (x.flatten(2) * direction[:, :, None]).sum(1)


@MODELS.register_module()
class FeatureDiscriminator(nn.Module):
    """A head on each of some stages of a timm model. Only the heads are trained and stored.

    Args:
        size: The images' side, or 'WIDTHxHEIGHT'. They may be grey, RGB or RGBA.
        backbone: A timm name.
        weights: A local file of the backbone's, in place of the download from the Hugging Face Hub.
        stages: timm's ``out_indices``: a CNN's stages, or a Transformer's blocks.
        backbone_side: The backbone sees the images resized to this shorter side. None leaves them.
        width: The heads'.
        group_size: Images that share the statistics of the heads' batch norms.
        num_classes: 0 for an unconditional discriminator.
    """

    def __init__(self,
                 size: Size = 256,
                 backbone: str = 'resnet18.a1_in1k',
                 weights: str | None = None,
                 stages: Sequence[int] = (1, 2, 3),
                 backbone_side: int | None = None,
                 width: int = 96,
                 group_size: int = 16,
                 num_classes: int = 0) -> None:
        super().__init__()
        check_count("A feature head's width", width)
        if not stages:
            raise UserError('A FeatureDiscriminator needs one or more stages.')
        sides = shape_of(size)
        shorter = min(sides) if backbone_side is None else backbone_side
        check_count('backbone_side', shorter)
        height, breadth = (round(side * shorter / min(sides)) for side in sides)
        self.backbone = FrozenBackbone(backbone, weights, stages, (height, breadth))
        # The last map is the smallest. The others are halved, which saves most of their cost.
        smallest = min(shape[1] for shape in self.backbone.shapes)
        self.heads = nn.ModuleList(
            FeatureHead(dim, width, rows > smallest and columns > 1, group_size, num_classes)
            for dim, rows, columns in self.backbone.shapes)

    def forward(self, images: Tensor, label: Tensor | None = None) -> Tensor:
        return self.logits(self.backbone(images), label)

    def logits(self, maps: list[Tensor], label: Tensor | None) -> Tensor:
        """``(B, N)``. A small map's are repeated, so that the heads weigh about alike."""
        pairs = zip(self.heads, maps, strict=True)
        logits = [head(features, label) for head, features in pairs]
        most = max(each.shape[1] for each in logits)
        return torch.cat([each.repeat(1, most // each.shape[1]) for each in logits], dim=1)
