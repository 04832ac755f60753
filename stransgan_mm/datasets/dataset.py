"""The data set behind ``--data``."""
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..errors import UserError, check_choice
from ..registry import DATASETS
from ..utils.cache import cache_dir
from ..utils.files import digest
from ..utils.sizes import Size, parse_size
from .caching import StoreBuilder
from .crops import CROPS, FILTERS
from .depth import Ranges, fit_ranges, given_ranges
from .pipeline import refuse_random_steps
from .preparation import Preparation, Reading
from .sources import Source, locate, open_source, scope_of
from .store import VERSION, Store
from .trees import stamp

MAX_NAMED = 50  # Unreadable files in a message; the full list goes to a file.
TRANSPARENT_SETS = 0.2  # From this share of images with transparency, a set counts as having it.


@DATASETS.register_module()
class ImageDataset(Dataset):
    """Yields ``dict(img=(C, H, W) bytes, label=class index)``, in order of name.

    Args:
        path: A folder, an archive, an array, a table, a video, an IDX file, an LMDB, or
            'builtin:fashion-mnist'.
        size: A square's side, or 'WIDTHxHEIGHT'.
        channels: 1, 3, 4 for RGBA, or None for 1 if every image is grey.
        crop: A name from ``crops.CROPS``.
        resample: 'lanczos', 'box', 'bicubic', 'bilinear' or 'nearest'.
        pipeline: mmcv transforms of the RGB or RGBA array ``img``. They run once, before the
            crop, so none may be random.
        as_stored: Ignore orientation tags and colour profiles, as the loaders behind
            published scores do.
        skip_unreadable: Leave out images that cannot be read, in place of stopping.
        cache: Where decoded images are kept, if not in the user's cache.
        value_range: The values that are black and white in images of more than 8 bits. By
            default they follow from the bits that the whole set uses.
        keep_alpha: Whether ``channels=None`` gives 4 for a set that has transparency.
    """

    def __init__(self,
                 path: str | Path | None,
                 size: Size,
                 channels: int | None = None,
                 crop: str = 'center',
                 resample: str = 'lanczos',
                 pipeline: Sequence[dict] = (),
                 as_stored: bool = False,
                 skip_unreadable: bool = False,
                 cache: str | Path | None = None,
                 value_range: Sequence[float] | Ranges | None = None,
                 keep_alpha: bool = False) -> None:
        check_choice('crop', crop, CROPS)
        check_choice('resampling filter', resample, FILTERS)
        if channels not in (None, 1, 3, 4):
            raise UserError(f'Images have 1, 3 or 4 channels, not {channels!r}.')
        self.size, ranges = parse_size(size), given_ranges(value_range)
        self.source = locate(path)
        self.path = str(path) if str(path).startswith('builtin:') else str(self.source)
        self.preparation: dict = dict(
            size=self.size,
            crop=crop,
            resample=resample,
            as_stored=as_stored,
            pipeline=list(pipeline))
        prepare = Preparation(size, crop, resample, pipeline)
        if prepare.transforms.transforms:
            noise = np.random.RandomState(0).randint(256, size=(512, 512, 3), dtype=np.uint8)
            refuse_random_steps(prepare.transforms.transforms, dict(img=noise))

        def choose(store: Store) -> Reading:
            has_alpha = store.records['is_transparent'].sum() > TRANSPARENT_SETS * len(store.rows)
            keeps_alpha = channels == 4 or (channels is None and keep_alpha and bool(has_alpha))
            return Reading(fit_ranges(store.extremes, ranges), keeps_alpha)

        folder = Path(cache or cache_dir('images')) / self._key()
        self.store = StoreBuilder(folder, self.path, self._open, prepare, choose,
                                  Reading(ranges, channels == 4)).open(self._stamp())
        self._check(skip_unreadable)
        reading, is_grey = self.store.reading, self.store.grey
        if reading.ranges:
            self.preparation['value_range'] = reading.ranges
        self.channels = channels or (4 if reading.keeps_alpha else 1 if is_grey else 3)
        self.classes = self.store.classes
        self.labels = torch.from_numpy(self.store.labels)
        self.fingerprint = digest(self.store.fingerprint, self.channels == 1 and not is_grey)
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
        """``(len(indices), C, H, W)`` bytes."""
        images = torch.from_numpy(self._pixels[self.store.rows[indices]])
        return to_grey(images) if self.channels == 1 else images

    def follow_numbering(self, classes: list[str]) -> None:
        """Take the classes of a model that has one for every number in the source's labels."""
        numbers = self.store.class_numbers
        if numbers and max(numbers) < len(classes) and classes != self.classes:
            self.classes, self.labels = classes, torch.tensor(numbers)[self.store.labels]

    @property
    def metainfo(self) -> dict:
        return dict(classes=self.classes)

    @cached_property
    def _pixels(self) -> np.ndarray:
        return self.store.pixels()

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != '_pixels'}

    def _key(self) -> str:
        return digest(VERSION, str(self.source), self.preparation)

    def _stamp(self) -> str:
        return stamp(scope_of(self.source))

    def _open(self) -> AbstractContextManager[Source]:
        return open_source(self.source, self.preparation['as_stored'])

    def _check(self, skip_unreadable: bool) -> None:
        unreadable = self.store.unreadable
        if unreadable and not (skip_unreadable and len(self)):
            lines = unreadable[:MAX_NAMED]
            if len(unreadable) > MAX_NAMED:
                report = self.store.file.with_suffix('.txt')
                with suppress(OSError):  # The cache may be read-only.
                    report.write_text('\n'.join(unreadable), 'utf-8', 'backslashreplace')
                    lines.append(f'... the full list is in {report}')
            listed = '\n  '.join(lines)
            raise UserError(f'{len(unreadable)} of the images in {self.path} cannot be read:\n'
                            f'  {listed}\n'
                            'Mend or remove them, or leave them out with --skip-unreadable.')
        if not len(self):
            ignored, left_out = self.store.ignored, self.store.left_out
            others = f' It has only other files: {ignored}.' if ignored else ''
            nested = f' Unpack it, so that {left_out} can be read.' if left_out else ''
            raise UserError(f'No images were found in {self.path}.{nested or others}')


def to_grey(images: Tensor) -> Tensor:
    """ITU-R 601 luma of ``(..., 3, H, W)`` bytes, rounded as Pillow's."""
    red, green, blue = images.int().split(1, dim=-3)
    return ((red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16).byte()
