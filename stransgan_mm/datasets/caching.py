"""Fills the cache. Only the files that an earlier entry lacks are decoded."""
import errno
import math
import shutil
import socket
from array import array
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from ..errors import UserError, abridge
from ..utils.cache import mark_used, prune_cache
from ..utils.files import PARTIAL, atomic_write, digest
from ..utils.parallel import thread_map
from ..utils.progress import progress
from .depth import FULL_RANGES, KINDS
from .labels import Labels
from .preparation import Preparation, Reading
from .sources import Entry, Source
from .store import RECORD, Store, short_hash, stores_in

# These say something of the file. Any other may pass, so it is neither skipped nor remembered.
LASTING_ERRORS = (None, errno.ENOENT, errno.EACCES, errno.EPERM, errno.ELOOP, errno.EINVAL)
TRANSPARENT_SHARE = 0.01  # Of an image's pixels, for it to count as having transparency.

Rows = list[tuple[bytes, bytes]]  # The pixels and the record of each image in a file.


@dataclass
class StoreBuilder:
    """Attributes:
        choose: The reading that suits a set, given an entry of it in any reading.
        first_guess: The reading to try when there is no entry yet.
    """
    folder: Path
    source: str
    open_source: Callable[[], AbstractContextManager[Source]]
    prepare: Preparation
    choose: Callable[[Store], Reading]
    first_guess: Reading

    def open(self, stamp: str) -> Store:
        """The entry for the source as ``stamp`` finds it, built if need be."""
        # Without the lock first, so that a full or read-only disk can serve what it has.
        if store := self._find(stamp):
            return store
        with self._locked():  # One rank builds while the others wait.
            return self._find(stamp) or self._replace_older(stamp)

    def _find(self, stamp: str) -> Store | None:
        for store in stores_in(self.folder, stamp):
            if store.reading == self.choose(store):
                mark_used(store.file)
                return store
        return None

    def _locked(self) -> AbstractContextManager:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            return FileLock(self.folder / '.lock').acquire()
        except OSError as error:
            raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> UserError:
        return UserError(f'The decoded images cannot be written to {self.folder}: '
                         f'{error.strerror}. Point STRANSGAN_CACHE at a folder with room.')

    def _replace_older(self, stamp: str) -> Store:
        for leftover in self.folder.glob(f'.*{PARTIAL}'):
            leftover.unlink()
        ours = [store for store in stores_in(self.folder) if store.host == socket.gethostname()]
        older = max(ours, key=lambda store: store.file.stat().st_mtime, default=None)
        built = [self._build(stamp, self._guess(older), older)]
        if (suitable := self.choose(built[0])) != built[0].reading:
            built.append(self._build(stamp, suitable, built[0]))
        # Another reading of the same files may be in use. One of files that have changed is not.
        stale = [store for store in ours if not store.file.name.startswith(stamp)] + built[:-1]
        for store in stale:
            for suffix in '.npz', '.bytes', '.txt':
                store.file.with_suffix(suffix).unlink(missing_ok=True)
        prune_cache()
        return built[-1]

    def _guess(self, older: Store | None) -> Reading:
        with suppress(UserError):  # What was wrong with the older files may have been mended.
            if older:
                suited = self.choose(older)
                return suited._replace(ranges=self.first_guess.ranges | suited.ranges)
        return self.first_guess

    def _build(self, stamp: str, reading: Reading, older: Store | None) -> Store:
        file = self.folder / f'{stamp}-{digest(reading)}.bytes'
        shape = [reading.channels, *self.prepare.shape]
        rows_of = partial(self._rows_of, reading, _Reuse(older, reading))
        names, counts, records, unreadable, ignored = [], array('q'), bytearray(), [], []
        with self.open_source() as source:
            _check_space(self.folder, source.total * math.prod(shape))
            results = thread_map(rows_of, source.entries)
            with atomic_write(file) as out:
                for name, rows in progress(results, 'Decoding images, once', source.total):
                    if isinstance(rows, Exception):
                        unreadable.append(f'{name}: {rows}')
                    elif not rows:
                        ignored.append(name)
                    else:
                        self._write(out.write, rows)
                        records += b''.join(record for _, record in rows)
                        names.append(name)
                        counts.append(len(rows))
            rows_in_order, labels, label_error = _order_and_labels(source, names, counts)

        store = Store(file, rows_in_order, np.array(labels.indices, np.int64),
                      np.frombuffer(records, RECORD), reading, shape, self.source,
                      socket.gethostname(), labels.classes, list(labels.numbers), labels.note,
                      label_error, unreadable, abridge(ignored, 3), abridge(source.left_out, 5),
                      sum(count > 1 for count in counts))
        used = {each.kind: (FULL_RANGES | reading.ranges)[each.kind] for each in store.extremes}
        store = store._replace(reading=reading._replace(ranges=used))
        store.write_index()
        return store

    def _write(self, write: Callable[[bytes], int], rows: Rows) -> None:
        try:
            for pixels, _ in rows:
                write(pixels)
        except OSError as error:
            raise self._unwritable(error) from error

    def _rows_of(self, reading: Reading, reuse: '_Reuse',
                 entry: Entry) -> tuple[str, Rows | Exception]:
        key = 0 if entry.version is None else short_hash(
            ascii((entry.name, entry.version)).encode())
        try:
            return entry.name, reuse(key) or list(self._decode(entry, key, reading))
        except MemoryError:
            raise
        except Exception as error:  # Decoders raise all kinds of things on damaged files.
            if isinstance(error, OSError) and error.errno not in LASTING_ERRORS:
                raise UserError(f'{entry.name} in {self.source} could not be read: '
                                f'{error.strerror}. Check the disk, and try again.') from error
            return entry.name, error.with_traceback(None)

    def _decode(self, entry: Entry, key: int, reading: Reading) -> Iterator[tuple[bytes, bytes]]:
        for image, extremes in entry.load(reading.ranges):
            planes = self.prepare(image, reading.keeps_alpha)
            pixels, is_grey = planes.tobytes(), (planes[1:3] == planes[0]).all()
            scale = (KINDS.index(extremes.kind), *extremes[1:]) if extremes else (-1, 0, 0)
            record = (key, short_hash(pixels), *image.size, is_grey, _is_transparent(image), *scale)
            yield pixels, np.array(record, RECORD).tobytes()


class _Reuse:
    """The rows that an older entry has for a file's key, if they are intact and read alike."""

    def __init__(self, older: Store | None, reading: Reading) -> None:
        self.records = np.empty(0, RECORD)
        if older and len(older.rows) and older.reading.keeps_alpha == reading.keeps_alpha:
            with suppress(OSError):
                self.pixels, self.records = older.pixels(), older.records
            ranges = FULL_RANGES | reading.ranges
            self.rescaled = [
                KINDS.index(kind)
                for kind, was in older.reading.ranges.items()
                if was != ranges[kind]
            ]
        self.order = self.records['key'].argsort(kind='stable')
        self.keys = self.records['key'][self.order]

    def __call__(self, key: int) -> Rows:
        start, stop = (self.keys.searchsorted(np.uint64(key), side) for side in ('left', 'right'))
        rows = []
        for row in self.order[start:stop] if key else ():
            pixels, record = self.pixels[row].tobytes(), self.records[row]
            if record['kind'] in self.rescaled or short_hash(pixels) != record['digest']:
                return []
            rows.append((pixels, record.tobytes()))
        return rows


def _is_transparent(image: Image.Image) -> bool:
    if image.mode != 'RGBA':
        return False
    counts = image.getchannel('A').histogram()
    return sum(counts[:250]) >= TRANSPARENT_SHARE * sum(counts)


def _check_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(f'The decoded images need {needed / 1e9:.1f} GB, and {folder} has '
                        f'{free / 1e9:.1f} GB free. Point STRANSGAN_CACHE at a larger disk, or '
                        'make room with `stransgan cache --clear`.')


def _order_and_labels(source: Source, names: list[str],
                      counts: array) -> tuple[np.ndarray, Labels, str | None]:
    """The stored rows in order of name, and their labels. File i gave ``counts[i]`` rows."""
    order = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    rows = np.repeat(order.argsort(), counts).argsort(kind='stable')
    try:
        labels = source.labels([names[i] for i in order]) if names else Labels([], [], '')
    except UserError as error:  # It matters only to a run that wants the labels.
        return rows, Labels([], [], ''), str(error)
    pages = np.array(counts)[order] if labels.indices else 0
    return rows, labels._replace(indices=np.repeat(labels.indices, pages).tolist()), None
