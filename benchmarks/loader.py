"""Images a second from our loader and from torchvision's ImageFolder, with the same workers."""
import argparse
import os
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader, RandomSampler
from torchvision import transforms
from torchvision.datasets import ImageFolder

from stransgan_mm.datasets import ImageDataset
from stransgan_mm.engine.batches import make_loader, running

SIZE, BATCH = 256, 8
# The name, the size and number of the files, and how many batches ImageFolder is timed on.
CASES = [('256x256 PNG', (256, 256), 'png', 1000, 200),
         ('12-megapixel JPEG', (4000, 3000), 'jpg', 32, 8)]


def write_photos(folder: Path, size: tuple[int, int], suffix: str, count: int) -> None:
    """Smooth colour with grain, which compresses about as a photograph does."""
    stream = np.random.RandomState(0)
    grain = stream.randint(12, size=(size[1], size[0], 3), dtype=np.uint8)
    (folder / 'a').mkdir(parents=True)
    for i in range(count):
        smooth = Image.fromarray(stream.randint(240, size=(12, 12, 3), dtype=np.uint8)).resize(
            size, Image.Resampling.BILINEAR)
        Image.fromarray(np.asarray(smooth) + grain).save(
            folder / f'a/{i}.{suffix}', quality=92, compress_level=1)


def rate(loader: DataLoader, count: int) -> float:
    with running(loader) as batches:
        # Start the workers, and use up what they fetched ahead.
        list(islice(batches, 1 + 2 * loader.num_workers))
        start = time.perf_counter()
        images = sum(BATCH for _ in islice(batches, count))
        return images / (time.perf_counter() - start)


def endless(dataset: ImageFolder, workers: int) -> DataLoader:
    return DataLoader(
        dataset, BATCH, sampler=RandomSampler(dataset, True, 10**6), num_workers=workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--workers', type=int, nargs='+', default=[0, 2])
    args = parser.parse_args()
    to_tensor = transforms.Compose(
        [transforms.Resize(SIZE),
         transforms.CenterCrop(SIZE),
         transforms.PILToTensor()])
    for name, size, suffix, files, batches in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / 'photos'
            write_photos(folder, size, suffix, files)
            os.sync()
            start = time.perf_counter()
            dataset = ImageDataset(folder, SIZE, cache=Path(scratch) / 'cache')
            decoded = files / (time.perf_counter() - start)
            print(f'{name}: the first pass decodes {decoded:.1f} images/s')
            for workers in args.workers:
                theirs = rate(endless(ImageFolder(folder, to_tensor), workers), batches)
                ours = rate(make_loader(dict(num_workers=workers), dataset, BATCH, 0, 0), 1000)
                print(f'  {workers} workers: ours {ours:.0f}, ImageFolder {theirs:.1f} images/s: '
                      f'{ours / theirs:.1f}x')


if __name__ == '__main__':
    main()
