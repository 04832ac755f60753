"""Folders, zips and tars behind one interface: a list of names, and a way to open each."""
import hashlib
import io
import lzma
import os
import posixpath
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ..errors import UserError

Opener = Callable[[], IO[bytes]]

LITTER = {
    '__macosx', '@eadir', '#recycle', '$recycle.bin', 'system volume information', 'lost+found',
    '__pycache__', 'thumbs.db', 'desktop.ini'
}
MAX_TAR_MEMBER = 2**30  # A tar's members are read whole. No image is this large.


class Tree(NamedTuple):
    """``opener(i)`` is called from one thread, in order; its result, from any."""
    names: list[str]
    opener: Callable[[int], Opener]

    def read(self, index: int) -> bytes:
        with self.opener(index)() as file:
            return file.read()


def clean_name(name: str) -> str:
    """One spelling of a relative path, whichever system wrote it."""
    name = posixpath.normpath(name.replace('\\', '/')).lstrip('/')
    return unicodedata.normalize('NFC', name)


def _is_litter(part: str) -> bool:
    return part.startswith('.') or part.lower() in LITTER


def _is_wanted(name: str) -> bool:
    return not any(_is_litter(part) for part in clean_name(name).split('/') if part != '..')


def _walk(folder: str,
          prefix: str = '',
          above: tuple[str, ...] = ()) -> Iterator[tuple[str, os.DirEntry]]:
    real = os.path.realpath(folder)
    if real in above:  # A link back up the tree.
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _is_litter(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f'{prefix}{entry.name}/', (*above, real))
        elif entry.is_file() or entry.is_symlink():
            yield prefix + entry.name, entry


def stamp(path: Path) -> str:
    """A digest that changes when any file under ``path`` does, without reading one."""
    digest = hashlib.sha256()
    files = _walk(str(path)) if path.is_dir() else [('', path)]
    for name, file in files:
        if name == 'lock.mdb':
            continue
        info = file.stat() if file.is_file() else os.lstat(file)
        # Tools that restore the modification time cannot restore the change time.
        digest.update(ascii((name, info.st_size, info.st_mtime_ns, info.st_ctime_ns)).encode())
    return digest.hexdigest()[:24]


@contextmanager
def open_tree(path: Path) -> Iterator[Tree]:
    try:
        if path.is_dir():
            yield _folder(path, [name for name, _ in _walk(str(path))])
        elif tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                yield _tar(tar)
        elif path.suffix.lower() == '.zip' or zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield _zip(archive)
        else:
            yield _folder(path.parent, [path.name])
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f'{path} is damaged or incomplete: {error}.') from error


def _folder(root: Path, names: list[str]) -> Tree:
    return Tree([clean_name(name) for name in names],
                lambda i: lambda: open(os.path.join(root, names[i]), 'rb'))


def _zip(archive: zipfile.ZipFile) -> Tree:
    members = [m for m in archive.infolist() if not m.is_dir() and _is_wanted(m.filename)]
    return Tree([clean_name(m.filename) for m in members],
                lambda i: partial(archive.open, members[i]))


def _tar(tar: tarfile.TarFile) -> Tree:
    members = [m for m in tar if (m.isfile() or m.islnk() or m.issym()) and _is_wanted(m.name)]

    def opener(index: int) -> Opener:
        try:
            file = tar.extractfile(members[index])
        except KeyError:  # A link that leads out of the archive.
            file = None
        return partial(io.BytesIO, file.read(MAX_TAR_MEMBER) if file else b'')

    return Tree([clean_name(m.name) for m in members], opener)
