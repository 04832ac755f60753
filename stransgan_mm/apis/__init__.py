"""The Python interface. The command-line tools are thin wrappers around it."""
from ..config import load_config
from .evaluate import compare, evaluate
from .generator import load_generator
from .prepare import prepare_data
from .sample import sample
from .train import train

__all__ = [
    'compare', 'evaluate', 'load_config', 'load_generator', 'prepare_data', 'sample', 'train'
]
