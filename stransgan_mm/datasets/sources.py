"""Recognises what a path holds, and lists its pictures."""
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lmdb
import numpy as np

from ..errors import UserError, check_choice
from . import packed
from .containers import READERS, TABLES, Container, Loader, load_array, load_bytes
from .decoding import SUFFIXES, decode, suffix_of
from .depth import Ranges
from .label_files import is_label_file, read_labels
from .labels import Labels, as_label, from_folders, from_values
from .raster import Picture
from .trees import ARCHIVES, Opener, Tree, file_version, open_shards, open_tree

BUILTIN = {'builtin:fashion-mnist': Path(__file__).parent / 'fashion_mnist'}
COLLECTIONS = (ARCHIVES, *READERS)  # A folder without image files is read by the first that it has.
ANY_COLLECTION = sum(COLLECTIONS, ())
TRAINING_SPLIT = re.compile(r'(^|[^a-z])train(ing)?([^a-z]|$)')


class Entry(NamedTuple):
    """A file or a row. One with a ``version`` is not decoded again while that stays the same."""
    name: str
    load: Loader
    version: object = None


class Source(NamedTuple):
    """``entries`` go by once, in stored order; ``labels`` takes the names that decoded.

    Attributes:
        left_out: Archives, arrays, tables and videos that are there and are not read.
    """
    total: int
    entries: Iterator[Entry]
    labels: Callable[[list[str]], Labels]
    left_out: Sequence[str] = ()


def locate(path: str | Path | None) -> Path:
    if not path:
        raise UserError('This config has no data of its own. Name yours with --data PATH.')
    if str(path).startswith('builtin:'):
        check_choice('built-in data', str(path), BUILTIN)
        return BUILTIN[str(path)]
    found = Path(path).expanduser()
    if not found.exists():
        raise UserError(f'The data path {path} does not exist. Name a folder or an archive '
                        'of images with --data PATH.')
    return found.resolve()


def scope_of(path: Path) -> Path:
    """All that is read for ``path``: an IDX or LMDB file needs the files beside it."""
    needs_folder = packed.IDX_IMAGES.search(path.name) or path.name == 'data.mdb'
    return path.parent if needs_folder and path.is_file() else path


@contextmanager
def open_source(path: Path, as_stored: bool) -> Iterator[Source]:
    root = scope_of(path)
    if (root / 'data.mdb').is_file():
        with _lmdb(root, as_stored) as source:
            yield source
        return
    with open_tree(root) as tree:
        idx, cifar = packed.find(tree, packed.IDX_IMAGES), packed.find(tree, packed.CIFAR_BATCH)
        image_file = next((name for name in tree.names if suffix_of(name) in SUFFIXES), None)
        if (idx or cifar) and root == path and image_file:
            name = tree.names[(idx or cifar)[0]]
            raise UserError(f'{path} holds both a packed data set ({name}) and image files '
                            f'({image_file}). Name the one to use with --data.')
        if idx:
            yield _packed(*packed.read_idx(tree, None if root == path else path.name))
        elif cifar:
            yield _packed(*packed.read_cifar(tree))
        elif tree.paths and not image_file and _collections(tree):
            with _of_collections(tree, as_stored) as source:
                yield source
        else:
            yield _files(tree, as_stored)


def _collections(tree: Tree, suffixes: tuple[str, ...] = ANY_COLLECTION) -> dict[str, int]:
    return {name: i for i, name in enumerate(tree.names) if name.lower().endswith(suffixes)}


@contextmanager
def _of_collections(tree: Tree, as_stored: bool) -> Iterator[Source]:
    assert tree.paths
    kind = next(each for each in COLLECTIONS if _collections(tree, each))
    paths = {name: tree.paths(i) for name, i in _collections(tree, kind).items()}
    if kind in (ARCHIVES, TABLES):  # A download from the Hub has the shards of every split.
        paths = {name: paths[name] for name in paths if TRAINING_SPLIT.search(name)} or paths
    left_out = [name for name in _collections(tree) if name not in paths]
    if kind == ARCHIVES:
        with open_shards(paths) as shards:
            source = _files(shards, as_stored)
            yield source._replace(left_out=[*left_out, *source.left_out])
    else:
        containers = {name: READERS[kind](path, as_stored) for name, path in paths.items()}
        yield _rows(containers, paths)._replace(left_out=left_out)


def _load(opener: Opener, name: str, as_stored: bool, ranges: Ranges) -> Iterator[Picture]:
    with opener() as file:
        yield from decode(file, name, as_stored, ranges)


def _files(tree: Tree, as_stored: bool) -> Source:
    left_out = _collections(tree)
    wanted = {
        i: name
        for i, name in enumerate(tree.names)
        if not (is_label_file(name) or name in left_out)
    }
    entries = (Entry(name, partial(_load, tree.opener(i), name, as_stored), tree.version(i))
               for i, name in wanted.items())
    return Source(len(wanted), entries, partial(read_labels, tree), list(left_out))


def _rows(containers: dict[str, Container], paths: dict[str, Path]) -> Source:
    given: dict[str, Any] = {}

    def entries() -> Iterator[Entry]:
        for file, container in containers.items():
            version = file_version(paths[file])
            for i, (load, label) in enumerate(container.rows()):
                name = f'{file}, row {i:09d}'
                if label is not None:
                    given[name] = label
                yield Entry(name, load, version)

    def labels(names: list[str]) -> Labels:
        if not given:
            return from_folders(names)
        file, first = next(iter(containers.items()))
        if any(each.names != first.names for each in containers.values()):
            raise UserError(f'The files beside {file} do not all have its class names.')
        note = f'the labels in {file}' + ' and the rest' * (len(containers) > 1)
        return from_values([as_label(given.get(name), name, 'The data') for name in names],
                           first.names, note)

    return Source(sum(each.total for each in containers.values()), entries(), labels)


def _packed(images: np.ndarray, labels: Labels) -> Source:
    entries = (Entry(f'{i:09d}', partial(load_array, image)) for i, image in enumerate(images))

    def pick(names: list[str]) -> Labels:
        indices = [labels.indices[int(name)] for name in names] if labels.classes else []
        return labels._replace(indices=indices)

    return Source(len(images), entries, pick)


@contextmanager
def _lmdb(path: Path, as_stored: bool) -> Iterator[Source]:
    try:
        with lmdb.open(
                str(path), readonly=True, lock=False) as database, database.begin() as reader:
            entries = (Entry(f'{i:09d} (key {bytes(key)!r})', partial(load_bytes, value, as_stored))
                       for i, (key, value) in enumerate(reader.cursor()))
            yield Source(database.stat()['entries'], entries,
                         lambda _: Labels([], [], 'an LMDB has no labels'))
    except lmdb.Error as error:
        raise UserError(f'{path} is not a readable LMDB: {error}.') from error
