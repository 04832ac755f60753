"""Files that are either whole or absent, and the cache that holds derived data."""
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import UserError

PARTIAL = '.partial'


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A place to write a file that takes the name ``path`` once all of it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{path.name}.{os.getpid()}{PARTIAL}')
    try:
        yield partial
        _sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)  # The new name must be safe too, before a caller deletes an older file.


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    with atomic_path(path) as partial, partial.open('w+b') as file:
        yield file


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def with_suffix(path: str | Path, *suffixes: str) -> Path:
    """``path``, which must end in one of the suffixes."""
    if Path(path).suffix.lower() not in suffixes:
        raise UserError(f'{path} should end in {" or ".join(suffixes)}.')
    return Path(path)


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b'\n')


def digest(*values: object) -> str:
    """A short, stable name for plain data."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]
