"""Edit directions that are found without labels."""
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import UserError, check_count
from ..models import STransGenerator
from ..storage.trained_generator import TrainedGenerator
from .styles import probe_styles, stages_of


def find_directions(generator: TrainedGenerator,
                    count: int = 8,
                    part: str = 'all',
                    split: int | None = None) -> dict[str, Tensor]:
    """The strongest ways in which the pictures differ, named '1', '2' and so on.

    With a mapping network they are GANSpace's, and without one SeFa's. Each is one standard
    deviation long, and leaves the class alone.

    Args:
        part: 'coarse' or 'fine' restricts them to the stages before ``split``, or from it on.
    """
    check_count('The number of directions', count)
    if count > generator.noise_size:
        raise UserError(f'This generator has {generator.noise_size} directions, not {count}.')
    if not isinstance(generator.network, STransGenerator):
        raise UserError('Edit directions are found for an STransGenerator only, and this is a '
                        f'{type(generator.network).__name__}.')
    stages = stages_of(generator, part, split)
    found = (_ganspace if generator.mapping else _sefa)(generator, count)
    # An eigenvector's sign is arbitrary, so the largest value is made positive.
    last = found[:, -1]
    found = found * last.gather(1, last.abs().argmax(1, keepdim=True)).sign()[:, None]
    found = F.pad(found.float(), (0, generator.style_shape[1] - generator.noise_size)) * stages
    return {str(number): direction for number, direction in enumerate(found, 1)}


def _principal_axes(rows: Tensor, count: int) -> Tensor:
    """``(count, D)`` unit vectors, along which ``(N, D)`` rows are longest."""
    return torch.linalg.eigh(rows.T @ rows).eigenvectors.T.flip(0)[:count]


def _ganspace(generator: TrainedGenerator, count: int) -> Tensor:
    """Härkönen et al. (2020): the principal components of the mapped noise.

    The stem also sees the noise itself, so each stage's share is found by regression.
    """
    styles = probe_styles(generator)[..., :generator.noise_size].double()
    styles -= styles.mean(0)
    scores = styles[:, -1] @ _principal_axes(styles[:, -1], count).T
    return torch.einsum('nc,nsd->csd', F.normalize(scores, dim=0), styles) / len(styles)**0.5


def _sefa(generator: TrainedGenerator, count: int) -> Tensor:
    """Shen and Zhou (2021): the directions of the noise that the first layer stretches most."""
    axes = _principal_axes(generator.stem.weight.detach().cpu().double(), count)
    return axes[:, None].expand(-1, generator.style_shape[0], -1)
