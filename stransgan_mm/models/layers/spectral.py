"""Spectral normalisation as BigGAN does it."""
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from ...utils.hardware import full_precision

Layer = TypeVar('Layer', nn.Conv2d, nn.Linear, nn.Embedding)


class SpectralNorm(nn.Module):
    """One power iteration a pass. Unlike torch's own, it stays in fp32 under autocast."""
    u: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.register_buffer('u', torch.randn(outputs))

    def forward(self, weight: Tensor) -> Tensor:
        matrix = weight.flatten(1)
        with full_precision(weight):
            with torch.no_grad():
                v = F.normalize(self.u @ matrix, dim=0, eps=1e-6)
                u = F.normalize(matrix @ v, dim=0, eps=1e-6)
                if self.training:
                    self.u.copy_(u)
            return weight / (u @ matrix @ v)


def spectral(layer: Layer) -> Layer:
    """Give a layer orthogonal weights and normalise them."""
    nn.init.orthogonal_(layer.weight)
    register_parametrization(layer, 'weight', SpectralNorm(len(layer.weight)))
    return layer
