"""StyleGAN2's generator (Karras et al., 2020), small enough to race ours on a CPU.

It has the mapping network, weight demodulation, per-pixel noise, filtered upsampling and skips
to RGB. As in StyleGAN2-ADA's CIFAR-10 recipe, it has two mapping layers and neither style
mixing nor a path-length term. It scales activations where NVIDIA's sampler builds a kernel
for each image, which is the same function and the faster form in training.
"""
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stransgan_mm.errors import UserError
from stransgan_mm.models.layers.equalized import SLOPE, EqualLinear
from stransgan_mm.models.layers.grids import resolutions
from stransgan_mm.ops.resample import blur
from stransgan_mm.registry import MODELS
from stransgan_mm.utils.hardware import conv_layout


class StyledConv(nn.Module):
    fixed_noise: Tensor

    def __init__(self, in_dim: int, out_dim: int, style_dim: int, side: int, up: bool) -> None:
        super().__init__()
        self.up = up
        self.affine = EqualLinear(style_dim, in_dim)
        self.weight = nn.Parameter(torch.randn(out_dim, in_dim, 3, 3))
        self.bias = nn.Parameter(torch.zeros(out_dim, 1, 1))
        self.noise_strength = nn.Parameter(torch.zeros(()))
        self.register_buffer('fixed_noise', torch.randn(side, side))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        style = 1 + self.affine(w)
        demodulation = (style.square() @ self.weight.square().sum((2, 3)).T + 1e-8).rsqrt()
        x = conv_layout(x * style[:, :, None, None])
        if self.up:
            x = blur(F.conv_transpose2d(x, self.weight.transpose(0, 1), stride=2), padding=1)
        else:
            x = F.conv2d(x, self.weight, padding=1)
        noise = torch.randn_like(x[:, :1]) if self.training else self.fixed_noise
        # The activation's gain, and the filter's, are folded into the small factors.
        scale = demodulation[:, :, None, None] * (4 if self.up else 1) * 2**0.5
        x = (x * scale.to(x.dtype)).add_((noise * (self.noise_strength * 2**0.5)).to(x.dtype))
        return F.leaky_relu_(x.add_((self.bias * 2**0.5).to(x.dtype)), SLOPE)


class StyledRGB(nn.Module):

    def __init__(self, dim: int, channels: int, style_dim: int) -> None:
        super().__init__()
        self.affine = EqualLinear(style_dim, dim)
        self.weight = nn.Parameter(torch.randn(channels, dim))
        self.bias = nn.Parameter(torch.zeros(channels, 1))

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        weight = self.weight * ((1 + self.affine(w)) * x.shape[1]**-0.5)[:, None]
        return torch.baddbmm(self.bias, weight, x.flatten(2)).unflatten(2, x.shape[2:])


@MODELS.register_module()
class PeerGenerator(nn.Module):
    """Unconditional. ``widths`` has a value for each resolution from 4x4, or more."""

    def __init__(self,
                 size: int,
                 out_channels: int,
                 noise_size: int,
                 widths: Sequence[int],
                 num_classes: int = 0) -> None:
        super().__init__()
        if num_classes:
            raise UserError("The peer is unconditional: set model.generator.num_classes=0.")
        widths = widths[:len(resolutions(size))]
        self.size, self.out_channels, self.noise_size = size, out_channels, noise_size
        self.mapping = nn.Sequential(
            *(EqualLinear(noise_size, noise_size, activate=True, multiplier=0.01)
              for _ in range(2)))
        self.constant = nn.Parameter(torch.randn(1, widths[0], 4, 4))
        self.stages = nn.ModuleList(
            [nn.ModuleList([StyledConv(widths[0], widths[0], noise_size, 4, up=False)])])
        for i, (before, dim) in enumerate(pairwise(widths)):
            self.stages.append(
                nn.ModuleList([
                    StyledConv(before, dim, noise_size, 8 << i, up=True),
                    StyledConv(dim, dim, noise_size, 8 << i, up=False)
                ]))
        self.to_rgb = nn.ModuleList(StyledRGB(dim, out_channels, noise_size) for dim in widths)

    def forward(self, noise: Tensor, label: None = None) -> Tensor:
        w = self.mapping(noise * (noise.square().mean(1, keepdim=True) + 1e-8).rsqrt())
        x, images = self.constant, None
        for stage, to_rgb in zip(self.stages, self.to_rgb, strict=True):
            for conv in stage.children():
                x = conv(x, w)
            below = 0 if images is None else F.interpolate(images, scale_factor=2, mode='bilinear')
            images = below + to_rgb(x, w)
        assert images is not None
        return images.float()
