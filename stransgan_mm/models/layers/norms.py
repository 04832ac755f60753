"""Norms over ``(B, H, W, C)`` token maps. All are called as ``norm(x, condition)``."""
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import check_count
from ...ops.batch_groups import group_mean
from ...registry import MODELS
from ...utils.hardware import widen
from .linear import Linear

EPS = 1e-5


class LayerNorm(nn.LayerNorm):
    """The norm of unconditional blocks."""

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        return super().forward(x.to(self.weight.dtype))  # A CPU's autocast would leave it in bf16.


class AdaNorm(nn.Module):
    """Eq. (1): ``gamma(y, z) * Norm(x) + beta(y, z)``. Subclasses define ``Norm``."""

    def __init__(self, dim: int, condition_dim: int) -> None:
        super().__init__()
        self.modulation = Linear(condition_dim, 2 * dim)

    def normalize(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        gamma, beta = widen(self.modulation(condition))[:, None, None].chunk(2, dim=-1)
        modulated = torch.addcmul(beta, self.normalize(widen(x)), 1 + gamma)
        return modulated.to(self.modulation.weight.dtype)  # Under autocast, that is fp32.


@MODELS.register_module()
class AdaLN(AdaNorm):
    """Normalises each token over its channels."""

    def normalize(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], eps=EPS)


@MODELS.register_module()
class AdaIN(AdaNorm):
    """Normalises each channel of each image over its tokens."""

    def normalize(self, x: Tensor) -> Tensor:
        centred = x - x.mean((1, 2), keepdim=True)
        return centred * (centred.square().mean((1, 2), keepdim=True) + EPS).rsqrt()


@MODELS.register_module()
class AdaBN(AdaNorm):
    """Normalises each channel over a group of images; in eval mode, by stored values.

    Args:
        group_size: Images that share statistics in training, whatever the number of
            devices and the accumulation. BigGAN's devices hold 32 each.
    """
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, dim: int, condition_dim: int, group_size: int = 32) -> None:
        super().__init__(dim, condition_dim)
        check_count('group_size', group_size)
        self.group_size = group_size
        self.momentum = 0.1
        self.register_buffer('running_mean', torch.zeros(dim))
        self.register_buffer('running_var', torch.ones(dim))

    def normalize(self, x: Tensor) -> Tensor:
        if not self.training:
            return (x - self.running_mean) * (self.running_var + EPS).rsqrt()
        mean = self._mean(x)
        centred = x - mean
        var = self._mean(centred.square())
        for stored, seen in (self.running_mean, mean), (self.running_var, var):
            value = seen.detach().mean((0, 1, 2))
            stored.lerp_(value.where(value.isfinite(), stored), self.momentum)
        return centred * (var + EPS).rsqrt()

    def _mean(self, x: Tensor) -> Tensor:
        per_image = x.mean((1, 2), keepdim=True)
        return group_mean(per_image, self.group_size, across_ranks=True)
