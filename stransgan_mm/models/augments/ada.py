"""Adaptive discriminator augmentation (Karras et al., 2020)."""
import torch
from torch import Tensor, nn

from ...errors import UserError, check_count
from ...ops.warp import warp
from ...registry import MODELS
from .bgc import Draws, random_colour, random_geometry


@MODELS.register_module()
class ADA(nn.Module):
    """The ``bgc`` pipeline, and the controller of its probability p.

    Args:
        target: p rises while r is above it. r is the mean sign of the real images' logits, or
            under a relativistic loss, of their lead over the fakes.
        interval: Iterations between adjustments.
        speed_kimg: Thousands of images that it takes p to move by 1.
        max_p: The ceiling. Beyond 1, p would change nothing but the time to come back.
        fixed_p: A constant p, in place of the controller.
    """
    p: Tensor
    sign_sum: Tensor
    image_count: Tensor

    def __init__(self,
                 target: float = 0.6,
                 interval: int = 4,
                 speed_kimg: float = 500,
                 max_p: float = 1.0,
                 fixed_p: float | None = None) -> None:
        super().__init__()
        check_count("ADA's interval", interval)
        if not (0 <= max_p <= 1 and 0 <= (fixed_p or 0) <= 1):
            raise UserError("ADA's max_p and fixed_p are probabilities, from 0 to 1.")
        self.target, self.interval, self.speed_kimg = target, interval, speed_kimg
        self.bounds = (0.0, max_p) if fixed_p is None else (fixed_p, fixed_p)
        for name in 'p', 'sign_sum', 'image_count':
            self.register_buffer(name, torch.zeros(()))

    def forward(self, images: Tensor) -> Tensor:
        count, channels, height, width = images.shape
        draw = Draws(count, self.p.clamp(*self.bounds).to(images.dtype))
        images = warp(images, random_geometry(draw, height, width))
        matrix, offset = random_colour(draw, min(channels, 3))
        if channels == 4:  # Alpha passes through.
            colour = torch.baddbmm(offset, matrix, images[:, :3].flatten(2))
            return torch.cat([colour.view(count, 3, height, width), images[:, 3:]], dim=1)
        return torch.baddbmm(offset, matrix, images.flatten(2)).view(images.shape)

    def adapt(self, r: Tensor, batch: int, iteration: int) -> dict[str, Tensor]:
        """Take note of one iteration's r, over all ranks, and return what to log."""
        self.sign_sum += r * batch
        self.image_count += batch
        if (iteration + 1) % self.interval == 0:
            direction = (self.sign_sum / self.image_count - self.target).sign()
            self.p += direction * self.image_count / (self.speed_kimg * 1000)
            self.sign_sum.zero_()
            self.image_count.zero_()
        return dict(ada_p=self.p.clamp_(*self.bounds).clone())
