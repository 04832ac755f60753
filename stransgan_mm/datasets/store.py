"""The cache of decoded images, with a folder for each source and preparation.

An entry is a flat file of ``(C, H, W)`` bytes for each image, in the source's stored order, and
an index that is written after it. Its name has the source's stamp, so that machines with copies of
their own can share a folder.
"""
import hashlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..utils.files import atomic_write
from .depth import KINDS, Extremes
from .preparation import Reading

VERSION = 2  # Raise it when the layout or any decoded pixel changes.
# For each stored image: its file's key, the digest of its bytes, and facts about the original.
RECORD = np.dtype([('key', '<u8'), ('digest', '<u8'), ('width', '<u4'), ('height', '<u4'),
                   ('is_grey', '?'), ('is_transparent', '?'), ('kind', 'i1'), ('low', '<f8'),
                   ('high', '<f8')])
CHECKED_ROWS = 16  # Whenever an entry is opened. Reading them all would take minutes.


def short_hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], 'little')


class Store(NamedTuple):
    """An entry's index. Images are in order of name; ``rows`` finds them in the file.

    Attributes:
        records: In stored order.
        class_numbers: As the source numbers the classes, if it does.
        stacks: How many files gave several images.
    """
    file: Path
    rows: np.ndarray
    labels: np.ndarray
    records: np.ndarray
    reading: Reading
    shape: list[int]
    source: str
    host: str
    classes: list[str]
    class_numbers: list[int]
    label_note: str
    label_error: str | None
    unreadable: list[str]
    ignored: str
    left_out: str
    stacks: int

    @property
    def grey(self) -> bool:
        return bool(self.records['is_grey'].all())

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.records['digest'][self.rows].tobytes()).hexdigest()

    @property
    def extremes(self) -> list[Extremes]:
        """Of each kind of value that is scaled by the set's range."""
        groups = ((kind, self.records[self.records['kind'] == i]) for i, kind in enumerate(KINDS))
        return [
            Extremes(kind, float(group['low'].min()), float(group['high'].max()))
            for kind, group in groups
            if len(group)
        ]

    def pixels(self) -> np.ndarray:
        return np.asarray(np.memmap(self.file, np.uint8, 'r', shape=(len(self.rows), *self.shape)))

    def write_index(self) -> None:
        facts = self._asdict()
        arrays = {name: facts.pop(name) for name in ('rows', 'labels', 'records')}
        with atomic_write(facts.pop('file').with_suffix('.npz')) as out:
            np.savez(out, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays)


def read_store(index: Path) -> Store | None:
    """None if the entry is damaged or incomplete."""
    try:
        with np.load(index) as arrays:
            facts = json.loads(arrays['facts'].tobytes())
            facts['reading'] = Reading(*facts['reading'])
            store = Store(
                index.with_suffix('.bytes'), arrays['rows'], arrays['labels'], arrays['records'],
                **facts)
        if store.file.stat().st_size != len(store.rows) * np.prod(store.shape):
            return None
        checked = np.linspace(0, len(store.rows) - 1, min(CHECKED_ROWS, len(store.rows)), dtype=int)
        is_intact = all(
            short_hash(store.pixels()[row].tobytes()) == store.records['digest'][row]
            for row in checked)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        return None
    return store if is_intact else None


def stores_in(folder: Path, stamp: str = '*') -> Iterator[Store]:
    return filter(None, map(read_store, sorted(folder.glob(f'{stamp}-*.npz'))))
