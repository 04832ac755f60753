"""A discriminator with all that is its own: loss, weight, augmentation and regularisers."""
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch.nn.functional as F
from mmengine.dist import all_reduce
from torch import Tensor, nn

from ...errors import UserError
from ...ops.substitution import Substitution
from ...registry import MODELS
from ...utils.images import premultiplied
from ..losses import R1, DiscriminatorPass, Regularizer
from ..networks import build_discriminator
from .preprocessor import Batch

Log = dict[str, Tensor]
Passes = dict[str, DiscriminatorPass]  # Over 'real' and 'fake' images.


@MODELS.register_module()
class Adversary(nn.Module):
    """An entry of the GAN's ``extra_discriminators``.

    Args:
        discriminator: May be None in a model that only samples.
        loss: The non-saturating loss by default.
        weight: Multiplies what this discriminator adds to the generator's loss.
        augment: One augmentation or a list, applied to all that this discriminator sees.
        regularizers: Penalties, by the name to log them under. None switches an inherited one off.
    """
    # The GAN sets these.
    autocast: Callable[[], AbstractContextManager]
    suffix = ''  # Ends the names in the log.

    def __init__(self,
                 discriminator: dict | None,
                 loss: dict | None = None,
                 weight: float = 1.0,
                 augment: dict | list[dict] | None = None,
                 regularizers: dict[str, dict | None] | None = None) -> None:
        super().__init__()
        if not isinstance(weight, int | float) or weight < 0:
            raise UserError(f"A discriminator's weight must be 0 or more, not {weight!r}.")
        self.weight = weight
        self.discriminator: Any = build_discriminator(discriminator) if discriminator else None
        self.loss = MODELS.build(loss or dict(type='NonSaturatingLoss'))
        self.regularizers: Any = nn.ModuleDict({
            name: MODELS.build(cfg)
            for name, cfg in (regularizers or {}).items()
            if cfg
        })
        augments = [augment] if isinstance(augment, dict) else augment or []
        self.augment: Any = nn.Sequential(*map(MODELS.build, augments))
        # The fast paths: compiled stand-ins for the discriminator and the augmentation, which have
        # no second derivatives; and forms of F.conv2d, for 'r1' and for any 'other' pass.
        self.compiled: dict[str, Callable] = {}
        self.convolutions: dict[str, Callable] = {}

    def logits(self, images: Tensor, labels: Tensor | None) -> Tensor:
        with self.autocast():
            return self.discriminator(images, labels)

    def forward(self, batch: Batch, penalized_by: Sequence[Regularizer] = ()) -> DiscriminatorPass:
        """``penalized_by`` are the regularisers that will differentiate this pass twice."""
        compiled = {} if penalized_by else self.compiled
        augmented = compiled.get('augment', self.augment)(premultiplied(batch.images))
        is_for_r1 = penalized_by and all(isinstance(each, R1) for each in penalized_by)
        convolution = self.convolutions.get('r1' if is_for_r1 else 'other')
        with self.autocast(), Substitution(F.conv2d, convolution) if convolution else nullcontext():
            logits = compiled.get('discriminator', self.discriminator)(augmented, batch.labels)
        return DiscriminatorPass(*batch, augmented, logits)

    def detached_pass(self, side: str, batch: Batch, interval: int = 1) -> DiscriminatorPass:
        """A pass that gives the generator no gradient, fit for the penalties at ``interval``."""
        penalties = self.gradient_penalties(side, interval)
        images = batch.images.detach().requires_grad_(bool(penalties))
        return self(Batch(images, batch.labels), penalties)

    def gradient_penalties(self, side: str, interval: int = 1) -> list[Regularizer]:
        regularizers = self.regularizers_at(interval).values()
        return [each for each in regularizers if each.needs_image_gradient and side in each.sides]

    def generator_loss(self, fake: Tensor, real: Tensor | None) -> tuple[Tensor, Log]:
        loss = self.loss.generator(fake, real)
        return self.weight * loss, self._named(dict(loss_g=loss))

    def discriminator_loss(self, passes: Passes) -> tuple[Tensor, Log]:
        fake, real = passes['fake'].logits, passes['real'].logits
        loss = self.loss.discriminator(fake, real)
        penalties = self.penalties(passes, interval=1)
        r = self.loss.real_margin(fake, real).nan_to_num().sign().mean()
        return sum(penalties.values(), loss), self._named(dict(loss_d=loss, ada_r=r)) | penalties

    def penalties(self, passes: Passes, interval: int) -> Log:
        found: dict = {
            f'loss_{name}': sum(each(passes[side], self.logits)
                                for side in each.sides)
            for name, each in self.regularizers_at(interval).items()
        }
        return self._named(found)

    def adapt(self, log: Log, batch: int, iteration: int) -> Log:
        """Steer ADA by this iteration's r, which becomes the mean over all ranks."""
        r, adapted = log[f'ada_r{self.suffix}'], {}
        all_reduce(r, 'mean')
        for augment in self.augment:
            if hasattr(augment, 'adapt'):
                adapted.update(augment.adapt(r, batch, iteration))
        return self._named(adapted)

    @property
    def lazy_intervals(self) -> list[int]:
        return sorted({each.interval for each in self.regularizers.values()} - {1})

    def regularizers_at(self, interval: int) -> dict[str, Regularizer]:
        return {name: each for name, each in self.regularizers.items() if each.interval == interval}

    def sides_at(self, interval: int) -> Iterable[str]:
        regularizers = self.regularizers_at(interval).values()
        return sorted({side for each in regularizers for side in each.sides})

    def _named(self, log: Log) -> Log:
        return {name + self.suffix: value for name, value in log.items()}
