"""Rebuild the built-in data from the files of Debian's dataset-fashion-mnist."""
import argparse
import gzip
import struct
from pathlib import Path

import numpy as np

PER_CLASS = 500
OUT = Path(__file__).parents[1] / 'stransgan_mm/datasets/fashion_mnist'
IMAGES, LABELS = 'train-images-idx3-ubyte.gz', 'train-labels-idx1-ubyte.gz'


def read(path: Path, offset: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=offset)


def write(path: Path, array: np.ndarray) -> None:
    header = struct.pack(f'>4B{array.ndim}I', 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', type=Path, help='the folder that holds the IDX files')
    folder = parser.parse_args().folder
    images = read(folder / IMAGES, 16).reshape(-1, 28, 28)
    labels = read(folder / LABELS, 8)
    # The last of each class, which leaves the start of the set for held-out checks.
    chosen = np.sort(np.concatenate([np.flatnonzero(labels == i)[-PER_CLASS:] for i in range(10)]))
    write(OUT / IMAGES, np.pad(images[chosen], [(0, 0), (2, 2), (2, 2)]))
    write(OUT / LABELS, labels[chosen])


if __name__ == '__main__':
    main()
