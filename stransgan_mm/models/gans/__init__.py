from .adversary import Adversary
from .ema import GeneratorEMA
from .gan import GAN
from .preprocessor import GANDataPreprocessor

__all__ = ['GAN', 'Adversary', 'GANDataPreprocessor', 'GeneratorEMA']
