"""Penalties on the discriminator."""
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import check_count
from ...ops.resample import random_flip, random_shift
from ...registry import MODELS

Discriminator = Callable[[Tensor, Tensor | None], Tensor]


class DiscriminatorPass(NamedTuple):
    """One pass of a batch through the augmentation and the discriminator."""
    images: Tensor
    labels: Tensor | None
    augmented: Tensor
    logits: Tensor


class Regularizer(nn.Module):
    """A penalty on the pass over real images, over fakes or over both (``sides``), summed.

    Args:
        interval: 1 adds the penalty to the discriminator's loss. A larger value makes
            it lazy: a step of its own every ``interval`` iterations, weighted by that.
    """
    sides: tuple[str, ...] = ('real', 'fake')
    needs_image_gradient = False

    def __init__(self, interval: int = 1) -> None:
        super().__init__()
        check_count("A regulariser's interval", interval)
        self.interval = interval

    def forward(self, d_pass: DiscriminatorPass, discriminator: Discriminator) -> Tensor:
        raise NotImplementedError


@MODELS.register_module()
class R1(Regularizer):
    """``gamma / 2`` times the squared gradient at real images, through the augmentation."""
    sides = ('real', )
    needs_image_gradient = True

    def __init__(self, gamma: float = 1.0, interval: int = 1) -> None:
        super().__init__(interval)
        self.gamma = gamma

    def forward(self, d_pass: DiscriminatorPass, discriminator: Discriminator) -> Tensor:
        logits = d_pass.logits.reshape(len(d_pass.images), -1).mean(1)  # Over an image's patches.
        gradient, = torch.autograd.grad(logits.sum(), d_pass.images, create_graph=True)
        return self.gamma / 2 * gradient.square().sum((1, 2, 3)).mean()


@MODELS.register_module()
class R2(R1):
    """The same penalty at generated images."""
    sides = ('fake', )


@MODELS.register_module()
class BCR(Regularizer):
    """Balanced consistency: a flip and a small shift should not move the logit."""

    def __init__(self, weight: float = 10.0, interval: int = 1) -> None:
        super().__init__(interval)
        self.weight = weight

    def forward(self, d_pass: DiscriminatorPass, discriminator: Discriminator) -> Tensor:
        images = d_pass.augmented.detach()
        height, width = images.shape[2:]
        moved = random_shift(random_flip(images), (height // 8, width // 8), 'reflect')
        return self.weight * F.mse_loss(discriminator(moved, d_pass.labels), d_pass.logits)
