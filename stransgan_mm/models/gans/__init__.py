from .ema import GeneratorEMA
from .gan import GAN
from .preprocessor import GANDataPreprocessor

__all__ = ['GAN', 'GANDataPreprocessor', 'GeneratorEMA']
