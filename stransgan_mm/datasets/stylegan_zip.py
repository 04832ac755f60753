"""Writes a data set in the zip layout of NVIDIA's StyleGAN tools."""
import io
import json
import zipfile
from pathlib import Path

from ..utils.files import atomic_write
from ..utils.images import to_picture
from ..utils.parallel import thread_map
from ..utils.progress import progress
from .dataset import ImageDataset

FORMAT_VERSION = 1


def write_zip(dataset: ImageDataset, path: Path) -> None:
    """Uncompressed PNGs in an uncompressed zip, with labels in ``dataset.json``."""

    def encode(index: int) -> bytes:
        png = io.BytesIO()
        to_picture(dataset.read([index])[0]).save(png, 'PNG', compress_level=0)
        return png.getvalue()

    names = [f'{i // 1000:05d}/img{i:08d}.png' for i in range(len(dataset))]
    labels = list(zip(names, dataset.labels.tolist(), strict=True)) if dataset.classes else None
    facts = dict(
        labels=labels,
        classes=dataset.classes,
        format_version=FORMAT_VERSION,
        preparation=dataset.preparation)
    with atomic_write(path) as file, zipfile.ZipFile(file, 'w') as archive:
        pngs = thread_map(encode, range(len(names)))
        for name, png in zip(progress(names, 'Writing'), pngs, strict=True):
            archive.writestr(zipfile.ZipInfo(name), png)
        archive.writestr(zipfile.ZipInfo('dataset.json'), json.dumps(facts))
