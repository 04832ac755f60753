"""The cache of decoded images: each source is decoded and resized once.

An entry is a flat file of ``(3, size, size)`` bytes per image, in the source's stored
order, and an index that is written after it.
"""
import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from PIL import Image

from ..errors import UserError, abridge
from ..utils.files import atomic_write
from ..utils.parallel import thread_map
from ..utils.progress import progress
from .labels import Labels
from .sources import Loader, Source

VERSION = 1  # Raise it when the layout or any decoded pixel changes.

Resize = Callable[[Image.Image], Image.Image]


class Store(NamedTuple):
    """An entry's index. Images are in order of name; ``rows`` finds them in the file."""
    file: Path
    rows: np.ndarray
    labels: np.ndarray
    classes: list[str]
    label_note: str
    label_error: str | None
    grey: bool
    fingerprint: str
    unreadable: list[str]
    ignored: str


def open_store(folder: Path, stamp: str, open_source: Callable[[], AbstractContextManager[Source]],
               size: int, resize: Resize) -> Store:
    """The entry in ``folder`` for the source as ``stamp`` finds it, built if need be."""
    file = folder / f'{stamp}.bytes'
    index = file.with_suffix('.npz')
    # Without the lock first, so that a full or read-only disk can serve what it has.
    if store := _complete_entry(file, index, size):
        return store
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / '.lock'):  # One rank builds while the others wait.
        if store := _complete_entry(file, index, size):
            return store
        with open_source() as source:
            for stale in folder.iterdir():
                if stale.name != '.lock':
                    stale.unlink()
            _check_space(folder, source.total * 3 * size**2)
            _build(source, resize, file, index)
        return _read_index(file, index)


def _complete_entry(file: Path, index: Path, size: int) -> Store | None:
    if not (index.exists() and file.exists()):
        return None
    store = _read_index(file, index)
    return store if file.stat().st_size == len(store.rows) * 3 * size**2 else None


def _read_index(file: Path, index: Path) -> Store:
    with np.load(index) as arrays:
        return Store(file, arrays['rows'], arrays['labels'], **json.loads(arrays['facts'].item()))


def _check_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(f'The decoded images need {needed / 1e9:.1f} GB, and {folder} has '
                        f'{free / 1e9:.1f} GB free. Point STRANSGAN_CACHE at a larger disk.')


def _prepare(resize: Resize, entry: tuple[str, Loader]) -> tuple[str, bytes | Exception | None]:
    name, load = entry
    try:
        image = load()
        if image is None:
            return name, None
        return name, np.asarray(resize(image)).transpose(2, 0, 1).tobytes()
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise all kinds of things on damaged files.
        return name, error


def _build(source: Source, resize: Resize, file: Path, index: Path) -> None:
    names, digests, unreadable, ignored = [], [], [], []
    grey = True
    results = thread_map(partial(_prepare, resize), source.entries)
    with atomic_write(file) as out:
        for name, pixels in progress(results, 'Decoding images, once', source.total):
            if isinstance(pixels, bytes):
                out.write(pixels)
                names.append(name)
                digests.append(hashlib.sha256(pixels).digest()[:8])
                grey = grey and pixels == 3 * pixels[:len(pixels) // 3]
            elif pixels is not None:
                unreadable.append(f'{name}: {pixels}')
            elif not name.lower().endswith('dataset.json'):
                ignored.append(name)

    rows = sorted(range(len(names)), key=names.__getitem__)
    labels, label_error = Labels([], [], ''), None
    try:
        labels = source.labels([names[row] for row in rows]) if rows else labels
    except UserError as error:  # It matters only to a run that wants the labels.
        label_error = str(error)
    facts = dict(
        classes=labels.classes,
        label_note=labels.note,
        label_error=label_error,
        grey=grey,
        fingerprint=hashlib.sha256(b''.join(digests[row] for row in rows)).hexdigest(),
        unreadable=unreadable,
        ignored=abridge(ignored, 3))
    with atomic_write(index) as out:
        np.savez(
            out,
            rows=np.array(rows, np.int64),
            labels=np.array(labels.indices, np.int64),
            facts=json.dumps(facts))
