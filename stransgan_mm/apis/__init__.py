"""The Python interface. The command-line tools are thin wrappers around it."""
from ..config import load_config
from ..storage.latents import Latents, load_latents, save_latents
from ..storage.trained_generator import TrainedGenerator
from ..utils.images import save_grid
from .evaluate import compare, evaluate, evaluate_many
from .export import export
from .generator import load_generator, load_training_data
from .interpolate import interpolate, save_video
from .nearest import nearest
from .prepare import prepare_data
from .project import project
from .sample import latents_for, sample, sample_latents
from .train import train

save_film = save_video

__all__ = [
    'Latents', 'TrainedGenerator', 'compare', 'evaluate', 'evaluate_many', 'export', 'interpolate',
    'latents_for', 'load_config', 'load_generator', 'load_latents', 'load_training_data', 'nearest',
    'prepare_data', 'project', 'sample', 'sample_latents', 'save_film', 'save_grid', 'save_latents',
    'save_video', 'train'
]
