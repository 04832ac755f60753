"""The averaged generator, which every sample and score comes from."""
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...errors import UserError
from ...registry import MODELS
from ..layers.norms import AdaBN


@MODELS.register_module()
class GeneratorEMA:
    """An exponential average, counted in images so that the batch does not change it.

    Args:
        half_life_kimg: In thousands of images.
        rampup: Caps the half-life at this share of the images seen so far.
        start_kimg: Until then the average is a plain copy.
        standing_batches: Batches that settle the statistics of batch norms.
    """

    def __init__(self,
                 half_life_kimg: float = 20,
                 rampup: float | None = None,
                 start_kimg: float = 0,
                 standing_batches: int = 16) -> None:
        if half_life_kimg < 0 or (rampup or 0) < 0 or standing_batches < 1:
            raise UserError("The EMA's half_life_kimg and rampup cannot be negative, and "
                            'standing_batches must be 1 or more.')
        self.half_life_kimg, self.rampup = half_life_kimg, rampup
        self.start_kimg, self.standing_batches = start_kimg, standing_batches

    def decay(self, batch: int, images_seen: int) -> float:
        if images_seen < self.start_kimg * 1000:
            return 0.0
        half_life = self.half_life_kimg * 1000
        if self.rampup is not None:
            half_life = min(half_life, self.rampup * images_seen)
        return 0.5**(batch / max(half_life, 1e-8))

    @torch.no_grad()
    def update(self, average: list[Tensor], current: list[Tensor], batch: int,
               images_seen: int) -> None:
        torch._foreach_lerp_(average, current, 1 - self.decay(batch, images_seen))

    @torch.no_grad()
    def settle(self, average: nn.Module, current: nn.Module, draw: Callable[[int, torch.Generator],
                                                                            tuple]) -> None:
        """Bring the average's buffers up to date, before it is sampled or saved.

        Batch statistics of the trained weights do not suit the averaged ones, so these
        are measured afresh (BigGAN's standing statistics), on the same inputs each time.
        """
        for target, source in zip(average.buffers(), current.buffers(), strict=True):
            target.copy_(source)
        norms = [module for module in average.modules() if isinstance(module, AdaBN)]
        if not norms:
            return
        stream = torch.Generator(norms[0].running_mean.device).manual_seed(0)
        for count in range(1, self.standing_batches + 1):
            for norm in norms:
                norm.train().momentum = 1 / count
            average(*draw(norms[0].group_size, stream))
        average.eval()
