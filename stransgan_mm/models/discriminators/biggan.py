"""The discriminator of BigGAN."""
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import UserError
from ...registry import MODELS
from ...utils.hardware import conv_layout, full_precision, widen
from ...utils.sizes import Size
from ..layers.grids import resolutions
from ..layers.labels import require_label
from ..layers.spectral import spectral

# For each resolution: the blocks' widths in units of `channels`, and how many pool.
ARCHITECTURES = {
    32: ((4, 4, 4, 4), 2),
    64: ((1, 2, 4, 8, 16), 4),
    128: ((1, 2, 4, 8, 16, 16), 5),
    256: ((1, 2, 4, 8, 8, 16, 16), 6),
}


def _conv(in_dim: int, out_dim: int, kernel: int, bias: bool = True) -> nn.Conv2d:
    return spectral(nn.Conv2d(in_dim, out_dim, kernel, padding=kernel // 2, bias=bias))


class ResidualBlock(nn.Module):

    def __init__(self, in_dim: int, out_dim: int, pool: bool, first: bool) -> None:
        super().__init__()
        self.act = nn.Identity() if first else nn.ReLU()
        self.conv1 = _conv(in_dim, out_dim, 3)
        self.conv2 = _conv(out_dim, out_dim, 3)
        self.pool = nn.AvgPool2d(2) if pool else nn.Identity()
        self.skip = _conv(in_dim, out_dim, 1) if pool or in_dim != out_dim else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        main = self.pool(self.conv2(F.relu(self.conv1(self.act(x)))))
        return main + self.skip(self.pool(x))  # Pooling commutes with a 1x1 convolution.


class SelfAttention(nn.Module):
    """SAGAN's single head, with pooled keys and values and unscaled logits."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = _conv(dim, dim // 8, 1, bias=False)
        self.key = _conv(dim, dim // 8, 1, bias=False)
        self.value = _conv(dim, dim // 2, 1, bias=False)
        self.proj = _conv(dim // 2, dim, 1, bias=False)
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        q = self.query(x).flatten(2).mT
        k = F.max_pool2d(self.key(x), 2).flatten(2)
        v = F.max_pool2d(self.value(x), 2).flatten(2).mT
        attended = (q @ k).softmax(dim=-1) @ v
        return x + self.gain * self.proj(attended.mT.unflatten(2, x.shape[2:]))


@MODELS.register_module()
class BigGANDiscriminator(nn.Module):
    """Spectrally normalised residual blocks, with a class projection.

    Args:
        channels: BigGAN's ``ch``.
        attention_at: The resolution that has a self-attention layer, if it is reached.
        num_classes: 0 for an unconditional discriminator.
    """

    def __init__(self,
                 size: Size = 128,
                 in_channels: int = 3,
                 channels: int = 96,
                 attention_at: int | None = 64,
                 num_classes: int = 0) -> None:
        super().__init__()
        resolution = resolutions(size)[-1]
        if resolution not in ARCHITECTURES:
            raise UserError(f"BigGAN's discriminator has the resolutions {list(ARCHITECTURES)}, "
                            f'and the size {size} counts as {resolution}.')
        factors, pools = ARCHITECTURES[resolution]
        self.blocks = nn.Sequential()
        dim = in_channels
        for i, factor in enumerate(factors):
            self.blocks.append(ResidualBlock(dim, channels * factor, i < pools, i == 0))
            dim = channels * factor
            if i < pools and resolution >> (i + 1) == attention_at:
                self.blocks.append(SelfAttention(dim))
        self.out = spectral(nn.Linear(dim, 1))
        self.class_embedding = spectral(nn.Embedding(num_classes, dim)) if num_classes else None

    def forward(self, images: Tensor, label: Tensor | None = None) -> Tensor:
        """``(B, C, H, W)`` and class indices to ``(B, 1)`` logits."""
        x = self.blocks(conv_layout(images))
        with full_precision(x):
            features = F.relu(widen(x)).sum((2, 3))
            logits = self.out(features)
            if self.class_embedding is None:
                return logits
            direction = self.class_embedding(require_label(label))
            return logits + (features * direction).sum(1, keepdim=True)
