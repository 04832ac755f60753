"""A generator with the description of its data: from a checkpoint, or as a .safetensors export."""
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import safetensors.torch
import torch
from torch import Tensor, nn

from ..datasets import DataDescription
from ..datasets.description import location_key
from ..errors import UserError
from ..models.styles import from_styles, stacked_styles
from ..utils.files import atomic_write
from ..utils.settings import replaced, to_plain
from . import format1
from .hub import locate
from .locations import HIDDEN, hidden_keys, without_locations
from .saved_run import SavedRun, is_export, read_run
from .schema import FORMAT_VERSION
from .versions import check_version
from .weights import State, build_stored, part_of

RECIPE = ('model', 'optim_wrapper', 'param_scheduler', 'train_cfg')


class TrainedGenerator(nn.Module):
    """``generator(noise, label=None)`` gives ``(B, C, H, W)`` in about [-1, 1].

    In place of the noise it takes the styles of :meth:`map_noise`, which hold the class. Inputs
    are moved to its device and cast to its dtype.

    The network's own attributes, such as its stages, and its ``state_dict`` show through.

    Attributes:
        description: The network's config, with every default written out.
        data: What it was trained on, and ``data_path`` where that is, if it is known.
        source: The file that it came from.
        trained_against: The pretrained models that its discriminators have used.
        recipe: The run's training settings, if it came from a checkpoint.
    """

    def __init__(self,
                 network: nn.Module,
                 description: dict,
                 data: DataDescription,
                 iteration: int = 0,
                 source: Path | None = None,
                 data_path: str | None = None,
                 trained_against: Sequence[str] = ()) -> None:
        super().__init__()
        self.network: Any = network
        self.description, self.data, self.iteration = description, data, iteration
        self.source, self.data_path = source, data_path
        self.trained_against = list(trained_against)
        self.noise_size = cast(int, network.noise_size)
        self.size, self.classes = data.size, data.classes
        self.has_styles: bool = getattr(network, 'has_styles', False)
        self.recipe: dict | None = None
        self.train(network.training)

    def forward(self, noise: Tensor, label: Tensor | None = None, **options: Any) -> Tensor:
        if noise.ndim == 3 and self.has_styles:
            return from_styles(self.network, self._fitted(noise))
        return self.network(self._fitted(noise), self._fitted(label), **options)

    def map_noise(self, noise: Tensor, label: Tensor | None = None) -> Tensor:
        """``(B, *style_shape)``. Without styles, that is the noise as a single stage."""
        if not self.has_styles:
            return noise[:, None]
        return stacked_styles(self.network, self._fitted(noise), self._fitted(label))

    def _fitted(self, x: Tensor | None) -> Any:
        if x is None:
            return None
        weight = next(self.parameters())
        return x.to(weight) if x.is_floating_point() else x.to(weight.device)

    @property
    def style_shape(self) -> tuple[int, int]:
        """Stages and width."""
        if not self.has_styles:
            return 1, self.noise_size
        class_dim = self.class_embedding.embedding_dim if self.num_classes else 0
        return len(self.style_sides), self.noise_size + class_dim

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name == 'network' or name.startswith('_'):
                raise
            return getattr(self.network, name)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get('prefix'):  # A parent module will load it by its full names.
            return super().state_dict(*args, **kwargs)
        return self.network.state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.network.load_state_dict(*args, **kwargs)

    @property
    def inputs(self) -> list[str | Path | None]:
        """What a command that uses this generator must not write over, or into."""
        return [self.source, self.data_path]


def read_generator(source: str | Path) -> TrainedGenerator:
    path = locate(source)
    return _read_export(path) if is_export(path) else generator_of(read_run(path))


def generator_of(run: SavedRun) -> TrainedGenerator:
    """The EMA generator."""
    checkpoint = run.checkpoint
    dataset = checkpoint['config']['train_dataloader']['dataset']
    place = dataset.get(location_key(dataset))
    state = part_of(checkpoint['state_dict'], 'generator_ema')
    generator = _assemble(checkpoint['networks']['generator'], state, run.data, run.iteration,
                          run.path, None if place == HIDDEN else place, run.trained_against)
    generator.recipe = {name: checkpoint['config'].get(name) for name in RECIPE}
    return generator


def _assemble(description: dict, state: State, data: DataDescription, iteration: int, source: Path,
              data_path: str | None, trained_against: list[str]) -> TrainedGenerator:
    for key in hidden_keys(description):
        description = replaced(description, key, None)
    network = build_stored(description, state)
    return TrainedGenerator(network, description, data, iteration, source, data_path,
                            trained_against)


def write_export(generator: TrainedGenerator, path: Path) -> None:
    facts = dict(
        format_version=FORMAT_VERSION,
        config=generator.description,
        classes=generator.classes,
        iteration=generator.iteration,
        trained_against=generator.trained_against,
        data=asdict(generator.data))
    metadata = dict(stransgan_mm=json.dumps(without_locations(to_plain(facts))))
    tensors = {key: value.cpu().contiguous() for key, value in generator.state_dict().items()}
    with atomic_write(path) as file:
        file.write(safetensors.torch.save(tensors, metadata))


def _read_export(path: Path) -> TrainedGenerator:
    try:
        with safetensors.safe_open(path, 'pt') as file:
            facts = json.loads((file.metadata() or {}).get('stransgan_mm', '{}'))
        state = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, ValueError) as error:
        raise UserError(f'{path} is damaged, or is not a safetensors file.') from error
    check_version(path, facts.get('format_version'), FORMAT_VERSION)
    if facts['format_version'] == 1:
        facts = format1.migrate_export(facts)
    data = DataDescription(**facts['data'])
    return _assemble(facts['config'], state, data, facts['iteration'], path, None,
                     facts.get('trained_against', []))
