"""The Python interface. The command-line tools and the studio are thin wrappers around it."""
from ..config import load_config
from ..storage.directions import load_directions, save_directions
from ..storage.latents import Latents, load_latents, save_latents
from ..storage.trained_generator import TrainedGenerator
from ..utils.images import make_grid, save_grid, to_pil
from .attend import attention_maps
from .directions import find_directions
from .edit import mix, move, truncate, vary
from .evaluate import compare, evaluate, evaluate_many
from .export import export
from .generator import load_generator, load_image, load_training_data
from .interpolate import interpolate, save_video
from .nearest import nearest
from .prepare import prepare_data
from .project import project
from .sample import latents_for, sample, sample_latents
from .styles import join_latents, relabel
from .train import train

save_film = save_video

__all__ = [
    'Latents', 'TrainedGenerator', 'attention_maps', 'compare', 'evaluate', 'evaluate_many',
    'export', 'find_directions', 'interpolate', 'join_latents', 'latents_for', 'load_config',
    'load_directions', 'load_generator', 'load_image', 'load_latents', 'load_training_data',
    'make_grid', 'mix', 'move', 'nearest', 'prepare_data', 'project', 'relabel', 'sample',
    'sample_latents', 'save_directions', 'save_film', 'save_grid', 'save_latents', 'save_video',
    'to_pil', 'train', 'truncate', 'vary'
]
