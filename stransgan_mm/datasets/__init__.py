"""Images from where people keep them, decoded once and served as bytes."""
from .dataset import ImageDataset
from .sampler import SeekableSampler

__all__ = ['ImageDataset', 'SeekableSampler']
