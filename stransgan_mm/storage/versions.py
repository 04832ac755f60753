"""Every format carries a version, and a release refuses one that is newer than its own."""
from pathlib import Path

from ..errors import UserError


def check_version(path: str | Path, version: object, newest: int) -> None:
    if not isinstance(version, int):
        raise UserError(f'{path} was not written by stransgan_mm.')
    if version > newest:
        raise UserError(f'{path} has format {version}, and this release reads up to {newest}. '
                        'Upgrade stransgan_mm.')
