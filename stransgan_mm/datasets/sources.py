"""Recognises what a path holds, and lists its pictures."""
import io
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import lmdb
import numpy as np
from PIL import Image

from ..errors import UserError, abridge, check_choice
from . import packed
from .decoding import SUFFIXES, decode
from .labels import Labels, from_folders, from_json
from .trees import Opener, Tree, open_tree

BUILTIN = {'builtin:fashion-mnist': Path(__file__).parent / 'fashion_mnist'}

Loader = Callable[[], Image.Image | None]


class Source(NamedTuple):
    """``entries`` go by once, in stored order; ``labels`` takes the names that decoded."""
    total: int
    entries: Iterator[tuple[str, Loader]]
    labels: Callable[[list[str]], Labels]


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
        if (idx or cifar) and root == path:
            _check_unmixed(path, tree, tree.names[(idx or cifar)[0]])
        if idx:
            yield _arrays(*packed.read_idx(tree, None if root == path else path.name))
        elif cifar:
            yield _arrays(*packed.read_cifar(tree))
        else:
            yield _files(tree, as_stored)


def _check_unmixed(path: Path, tree: Tree, packed_name: str) -> None:
    for name in tree.names:
        if posixpath.splitext(name)[1].lower() in SUFFIXES:
            raise UserError(f'{path} holds both a packed data set ({packed_name}) and image files '
                            f'({name}). Name the one to use with --data.')


def _load(opener: Opener, name: str, as_stored: bool) -> Image.Image | None:
    with opener() as file:
        return decode(file, name, as_stored)


def _files(tree: Tree, as_stored: bool) -> Source:
    label_files = [
        name for name in tree.names if posixpath.basename(name).lower() == 'dataset.json'
    ]

    def labels(names: list[str]) -> Labels:
        if len(label_files) > 1:
            raise UserError(f'There are several label files: {abridge(label_files)}.')
        if not label_files:
            return from_folders(names)
        text = tree.read(tree.names.index(label_files[0]))
        return from_json(text, posixpath.dirname(label_files[0]), names)

    entries = ((name, partial(_load, tree.opener(i), name, as_stored))
               for i, name in enumerate(tree.names))
    return Source(len(tree.names), entries, labels)


def _arrays(images: np.ndarray, labels: Labels) -> Source:

    def load(index: int) -> Image.Image:
        return Image.fromarray(images[index]).convert('RGB')

    def pick(names: list[str]) -> Labels:
        indices = [labels.indices[int(name)] for name in names] if labels.classes else []
        return labels._replace(indices=indices)

    entries = ((f'{i:09d}', partial(load, i)) for i in range(len(images)))
    return Source(len(images), entries, pick)


@contextmanager
def _lmdb(path: Path, as_stored: bool) -> Iterator[Source]:
    try:
        with lmdb.open(
                str(path), readonly=True, lock=False) as database, database.begin() as reader:
            # Every value should be an image, and the suffix tells the decoder so.
            entries = ((f'{i:09d} (key {bytes(key)!r})',
                        partial(_load, partial(io.BytesIO, value), 'value.jpg', as_stored))
                       for i, (key, value) in enumerate(reader.cursor()))
            yield Source(database.stat()['entries'], entries,
                         lambda _: Labels([], [], 'an LMDB has no labels'))
    except lmdb.Error as error:
        raise UserError(f'{path} is not a readable LMDB: {error}.') from error
