"""The cache of derived data, all of which can be made again, and its housekeeping."""
import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from ..errors import UserError

DAY = 24 * 3600
UNUSED_DAYS = 30  # After these an entry goes, whatever the room.
IN_USE_DAYS = 7  # A run on another machine may still be reading a newer entry.
DEFAULT_GB = 100
# STRANSGAN_CACHE may name a folder with other files in it, so only these names count as ours.
OURS = re.compile(r'(images/[0-9a-f]{24}|features)/\.?(?P<entry>[0-9a-f]{24}(-[0-9a-f]{24})?)'
                  r'\.(bytes|npz|txt|safetensors)(\.\d+\.partial)?')


class CacheEntry(NamedTuple):
    files: list[Path]
    nbytes: int
    last_used: float

    def delete(self) -> None:
        for file in self.files:
            file.unlink(missing_ok=True)


def cache_root() -> Path:
    return Path(os.environ.get('STRANSGAN_CACHE') or user_cache_path('stransgan_mm'))


def cache_dir(kind: str) -> Path:
    return cache_root() / kind


def mark_used(file: Path) -> None:
    with suppress(OSError):  # A read-only cache still serves.
        os.utime(file)


def cache_entries() -> list[CacheEntry]:
    """The most recently used first."""
    root = cache_root()
    groups: dict[tuple, dict[Path, os.stat_result]] = defaultdict(dict)
    for file in [*root.glob('images/*/*'), *root.glob('features/*')]:
        if name := OURS.fullmatch(file.relative_to(root).as_posix()):
            with suppress(FileNotFoundError):  # Another process has just removed it.
                groups[file.parent, name['entry']][file] = file.stat()
    entries = []
    for files in groups.values():
        nbytes = sum(info.st_size for info in files.values())
        entries.append(
            CacheEntry(list(files), nbytes, max(info.st_mtime for info in files.values())))
    return sorted(entries, key=lambda entry: -entry.last_used)


def limit_in_gb() -> float:
    try:
        return float(os.environ.get('STRANSGAN_CACHE_GB') or DEFAULT_GB)
    except ValueError as error:
        raise UserError('STRANSGAN_CACHE_GB must be a number of gigabytes.') from error


def prune_cache() -> None:
    """Delete what has long been unused, and the oldest of the rest while there is too much."""
    room = limit_in_gb() * 1e9
    for entry in cache_entries():
        room -= entry.nbytes
        if time.time() - entry.last_used > DAY * (IN_USE_DAYS if room < 0 else UNUSED_DAYS):
            with suppress(OSError):  # In a shared cache, it may be another user's.
                entry.delete()
