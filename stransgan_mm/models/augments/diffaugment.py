"""Differentiable augmentation (Zhao et al., 2020)."""
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...errors import check_choice
from ...ops.resample import random_shift
from ...registry import MODELS


def color(x: Tensor) -> Tensor:
    if x.shape[1] == 4:
        return torch.cat([color(x[:, :3]), x[:, 3:]], dim=1)
    brightness, saturation, contrast = x.new_empty(3, len(x), 1, 1, 1).uniform_()
    x = x + brightness - 0.5
    x = torch.lerp(x.mean(1, keepdim=True), x, 2 * saturation)
    return torch.lerp(x.mean((1, 2, 3), keepdim=True), x, contrast + 0.5)


def translation(x: Tensor) -> Tensor:
    height, width = x.shape[2:]
    return random_shift(x, (round(height / 8), round(width / 8)), 'constant')


def cutout(x: Tensor) -> Tensor:
    rows, columns = (_random_half(x, side) for side in x.shape[2:])
    return x.masked_fill(rows[..., :, None] & columns[..., None, :], 0)


def _random_half(x: Tensor, side: int) -> Tensor:
    start = torch.randint(side + 1, (len(x), 1, 1), device=x.device) - side // 4
    position = torch.arange(side, device=x.device)
    return (position >= start) & (position < start + side // 2)


POLICIES = dict(color=color, translation=translation, cutout=cutout)


@MODELS.register_module()
class DiffAugment(nn.Module):
    """Applies every transform of the ``policy`` to every image, in order."""

    def __init__(self, policy: str | Sequence[str] = tuple(POLICIES)) -> None:
        super().__init__()
        self.policy = [policy] if isinstance(policy, str) else list(policy)
        for name in self.policy:
            check_choice('DiffAugment policy', name, POLICIES)

    def forward(self, images: Tensor) -> Tensor:
        for name in self.policy:
            images = POLICIES[name](images)
        return images
