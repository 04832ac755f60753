"""Networks, losses, augmentations, and the GAN that trains them."""
from .augments import ADA, DiffAugment
from .discriminators import (
    BigGANDiscriminator,
    FeatureDiscriminator,
    STransDiscriminator,
    StridedDiscriminator,
    StyleGAN2Discriminator,
)
from .gans import GAN
from .generators import STransGenerator
from .layers import AdaNorm, GroupedAttention
from .losses import AdversarialLoss, Regularizer

__all__ = [
    'ADA', 'GAN', 'AdaNorm', 'AdversarialLoss', 'BigGANDiscriminator', 'DiffAugment',
    'FeatureDiscriminator', 'GroupedAttention', 'Regularizer', 'STransDiscriminator',
    'STransGenerator', 'StridedDiscriminator', 'StyleGAN2Discriminator'
]
