from .biggan import BigGANDiscriminator
from .strans import STransDiscriminator
from .stylegan2 import StyleGAN2Discriminator

__all__ = ['BigGANDiscriminator', 'STransDiscriminator', 'StyleGAN2Discriminator']
