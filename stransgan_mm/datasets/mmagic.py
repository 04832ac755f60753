"""mmagic's data sets, run once through their pipelines into our cache."""
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from PIL import Image

from ..errors import UserError
from ..registry import DATASETS, TRANSFORMS
from ..utils.files import digest
from ..utils.mmagic import build_mmagic, is_mmagic
from ..utils.sizes import size_of
from .dataset import ImageDataset
from .depth import Ranges
from .labels import Labels, class_names, from_numbers
from .pipeline import refuse_random_steps
from .raster import Picture
from .sources import Entry, Source
from .trees import stamp


class MMagicDataset(ImageDataset):

    def __init__(self, cfg: dict) -> None:
        self.cfg = {key: value for key, value in cfg.items() if key != 'skip_unreadable'}
        self.inner = build_mmagic(DATASETS, self.cfg)
        if not len(self.inner):
            raise UserError(f"{cfg['type']} found no images.")
        self.seen_labels: dict[str, int] = {}
        root = cfg.get('data_root') or cfg.get('data_prefix')
        if not isinstance(root, str):
            raise UserError(
                f"{cfg['type']} needs a data_root, so that changes to the data are seen.")
        refuse_random_steps(self.inner.pipeline.transforms, self.inner.get_data_info(0))
        width, height = self._load(0, {})[0].image.size
        super().__init__(
            root, size_of(height, width), skip_unreadable=cfg.get('skip_unreadable', False))
        del self.inner

    def _stamp(self) -> str:
        annotations = Path(getattr(self.inner, 'ann_file', None) or '')
        return digest(super()._stamp(), annotations.is_file() and stamp(annotations))

    def _key(self) -> str:
        return digest(super()._key(), repr(self.cfg))

    @contextmanager
    def _open(self) -> Iterator[Source]:
        entries = (Entry(f'{i:09d}', partial(self._load, i)) for i in range(len(self.inner)))
        yield Source(len(self.inner), entries, self._labels)

    def _load(self, index: int, ranges: Ranges) -> list[Picture]:
        sample: Any = self.inner[index]['data_samples']
        if 'gt_label' in sample:
            self.seen_labels[f'{index:09d}'] = int(sample.gt_label.label)
        return [Picture(_picture(sample))]

    def _labels(self, names: list[str]) -> Labels:
        if not self.seen_labels:
            return Labels([], [], f"{self.cfg['type']} has no labels")
        classes = class_names(self.inner.metainfo.get('classes') or None, self.cfg['type'])
        return from_numbers([self.seen_labels[name] for name in names], classes, self.cfg['type'])


def _picture(sample: Any) -> Image.Image:
    pixels = sample.gt_img.permute(1, 2, 0).numpy()
    if pixels.dtype != np.uint8:
        raise UserError(
            "mmagic's pipeline must end in bytes: remove to_float32 and any normalisation.")
    order = sample.get('gt_channel_order') or sample.get('img_channel_order') or 'bgr'
    if order.lower() == 'bgr':
        pixels = pixels[..., ::-1]
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert('RGB')


def load_with_pipeline(pipeline: Sequence[dict], path: Path) -> Image.Image:
    """One file, as an mmagic data set with this pipeline would give it."""
    steps = Compose([build_mmagic(TRANSFORMS, step) for step in pipeline])
    return _picture(steps(dict(gt_path=str(path), img_path=str(path)))['data_samples'])


def build_dataset(cfg: dict) -> ImageDataset:
    return MMagicDataset(cfg) if is_mmagic(cfg) else DATASETS.build(cfg)
