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
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ..errors import UserError

Opener = Callable[[], IO[bytes]]

LITTER = {
    '__macosx', '@eadir', '#recycle', '$recycle.bin', 'system volume information', 'lost+found',
    '__pycache__', 'thumbs.db', 'desktop.ini'
}
ARCHIVES = ('.tar', '.tgz', '.tar.gz', '.tar.xz', '.tar.bz2', '.zip')
MAX_MEMBER_BYTES = 2**30  # A member of a tar or of a shard is read whole.
MAX_LINKS = 40  # In a chain, as in Linux.
UTF8_FLAG = 0x800


class Tree(NamedTuple):
    """``opener(i)`` is called from one thread, in order; its result, from any.

    Attributes:
        version: Changes whenever the content of file i does.
        paths: Where the files are, if they are not in an archive.
    """
    names: list[str]
    opener: Callable[[int], Opener]
    version: Callable[[int], object]
    paths: Callable[[int], Path] | None = None

    def read(self, index: int, limit: int) -> bytes:
        with self.opener(index)() as file:
            return read_whole(file, self.names[index], limit)

    def text(self, index: int, limit: int) -> str:
        try:
            return self.read(index, limit).decode('utf-8-sig')
        except UnicodeDecodeError as error:
            raise UserError(f'{self.names[index]} is not UTF-8. Save it as UTF-8.') from error


def read_whole(file: IO[bytes], name: str, limit: int) -> bytes:
    """In pieces, since asking for the limit at once would reserve that much memory."""
    content = io.BytesIO()
    while piece := file.read(2**22):
        if content.write(piece) and content.tell() > limit:
            raise UserError(f'{name} is past the limit of {limit // 2**20:,} MiB.')
    return content.getvalue()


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


def file_version(file: Path | os.DirEntry) -> tuple[int, int, int]:
    info = file.stat() if file.is_file() else os.lstat(file)
    # Tools that restore the modification time cannot restore the change time.
    return info.st_size, info.st_mtime_ns, info.st_ctime_ns


def stamp(path: Path) -> str:
    """A digest that changes when any file under ``path`` does, without reading one."""
    digest = hashlib.sha256()
    files = _walk(str(path)) if path.is_dir() else [('', path)]
    for name, file in files:
        if name != 'lock.mdb':
            digest.update(ascii((name, *file_version(file))).encode())
    return digest.hexdigest()[:24]


@contextmanager
def open_tree(path: Path) -> Iterator[Tree]:
    try:
        if path.is_dir():
            yield _folder(path, [name for name, _ in _walk(str(path))])
        elif path.suffix.lower() != '.npy' and tarfile.is_tarfile(path):
            with tarfile.open(path) as tar:
                yield _tar(tar, file_version(path))
        elif path.suffix.lower() == '.zip' or (path.suffix.lower() != '.npz'
                                               and zipfile.is_zipfile(path)):
            with zipfile.ZipFile(path) as archive:
                yield _zip(archive)
        else:
            yield _folder(path.parent, [path.name])
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f'{path} is damaged or incomplete: {error}.') from error


@contextmanager
def open_shards(archives: dict[str, Path]) -> Iterator[Tree]:
    """Archives, by name, as the folders of one tree. Only one is open at a time."""
    names: list[str] = []
    places: list[tuple[Path, int, object]] = []
    for prefix, path in archives.items():
        with open_tree(path) as tree:
            names += [f'{prefix}/{name}' for name in tree.names]
            places += [(path, i, tree.version(i)) for i in range(len(tree.names))]
    current: dict[Path, Tree] = {}
    with ExitStack() as stack:

        def opener(index: int) -> Opener:
            path, member, _ = places[index]
            if path not in current:
                stack.close()
                current.clear()
                current[path] = stack.enter_context(open_tree(path))
            return partial(io.BytesIO, current[path].read(member, MAX_MEMBER_BYTES))

        yield Tree(names, opener, lambda index: places[index][2])


def _folder(root: Path, names: list[str]) -> Tree:
    return Tree([clean_name(name) for name in names], lambda i: partial(_open, root / names[i]),
                lambda i: file_version(root / names[i]), lambda i: root / names[i])


def _open(path: Path) -> IO[bytes]:
    return path.open('rb')


def _zip(archive: zipfile.ZipFile) -> Tree:
    members = [m for m in archive.infolist() if not m.is_dir() and _is_wanted(m.filename)]
    return Tree([clean_name(_zip_name(m)) for m in members],
                lambda i: partial(archive.open, members[i]), lambda i:
                (members[i].file_size, members[i].CRC))


def _zip_name(member: zipfile.ZipInfo) -> str:
    """``zip -r`` and macOS write UTF-8 without the flag that says so."""
    if not member.flag_bits & UTF8_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode('cp437').decode()
    return member.filename


def _tar(tar: tarfile.TarFile, version: object) -> Tree:
    by_name = {clean_name(m.name): m for m in tar}
    members = [m for m in tar if (m.isfile() or m.islnk() or m.issym()) and _is_wanted(m.name)]

    def opener(index: int) -> Opener:
        member: tarfile.TarInfo | None = members[index]
        for _ in range(MAX_LINKS):
            if member and (member.islnk() or member.issym()):
                folder = posixpath.dirname(member.name) if member.issym() else ''
                member = by_name.get(clean_name(posixpath.join(folder, member.linkname)))
        # A link that loops, or leads out of the archive, is an empty file.
        if not (member and member.isfile() and (file := tar.extractfile(member))):
            return io.BytesIO
        if member.size > MAX_MEMBER_BYTES:
            return partial(io.BytesIO, file.read(2**16))  # Enough to tell whether it is an image.
        return partial(io.BytesIO, file.read())

    return Tree([clean_name(m.name) for m in members], opener, lambda _: version)
