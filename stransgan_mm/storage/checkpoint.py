"""Finding, writing and reading checkpoints. What they hold is in schema.py."""
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..errors import UserError
from ..utils.files import atomic_write
from . import format1
from .schema import FORMAT_VERSION, Checkpoint
from .versions import check_version

LAST = 'last_checkpoint'
NAME = re.compile(r'(best_.+_)?iter_(\d+)\.pth')


def list_checkpoints(folder: Path) -> list[tuple[int, Path]]:
    """The checkpoints of a work directory with their iterations, the newest last."""
    paths = (path for path in folder.glob('*.pth') if NAME.fullmatch(path.name))
    return sorted((iteration_of(path), path) for path in paths)


def iteration_of(path: Path) -> int:
    return int(path.stem.rpartition('_')[2])


def newest_checkpoint(folder: Path) -> Path | None:
    """After a run has gone back, its best checkpoint may lie ahead. That one is not its newest."""
    found = [path for _, path in list_checkpoints(folder)]
    last = (folder / LAST).read_text(errors='replace') if (folder / LAST).is_file() else ''
    if folder / last in found:
        found = [path for path in found if path.name == last or not is_best(path)]
    return found[-1] if found else None


def is_best(path: Path) -> bool:
    return path.name.startswith('best_')


def mark_last(path: Path) -> None:
    with atomic_write(path.with_name(LAST)) as file:
        file.write(path.name.encode())


def find_checkpoint(path: str | Path) -> Path:
    """A file as it is, or a work directory's newest checkpoint."""
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f'The checkpoint {path} does not exist.')
    if not path.is_dir():
        return path
    if (newest := newest_checkpoint(path)) is None:
        raise UserError(f'There is no checkpoint in {path}.')
    return newest


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    if not _is_finite(checkpoint):
        raise UserError(f'{path.name} was not saved, because the weights or the optimisers hold '
                        'values that are not finite. Resume from the last checkpoint with lower '
                        'learning rates.')
    try:
        with atomic_write(path) as file:
            torch.save({'format_version': FORMAT_VERSION, **_on_the_cpu(checkpoint)}, file)
    except (OSError, RuntimeError) as error:  # torch reports a failed write as the latter.
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise UserError(f'{path} could not be written ({cause}). Earlier checkpoints are intact: '
                        'make room on the disk and go on with --resume.') from error


def _on_the_cpu(value: Any) -> Any:
    """So that a plain ``torch.load`` works on any machine."""
    return tree_map_only(Tensor, Tensor.cpu, value)


def _is_finite(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_finite, value.values()))
    return not isinstance(value, Tensor) or bool(value.isfinite().all())


def read_checkpoint(path: str | Path) -> Checkpoint:
    """Load without running any code from the file, and bring it up to today's format."""
    path = find_checkpoint(path)
    if not _is_whole(path):
        good = (other for _, other in reversed(list_checkpoints(path.parent)) if _is_whole(other))
        newest = next(good, None)
        advice = f' The newest good one is {newest}' if newest else ''
        raise UserError(f'The checkpoint {path} is damaged, or is not a checkpoint.{advice}')
    try:
        checkpoint = torch.load(path, map_location='cpu', weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(f'{path} holds more than tensors and plain data. Loading it could run '
                        'code, so it was refused.') from error
    except RuntimeError as error:
        raise UserError(f'{path} is not a checkpoint.') from error
    version = checkpoint.get('format_version') if isinstance(checkpoint, dict) else None
    check_version(path, version, FORMAT_VERSION)
    return format1.migrate_checkpoint(checkpoint) if version == 1 else checkpoint


def _is_whole(path: Path) -> bool:
    """Check the archive's CRCs, which torch does not."""
    try:
        with path.open('rb') as file, zipfile.ZipFile(path) as archive:
            # An older torch runs code from a tar or from TorchScript, despite weights_only.
            plain = file.read(4) == b'PK\x03\x04' and not any(
                name.endswith('constants.pkl') for name in archive.namelist())
            return plain and archive.testzip() is None
    except PermissionError:
        raise
    except Exception:  # Damage to the zip's own records shows as many kinds of error.
        return False
