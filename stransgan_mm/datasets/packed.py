"""Data sets that come as arrays of pixels: IDX (MNIST) and CIFAR-10."""
import gzip
import io
import math
import pickle
import posixpath
import re
import struct
from typing import Any

import numpy as np

from ..errors import UserError, abridge
from .labels import Labels, class_names, from_numbers
from .trees import Tree

IDX_IMAGES = re.compile(r'images[-.]idx3[-.]ubyte(\.gz)?$', re.IGNORECASE)
IDX_LABELS = re.compile(r'labels[-.]idx1[-.]ubyte(\.gz)?$', re.IGNORECASE)
CIFAR_BATCH = re.compile(r'(^|/)data_batch_\d(\.bin)?$')
MAX_BYTES = 2**30  # Of an IDX array, which is held in memory.
MAX_BATCH_BYTES, MAX_NAMES_BYTES = 2**26, 2**23
CIFAR_CLASSES = ('airplane', 'automobile', 'bird', 'cat', 'deer', 'dog', 'frog', 'horse', 'ship',
                 'truck')


def find(tree: Tree, pattern: re.Pattern) -> list[int]:
    return [i for i, name in enumerate(tree.names) if pattern.search(name)]


def _idx_array(tree: Tree, index: int, dims: int) -> np.ndarray:
    name, start = tree.names[index], 4 + 4 * dims
    with tree.opener(index)() as stored:
        file = gzip.GzipFile(fileobj=stored) if name.lower().endswith('.gz') else stored
        header = file.read(start)
        if header[:4] != bytes([0, 0, 8, dims]) or len(header) < start:
            raise UserError(f'{name} is not an IDX file of bytes with {dims} dimensions.')
        shape = struct.unpack(f'>{dims}I', header[4:])
        if not 0 < math.prod(shape) <= MAX_BYTES:
            raise UserError(f'{name} holds {shape} bytes: none, or past the limit of 1 GiB.')
        data = file.read(math.prod(shape) + 1)
    if len(data) != math.prod(shape):
        raise UserError(f'{name} is incomplete or too long: it should hold {shape} bytes.')
    return np.frombuffer(data, np.uint8).reshape(shape)


def read_idx(tree: Tree, only: str | None) -> tuple[np.ndarray, Labels]:
    """The file named ``only``, or else the training images, padded to a power of two."""
    found = {
        IDX_IMAGES.sub('', tree.names[i]): i
        for i in find(tree, IDX_IMAGES)
        if only in (None, tree.names[i])
    }
    stems = [stem for stem in found if len(found) == 1 or 'train' in posixpath.basename(stem)]
    if len(stems) != 1:
        raise UserError('Name one of these IDX files: '
                        f'{abridge(tree.names[i] for i in found.values())}.')
    images = _idx_array(tree, found[stems[0]], 3)
    side = 2**math.ceil(math.log2(max(images.shape[1:])))
    margins = [((side - n) // 2, (side - n + 1) // 2) for n in images.shape[1:]]
    images = np.pad(images, [(0, 0), *margins])

    beside = [i for i in find(tree, IDX_LABELS) if IDX_LABELS.sub('', tree.names[i]) == stems[0]]
    if not beside:
        return images, Labels([], [], 'no IDX label file lies beside the images')
    indices = _idx_array(tree, beside[0], 1).tolist()
    if len(indices) != len(images):
        raise UserError(f'{tree.names[beside[0]]} has {len(indices)} labels for '
                        f'{len(images)} images.')
    names = posixpath.join(posixpath.dirname(stems[0]), 'classes.txt')
    lines = None
    if names in tree.names:
        lines = tree.text(tree.names.index(names), MAX_NAMES_BYTES).strip().splitlines()
    return images, from_numbers(indices, class_names(lines, names), 'the IDX label file')


class _Inert:
    """Stands in for the NumPy objects in a pickle, and keeps their state as data."""
    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _CifarUnpickler(pickle.Unpickler):
    """Calls nothing that the file names, not even NumPy."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ('_codecs', 'encode'):  # How protocol 2 spells bytes.
            return lambda text, _: text.encode('latin1')
        if module.split('.')[0] == 'numpy' and name in ('_reconstruct', '_frombuffer', 'ndarray',
                                                        'dtype'):
            return _Inert
        raise pickle.UnpicklingError(f'it asks to run {module}.{name}')


def _cifar_batch(name: str, data: bytes) -> tuple[np.ndarray, list[int]]:
    try:
        if name.endswith('.bin'):
            records = np.frombuffer(data, np.uint8).reshape(-1, 3073)
            return records[:, 1:], records[:, 0].tolist()
        batch = _CifarUnpickler(io.BytesIO(data), encoding='bytes').load()
        batch = {key.decode() if isinstance(key, bytes) else key: batch[key] for key in batch}
        array, labels = batch['data'], batch['labels']
        pixels = np.frombuffer(array.state[-1] if array.state else array.args[0], np.uint8)
        return pixels.reshape(len(labels), 3072), [int(label) for label in labels]
    except (pickle.UnpicklingError, ValueError, KeyError, TypeError, AttributeError,
            EOFError) as error:
        raise UserError(f'{name} is not a CIFAR-10 batch: {error}.') from error


def read_cifar(tree: Tree) -> tuple[np.ndarray, Labels]:
    """The training batches, of the Python or the binary archive."""
    files = {tree.names[i]: tree.read(i, MAX_BATCH_BYTES) for i in find(tree, CIFAR_BATCH)}
    batches = [_cifar_batch(name, files[name]) for name in sorted(files)]
    if len(files) != 5:
        raise UserError(
            f'CIFAR-10 has five training batches, but here are: {abridge(sorted(files))}.')
    planes = np.concatenate([pixels for pixels, _ in batches]).reshape(-1, 3, 32, 32)
    indices = [label for _, labels in batches for label in labels]
    return planes.transpose(0, 2, 3, 1), from_numbers(indices, dict(enumerate(CIFAR_CLASSES)),
                                                      'the CIFAR-10 batches')
