"""Builds a generator or a discriminator, and adapts mmagic's to our conventions.

mmagic's networks see and make BGR, so that its pretrained weights keep their colours.
"""
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import UserError
from ..registry import MODELS
from ..utils.mmagic import build_mmagic, is_mmagic

MMAGIC_GENERATORS = ('mmagic.StyleGAN2Generator', 'mmagic.StyleGANv2Generator')
MMAGIC_DISCRIMINATORS = ('mmagic.StyleGAN2Discriminator', 'mmagic.StyleGANv2Discriminator',
                         'mmagic.BigGANDiscriminator')


class MMagicGenerator(nn.Module):
    num_classes = 0

    def __init__(self, cfg: dict) -> None:
        super().__init__()
        if cfg['type'] not in MMAGIC_GENERATORS or cfg.get('cond_size'):
            raise UserError(
                f"Of mmagic's generators, the unconditional {MMAGIC_GENERATORS[0]} is supported.")
        self.net = build_mmagic(MODELS, cfg)
        self.size, self.out_channels = self.net.out_size, self.net.out_channels
        self.noise_size = self.net.noise_size

    def forward(self, noise: Tensor, label: None = None) -> Tensor:
        # Outside training its per-pixel noise is fixed, so that a seed has one picture.
        return self.net(noise, randomize_noise=self.training).flip(1)


class MMagicDiscriminator(nn.Module):

    def __init__(self, cfg: dict) -> None:
        super().__init__()
        self.net = build_mmagic(MODELS, cfg)
        if hasattr(self.net, 'init_weights'):
            self.net.init_weights()
        self.one_hot = cfg.get('cond_size')

    def forward(self, images: Tensor, label: Tensor | None = None) -> Tensor:
        images = images.flip(1).contiguous()
        if label is None:
            return self.net(images)
        return self.net(images, F.one_hot(label, self.one_hot).float() if self.one_hot else label)


def build_generator(cfg: dict) -> nn.Module:
    return MMagicGenerator(cfg) if is_mmagic(cfg) else MODELS.build(cfg)


def build_discriminator(cfg: dict) -> nn.Module:
    return MMagicDiscriminator(cfg) if is_mmagic(cfg) else MODELS.build(cfg)
