"""Files that are either whole or absent, and the cache that holds derived data."""
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import UserError

PARTIAL = '.partial'

File = str | Path | BinaryIO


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


@contextmanager
def writing(file: File, *suffixes: str) -> Iterator[BinaryIO]:
    """A file object as it is, or :func:`atomic_write` to a path with one of the suffixes."""
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    with atomic_write(with_suffix(file, *suffixes)) as opened:
        yield opened


@contextmanager
def output_path(file: File, suffix: str) -> Iterator[Path]:
    """For writers that need a path. A file object is filled from a temporary file at the end."""
    if isinstance(file, str | os.PathLike):
        yield Path(file)
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f'output{suffix}'
        yield path
        with path.open('rb') as written:
            shutil.copyfileobj(written, file)


@contextmanager
def input_path(file: BinaryIO, suffix: str) -> Iterator[Path]:
    """For readers that need a path: a temporary copy, which their errors do not name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f'input{suffix}'
        with path.open('wb') as copy:
            shutil.copyfileobj(file, copy)
        try:
            yield path
        except UserError as error:
            raise UserError(str(error).replace(str(path), name_of(file))) from error


def name_of(file: File) -> str:
    """What a message calls it."""
    return str(file if isinstance(file, str | os.PathLike) else getattr(file, 'name', 'The file'))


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
