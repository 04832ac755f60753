"""What the two players minimise, as functions of the discriminator's logits."""
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS


class AdversarialLoss(nn.Module):
    # Whether each fake is compared with a real image of its class. Only then is the
    # generator's loss given real logits.
    paired = False

    def generator(self, fake: Tensor, real: Tensor | None) -> Tensor:
        raise NotImplementedError

    def discriminator(self, fake: Tensor, real: Tensor) -> Tensor:
        raise NotImplementedError

    def real_margin(self, fake: Tensor, real: Tensor) -> Tensor:
        """Positive where the discriminator is right about a real image. ADA steers by its sign.

        A paired loss sees only differences of logits, so a logit's own sign means nothing there.
        """
        return real - fake if self.paired else real


@MODELS.register_module()
class NonSaturatingLoss(AdversarialLoss):
    """The logistic loss of StyleGAN2."""

    def generator(self, fake: Tensor, real: Tensor | None) -> Tensor:
        return F.softplus(-fake).mean()

    def discriminator(self, fake: Tensor, real: Tensor) -> Tensor:
        return F.softplus(fake).mean() + F.softplus(-real).mean()


@MODELS.register_module()
class HingeLoss(AdversarialLoss):
    """The loss of BigGAN."""

    def generator(self, fake: Tensor, real: Tensor | None) -> Tensor:
        return -fake.mean()

    def discriminator(self, fake: Tensor, real: Tensor) -> Tensor:
        return F.relu(1 + fake).mean() + F.relu(1 - real).mean()


@MODELS.register_module()
class RelativisticLoss(AdversarialLoss):
    """The loss of R3GAN, which needs both R1 and R2 to converge."""
    paired = True

    def generator(self, fake: Tensor, real: Tensor | None) -> Tensor:
        assert real is not None
        return F.softplus(real - fake).mean()

    def discriminator(self, fake: Tensor, real: Tensor) -> Tensor:
        return F.softplus(fake - real).mean()
