"""The baseline: the same networks and step, written the usual way and run eagerly.

The generator is made of timm's blocks. The discriminator and ADA use stock NCHW
convolutions with stock gradients, and Adam is torch's default.
"""
import copy
import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from timm.models.swin_transformer import SwinTransformerBlock
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from stransgan_mm.models.augments.bgc import Draws, random_colour, random_geometry
from stransgan_mm.models.layers.grids import resolutions
from stransgan_mm.ops.warp import SYM6, grid_sample


class Generator(nn.Module):

    def __init__(self, size: int, windows: dict[int, int]) -> None:
        super().__init__()
        self.stem = nn.Linear(256, 16 * 512)
        self.position = nn.Parameter(torch.zeros(4, 4, 512))
        self.stages = nn.ModuleList()
        for side in resolutions(size):
            dim, window = 512 if side < 64 else 128, windows.get(side, 4)
            self.stages.append(
                nn.Sequential(
                    *(Block(dim, 4, 2, qkv_bias=True) if side < 16 else SwinTransformerBlock(
                        dim, (side, side),
                        4,
                        window_size=window,
                        shift_size=i * window // 2,
                        mlp_ratio=2) for i in range(2))))
        self.to_rgb = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, 2 * dim), nn.GELU(), nn.Linear(2 * dim, 3))
        self.shortcut = nn.Linear(dim, 3)

    def forward(self, noise: Tensor) -> Tensor:
        x = self.stem(noise).view(-1, 4, 4, 512) + self.position
        for i, stage in enumerate(self.stages):
            if i:
                x = x.permute(0, 3, 1, 2)
                x = F.pixel_shuffle(x, 2) if i == 4 else F.interpolate(
                    x, scale_factor=2, mode='bilinear')
                x = x.permute(0, 2, 3, 1)
            x = stage(x.flatten(1, 2)).view(x.shape) if i < 2 else stage(x)
        return (self.shortcut(x) + self.to_rgb(x)).permute(0, 3, 1, 2)


class Conv(nn.Module):
    fir: Tensor

    def __init__(self,
                 in_dim: int,
                 out_dim: int,
                 kernel: int,
                 down: bool = False,
                 act: bool = True) -> None:
        super().__init__()
        self.kernel, self.down = kernel, down
        self.weight = nn.Parameter(torch.randn(out_dim, in_dim, kernel, kernel))
        self.bias = nn.Parameter(torch.zeros(out_dim)) if act else None
        taps = torch.tensor([1.0, 3, 3, 1])
        self.register_buffer('fir', (torch.outer(taps, taps) / 64).repeat(in_dim, 1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight / math.sqrt(self.weight[0].numel())
        if self.down:
            x = F.conv2d(x, self.fir, padding=1 + self.kernel // 2, groups=len(self.fir))
        x = F.conv2d(x, weight, self.bias, 1 + self.down, 0 if self.down else self.kernel // 2)
        return x if self.bias is None else F.leaky_relu(x, 0.2) * math.sqrt(2)


class Residual(nn.Module):

    def __init__(self, in_dim: int, out_dim: int) -> None:
        super().__init__()
        self.main = nn.Sequential(Conv(in_dim, in_dim, 3), Conv(in_dim, out_dim, 3, down=True))
        self.skip = Conv(in_dim, out_dim, 1, down=True, act=False)

    def forward(self, x: Tensor) -> Tensor:
        return (self.main(x) + self.skip(x)) / math.sqrt(2)


class Discriminator(nn.Module):

    def __init__(self, size: int) -> None:
        super().__init__()
        dims = [min(16384 // side, 512) for side in resolutions(size)[::-1]]
        self.blocks = nn.Sequential(
            Conv(3, dims[0], 1), *(Residual(*pair) for pair in pairwise(dims)))
        self.head = nn.Sequential(
            Conv(513, 512, 3), nn.Flatten(), nn.Linear(8192, 512), nn.LeakyReLU(0.2),
            nn.Linear(512, 1))

    def forward(self, images: Tensor) -> Tensor:
        x = self.blocks(images).float()
        std = (x.var(0, correction=0) + 1e-8).sqrt().mean()
        return self.head(torch.cat([x, std.expand(len(x), 1, 4, 4)], 1)).float()


def augment(images: Tensor, p: Tensor) -> Tensor:
    """ADA with separable convolutions, and a margin read from the batch's maps."""
    count, channels, _, side = images.shape
    draw = Draws(count, p)
    matrix = random_geometry(draw, side, side)
    linear, shift = matrix[:, :2, :2], matrix[:, :2, 2:]
    reach = (linear.abs().sum(2, keepdim=True) * (side - 1) / 2 + shift.abs()).max()
    margin = min(side - 1, max(0, math.ceil(reach + 6 - (side - 1) / 2)))
    taps = (images.new_tensor(SYM6) / sum(SYM6)).repeat(channels, 1, 1, 1)

    x = F.pad(images, [margin] * 4, 'reflect')
    x = F.pad(x[:, :, :, None, :, None], (0, 1, 0, 0, 0, 1)).flatten(4, 5).flatten(2, 3)
    x = F.conv2d(F.pad(x, (6, 5, 6, 5)), 2 * taps.flip(3), groups=channels)
    x = F.conv2d(x, 2 * taps.flip(3).mT, groups=channels)
    theta = torch.cat([linear * (side + 6), linear.sum(2, keepdim=True) / 2 + 2 * shift - 0.5], 2)
    grid = F.affine_grid(theta * 2 / x.shape[-1], [count, channels, 2 * side + 12, 2 * side + 12],
                         False)
    x = grid_sample(x, grid)[..., 1:-1, 1:-1]
    x = F.conv2d(
        F.conv2d(x, taps, stride=(1, 2), groups=channels), taps.mT, stride=(2, 1), groups=channels)
    colour, offset = random_colour(draw, channels)
    return (colour @ x.flatten(2) + offset).view(images.shape)


class Trainer:

    def __init__(self, size: int, windows: dict[int, int], p: float, device: torch.device,
                 bf16: bool) -> None:
        self.g, self.d = Generator(size, windows).to(device), Discriminator(size).to(device)
        self.average = copy.deepcopy(self.g).requires_grad_(False)
        self.adams: dict = {
            net: torch.optim.Adam(net.parameters(), 1e-4, (0.0, 0.99))
            for net in (self.g, self.d)
        }
        self.p, self.bf16 = torch.tensor(p, device=device), bf16

    def generate(self, noise: Tensor) -> Tensor:
        with torch.autocast(noise.device.type, torch.bfloat16, self.bf16):
            return self.g(noise).float()

    def judge(self, images: Tensor) -> Tensor:
        augmented = augment(images, self.p)
        with torch.autocast(images.device.type, torch.bfloat16, self.bf16):
            return self.d(augmented)

    def update(self, net: nn.Module, loss: Tensor) -> None:
        loss.backward(inputs=list(net.parameters()))
        self.adams[net].step()
        self.adams[net].zero_grad()

    def step(self, pixels: Tensor, with_r1: bool) -> None:
        real = pixels.to(self.p.device) / 127.5 - 1
        first, second = torch.randn(2, len(real), 256, device=real.device)
        self.update(self.g, F.softplus(-self.judge(self.generate(first))).mean())
        with torch.no_grad():
            fake = self.generate(second)
        self.update(self.d,
                    F.softplus(self.judge(fake)).mean() + F.softplus(-self.judge(real)).mean())
        if with_r1:
            gradient, = torch.autograd.grad(
                self.judge(real.requires_grad_()).sum(), real, create_graph=True)
            self.update(self.d, 8 * gradient.square().sum((1, 2, 3)).mean())
        with torch.no_grad():
            for average, weight in zip(self.average.parameters(), self.g.parameters(), strict=True):
                average.lerp_(weight, 0.002)
