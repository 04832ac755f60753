"""A checkpoint together with what its work directory adds: locations, and newer settings."""
from dataclasses import dataclass
from pathlib import Path

from ..datasets import DataDescription
from ..errors import UserError
from .checkpoint import read_checkpoint
from .hub import locate
from .locations import with_locations
from .run_record import read_record
from .schema import Checkpoint

SUPERSEDED = 'superseded_'  # Starts the name of a folder of checkpoints that a run went back from.


@dataclass(frozen=True)
class SavedRun:
    """In ``checkpoint``, each location that the work directory knows is back in its place."""
    path: Path
    checkpoint: Checkpoint

    @property
    def iteration(self) -> int:
        return self.checkpoint['meta']['iter']

    @property
    def trained_against(self) -> list[str]:
        return self.checkpoint['meta'].get('trained_against', [])

    @property
    def data(self) -> DataDescription:
        return DataDescription(**self.checkpoint['meta']['data'])


def is_export(path: Path) -> bool:
    return path.suffix.lower() == '.safetensors'


def read_run(source: str | Path) -> SavedRun:
    path = locate(source)
    if path.suffix.lower() == '.onnx':
        raise UserError(f'{path} is an ONNX export, which is for other runtimes and cannot be read '
                        'back. Give the checkpoint or a .safetensors export.')
    if is_export(path):
        raise UserError(f'{source} holds a generator only, and this needs a checkpoint.')
    checkpoint, folder = read_checkpoint(path), path.resolve().parent
    if folder.name.startswith(SUPERSEDED):
        folder = folder.parent
    if record := read_record(folder):
        checkpoint = with_locations(checkpoint, record.locations, folder)
    return SavedRun(path, checkpoint)


def last_launch(folder: Path, iteration: int) -> dict | None:
    """The ``config`` and ``origin`` of a launch that started at ``iteration`` and saved nothing."""
    record = read_record(folder)
    if record is None or record.start != iteration:
        return None
    return with_locations(record.settings, record.locations, folder)
