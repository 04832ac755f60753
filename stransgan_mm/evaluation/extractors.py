"""What a feature extractor is, and the one that needs no weights."""
import hashlib

import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import check_count
from ..registry import EXTRACTORS
from ..utils.files import digest


class Extractor(nn.Module):
    """Maps ``(B, 3, H, W)`` RGB bytes to ``(B, D)`` features and optional logits.

    Attributes:
        name: Ends the names of its scores, as in ``fd_pixels``.
        has_logits: Whether it can give an Inception Score.
        is_fid_network: Whether its scores may be called FID, IS and KID.
        architectures: timm's names for the networks in it. Its scores flatter a generator that
            has trained against one of them.
    """
    name: str
    architectures: tuple[str, ...] = ()
    has_logits = False
    is_fid_network = False

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        raise NotImplementedError

    def fingerprint(self) -> str:
        """A digest of the weights, the plain attributes and the class."""
        weights = hashlib.sha256()
        for tensor in self.state_dict().values():
            weights.update(tensor.cpu().numpy().tobytes())
        settings = {
            name: value
            for name, value in vars(self).items()
            if isinstance(value, str | int | float) and name != 'training'
        }
        return digest(type(self).__qualname__, settings, weights.hexdigest())


@EXTRACTORS.register_module()
class Pixels(Extractor):
    """The image averaged down to ``size`` by ``size``. It tracks shape, not texture."""

    def __init__(self, size: int = 16) -> None:
        super().__init__()
        check_count("The pixel extractor's size", size)
        self.size = size
        self.name = 'pixels' if size == 16 else f'pixels{size}'

    def forward(self, images: Tensor) -> tuple[Tensor, None]:
        return F.adaptive_avg_pool2d(images / 255, self.size).flatten(1), None
