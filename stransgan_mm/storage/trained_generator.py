"""A generator with the description of its data: from a checkpoint, or as a .safetensors export."""
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import safetensors.torch
from torch import Tensor, nn

from ..datasets import DataDescription
from ..datasets.description import location_key
from ..errors import UserError
from ..utils.files import atomic_write
from ..utils.settings import replaced, to_plain
from . import format1
from .checkpoint import find_checkpoint
from .locations import HIDDEN, hidden_keys, without_locations
from .saved_run import SavedRun, read_run
from .schema import FORMAT_VERSION
from .versions import check_version
from .weights import State, build_stored, part_of


class TrainedGenerator(nn.Module):
    """``generator(noise, label=None)`` gives ``(B, C, H, W)`` in about [-1, 1].

    The network's own attributes, such as its stages, and its ``state_dict`` show through.

    Attributes:
        description: The network's config, with every default written out.
        data: What it was trained on, and ``data_path`` where that is, if it is known.
        source: The file that it came from.
        trained_against: The pretrained models that its discriminators have used.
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
        self.train(network.training)

    def forward(self, noise: Tensor, label: Tensor | None = None, **options: Any) -> Tensor:
        return self.network(noise, label, **options)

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


def is_export(path: Path) -> bool:
    return path.suffix.lower() == '.safetensors'


def read_generator(source: str | Path) -> TrainedGenerator:
    path = find_checkpoint(source)
    return _read_export(path) if is_export(path) else generator_of(read_run(path))


def generator_of(run: SavedRun) -> TrainedGenerator:
    """The EMA generator."""
    checkpoint = run.checkpoint
    dataset = checkpoint['config']['train_dataloader']['dataset']
    place = dataset.get(location_key(dataset))
    return _assemble(checkpoint['networks']['generator'],
                     part_of(checkpoint['state_dict'], 'generator_ema'), run.data, run.iteration,
                     run.path, None if place == HIDDEN else place, run.trained_against)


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
