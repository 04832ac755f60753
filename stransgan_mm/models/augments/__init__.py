from .ada import ADA
from .diffaugment import DiffAugment

__all__ = ['ADA', 'DiffAugment']
