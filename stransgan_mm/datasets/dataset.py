"""The data set behind ``--data``."""
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from mmengine.dataset import Compose
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from ..errors import UserError, check_choice, check_count
from ..registry import DATASETS, TRANSFORMS
from ..utils.files import cache_dir, digest
from .crops import CROPS, FILTERS
from .pipeline import random_step
from .sources import Source, locate, open_source, scope_of
from .store import VERSION, open_store
from .trees import stamp

MAX_NAMED = 50  # Unreadable files in a message; the full list goes to a file.


@DATASETS.register_module()
class ImageDataset(Dataset):
    """Yields ``dict(img=(C, size, size) bytes, label=class index)``, in order of name.

    Args:
        path: A folder, an archive, an IDX file, an LMDB, or 'builtin:fashion-mnist'.
        channels: 3, 1, or None for 1 if every image is grey.
        crop: A name from ``crops.CROPS``.
        resample: 'lanczos', 'box', 'bicubic' or 'bilinear'.
        pipeline: mmcv transforms of the RGB array ``img``. They run once, before the
            crop, so none may be random.
        as_stored: Ignore orientation tags and colour profiles, as the loaders behind
            published scores do.
        skip_unreadable: Leave out images that cannot be read, in place of stopping.
        cache: Where decoded images are kept, if not in the user's cache.
    """

    def __init__(self,
                 path: str | Path | None,
                 size: int,
                 channels: int | None = None,
                 crop: str = 'center',
                 resample: str = 'lanczos',
                 pipeline: Sequence[dict] = (),
                 as_stored: bool = False,
                 skip_unreadable: bool = False,
                 cache: str | Path | None = None) -> None:
        check_count('The image size', size)
        check_choice('crop', crop, CROPS)
        check_choice('resampling filter', resample, FILTERS)
        if channels not in (None, 1, 3):
            raise UserError(f'Images have 1 or 3 channels, not {channels!r}.')
        self.source, self.size = locate(path), size
        self.path = str(path) if str(path).startswith('builtin:') else str(self.source)
        self.preparation: dict = dict(
            size=size, crop=crop, resample=resample, as_stored=as_stored, pipeline=list(pipeline))

        transforms = transforms_of(pipeline)
        self.random_step = self._find_random_step(transforms)
        resize = partial(prepare_image, size, crop, resample, transforms)
        folder = Path(cache or cache_dir('images')) / self._key()
        self.store = open_store(folder, self._stamp(), self._open, size, resize)
        self._check(skip_unreadable)
        self.channels = channels or (1 if self.store.grey else 3)
        self.classes = self.store.classes
        self.labels = torch.from_numpy(self.store.labels)
        self.fingerprint = digest(self.store.fingerprint, self.channels == 1
                                  and not self.store.grey)
        self._pixels  # noqa: B018  Once mapped, the file outlives a rebuild by another run.

    def __len__(self) -> int:
        return len(self.store.rows)

    def __getitem__(self, index: int) -> dict:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[dict]:
        images = self.read(indices)
        if not self.classes:
            return [dict(img=image) for image in images]
        return [
            dict(img=image, label=label)
            for image, label in zip(images, self.labels[indices], strict=True)
        ]

    def read(self, indices: Sequence[int] | np.ndarray) -> Tensor:
        """``(len(indices), C, size, size)`` bytes."""
        images = torch.from_numpy(self._pixels[self.store.rows[indices]])
        return images if self.channels == 3 else to_grey(images)

    def refuse_random_steps(self) -> None:
        """Only a run that already trains on the cache of a random pipeline may go on with it."""
        if self.random_step:
            raise UserError(f'The pipeline runs once for each image, so the random step '
                            f'{self.random_step} would be frozen. Remove it: '
                            'model.data_preprocessor.mirror=True gives flips, and model.augment '
                            'other augmentations.')

    @property
    def metainfo(self) -> dict:
        return dict(classes=self.classes)

    @cached_property
    def _pixels(self) -> np.ndarray:
        shape = (len(self), 3, self.size, self.size)
        return np.asarray(np.memmap(self.store.file, np.uint8, 'r', shape=shape))

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != '_pixels'}

    def _key(self) -> str:
        return digest(VERSION, str(self.source), self.preparation)

    def _stamp(self) -> str:
        return stamp(scope_of(self.source))

    def _find_random_step(self, transforms: Compose) -> str | None:
        if not transforms.transforms:
            return None
        noise = np.random.RandomState(0).randint(256, size=(512, 512, 3), dtype=np.uint8)
        return random_step(transforms.transforms, dict(img=noise))

    def _open(self) -> AbstractContextManager[Source]:
        self.refuse_random_steps()
        return open_source(self.source, self.preparation['as_stored'])

    def _check(self, skip_unreadable: bool) -> None:
        unreadable = self.store.unreadable
        if unreadable and not (skip_unreadable and len(self)):
            lines = unreadable[:MAX_NAMED]
            if len(unreadable) > MAX_NAMED:
                report = self.store.file.with_name('unreadable.txt')
                report.write_text('\n'.join(unreadable), 'utf-8', 'backslashreplace')
                lines.append(f'... the full list is in {report}')
            listed = '\n  '.join(lines)
            raise UserError(f'{len(unreadable)} of the images in {self.path} cannot be read:\n'
                            f'  {listed}\n'
                            'Mend or remove them, or leave them out with --skip-unreadable.')
        if not len(self):
            ignored = self.store.ignored
            others = f' It has only other files: {ignored}.' if ignored else ''
            raise UserError(f'No images were found in {self.path}.{others}')


def to_grey(images: Tensor) -> Tensor:
    """ITU-R 601 luma of ``(..., 3, H, W)`` bytes, rounded as Pillow's."""
    red, green, blue = images.int().split(1, dim=-3)
    return ((red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16).byte()


def transforms_of(pipeline: Sequence[dict]) -> Compose:
    return Compose([TRANSFORMS.build(step) for step in pipeline])


def prepare_image(size: int, crop: str, resample: str, transforms: Compose,
                  image: Image.Image) -> Image.Image:
    if transforms.transforms:
        image = Image.fromarray(transforms(dict(img=np.array(image)))['img'])
    return CROPS[crop](image, size, FILTERS[resample])
