"""Images from where people keep them, decoded once and served as bytes."""
from .dataset import ImageDataset
from .description import DataDescription
from .mmagic import build_dataset
from .sampler import SeekableSampler

__all__ = ['DataDescription', 'ImageDataset', 'SeekableSampler', 'build_dataset']
