from .biggan import BigGANDiscriminator
from .strans import STransDiscriminator
from .stylegan2 import StridedDiscriminator, StyleGAN2Discriminator

__all__ = [
    'BigGANDiscriminator', 'STransDiscriminator', 'StridedDiscriminator', 'StyleGAN2Discriminator'
]
