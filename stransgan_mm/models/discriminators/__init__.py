from .biggan import BigGANDiscriminator
from .features import FeatureDiscriminator
from .strans import STransDiscriminator
from .stylegan2 import StridedDiscriminator, StyleGAN2Discriminator

__all__ = [
    'BigGANDiscriminator', 'FeatureDiscriminator', 'STransDiscriminator', 'StridedDiscriminator',
    'StyleGAN2Discriminator'
]
