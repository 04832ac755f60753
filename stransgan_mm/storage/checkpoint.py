"""The checkpoint format: tensors and plain data, with a version."""
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import UserError
from ..utils.files import atomic_write

FORMAT_VERSION = 1
NAME = re.compile(r'(best_.+_)?iter_(\d+)\.pth')


def list_checkpoints(folder: Path) -> list[tuple[int, Path]]:
    """The checkpoints of a work directory with their iterations, the newest last."""
    matches = ((NAME.fullmatch(path.name), path) for path in folder.glob('*.pth'))
    return sorted((int(match[2]), path) for match, path in matches if match)


def find_checkpoint(path: str | Path) -> Path:
    """A file as it is, or a work directory's newest checkpoint."""
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f'The checkpoint {path} does not exist.')
    if not path.is_dir():
        return path
    if not (found := list_checkpoints(path)):
        raise UserError(f'There is no checkpoint in {path}.')
    return found[-1][1]


def write_checkpoint(checkpoint: dict, path: Path) -> None:
    if not _is_finite(checkpoint):
        raise UserError(f'{path.name} was not saved, because the weights or the optimisers hold '
                        'values that are not finite. Resume from the last checkpoint with lower '
                        'learning rates.')
    try:
        with atomic_write(path) as file:
            torch.save({'format_version': FORMAT_VERSION, **checkpoint}, file)
    except (OSError, RuntimeError) as error:  # torch reports a failed write as the latter.
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise UserError(f'{path} could not be written ({cause}). Earlier checkpoints are intact: '
                        'make room on the disk and go on with --resume.') from error


def _is_finite(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_finite, value.values()))
    return not isinstance(value, Tensor) or bool(value.isfinite().all())


def read_checkpoint(path: str | Path) -> dict:
    """Load without running any code from the file."""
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
    check_version(path,
                  checkpoint.get('format_version') if isinstance(checkpoint, dict) else None,
                  FORMAT_VERSION)
    return checkpoint


def check_version(path: Path, version: object, newest: int) -> None:
    if not isinstance(version, int):
        raise UserError(f'{path} was not written by stransgan_mm.')
    if version > newest:
        raise UserError(f'{path} has format {version}, and this release reads up to {newest}. '
                        'Upgrade stransgan_mm.')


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


def part_of(state: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    """The state of one child of the model."""
    prefix = f'{name}.'
    return {key[len(prefix):]: value for key, value in state.items() if key.startswith(prefix)}
