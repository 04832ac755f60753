"""Seconds and peak memory to open each kind of source, at some images and at ten times as many."""
import argparse
import io
import multiprocessing
import resource
import tarfile
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

SIDE, SHARD = 128, 100  # Of the stored images; and images in a shard or a row group.
PIXELS = np.random.RandomState(0).randint(256, size=(SIDE, SIDE, 3), dtype=np.uint8)


def encoded() -> bytes:
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, 'BMP')
    return file.getvalue()


def write_array(folder: Path, count: int) -> None:
    np.savez(folder / 'a.npz', np.broadcast_to(PIXELS, (count, SIDE, SIDE, 3)))


def write_shards(folder: Path, count: int) -> None:
    data = encoded()
    for shard in range(count // SHARD):
        with tarfile.open(folder / f'{shard:05}.tar', 'w') as tar:
            for i in range(SHARD):
                member = tarfile.TarInfo(f'{i}.bmp')
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


def write_parquet(folder: Path, count: int) -> None:
    import pyarrow.parquet

    group = pyarrow.table(dict(image=[dict(bytes=encoded())] * SHARD))
    with pyarrow.parquet.ParquetWriter(
            folder / 'a.parquet', group.schema, use_dictionary=False, compression='none') as writer:
        for _ in range(count // SHARD):
            writer.write_table(group)


def write_video(folder: Path, count: int) -> None:
    writer = imageio_ffmpeg.write_frames(str(folder / 'a.mp4'), (SIDE, SIDE))
    writer.send(None)
    for _ in range(count):
        writer.send(PIXELS)
    writer.close()


def measure(folder: Path, count: int) -> tuple[float, float]:
    """Seconds of this process's CPU time, and its peak in MB."""
    from stransgan_mm.datasets import ImageDataset

    start = time.process_time()
    assert len(ImageDataset(folder / 'data', 32, cache=folder / 'cache')) == count
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--images', type=int, default=1000)
    least = parser.parse_args().images
    for write in write_array, write_shards, write_parquet, write_video:
        for count in least, 10 * least:
            with tempfile.TemporaryDirectory() as scratch:
                (data := Path(scratch) / 'data').mkdir()
                write(data, count)
                with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as fresh:
                    seconds, peak = fresh.submit(measure, Path(scratch), count).result()
            print(f'{write.__name__[6:]}, {count:,} images: {seconds:.1f} s, {peak:.0f} MB')


if __name__ == '__main__':
    main()
