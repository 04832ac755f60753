"""What a studio was opened on: a model, and perhaps the run that it belongs to."""
from functools import lru_cache
from pathlib import Path

import torch
from platformdirs import user_data_path

from .. import apis
from ..apis.watch import is_run
from ..datasets import ImageDataset
from ..errors import UserError
from ..storage.checkpoint import NAME, newest_checkpoint
from ..storage.hub import is_hub_id
from ..storage.outputs import check_outputs
from ..storage.run_record import data_of
from ..storage.work_dir import is_locked
from ..utils.files import digest
from ..utils.hardware import best_device
from .collection import Collection


class Workspace:
    """All pages share it. It only ever reads the run.

    Attributes:
        run: The work directory, if there is one.
        named: The generator, if a file or a Hub id was given and not a work directory.
    """

    def __init__(self,
                 source: str,
                 keep: str | None = None,
                 data: str | None = None,
                 device: str | None = None) -> None:
        path, is_remote = Path(source).expanduser().resolve(), is_hub_id(source)
        folder = path.parent if path.is_file() and NAME.fullmatch(path.name) else path
        self.run = folder if is_run(folder) else None
        self.place = source if is_remote else str(folder)
        self.name = source if is_remote else folder.name
        self.keep, self.data = keep and Path(keep).expanduser(), data
        self.is_beside_training = self.run is not None and is_locked(self.run)
        if device == 'cuda' and not torch.cuda.is_available():
            raise UserError('--device cuda needs a GPU, and torch finds none.')
        self.device = device or ('cpu' if self.is_beside_training else best_device())
        self.named = None if path == self.run else apis.load_generator(source, self.device)
        if self.keep and self.keep.is_file():
            raise UserError(f'--keep takes a folder, and {keep} is a file.')
        check_outputs([self.keep], inputs=[data, *data_of(folder)])
        self._dataset: ImageDataset | None = None

    def first_generator(self) -> apis.TrainedGenerator | None:
        """None while the run has saved nothing."""
        newest = self.run and newest_checkpoint(self.run)
        return self.named or (self.checkpoint(newest.name) if newest else None)

    def checkpoint(self, name: str) -> apis.TrainedGenerator:
        if self.run is None or not NAME.fullmatch(name) or '/' in name:
            raise UserError(f'{name} is not a checkpoint of this run.')
        path = self.run / name
        try:
            return _load(path, path.stat().st_mtime_ns, self.device)
        except (UserError, OSError) as error:
            if path.exists():
                raise
            raise UserError(f'{name} is gone: the run keeps only its latest checkpoints, and has '
                            'just removed this one. Choose another.') from error

    def collection(self, generator: apis.TrainedGenerator) -> Collection:
        """Another model that is trained in the same place gets a folder of its own."""
        key = digest(self.place, generator.style_shape, generator.classes,
                     generator.data.fingerprint)
        return Collection(self.keep or user_data_path('stransgan_mm') / 'studio' / key, generator)

    def training_data(self, generator: apis.TrainedGenerator) -> ImageDataset:
        if self._dataset is None:
            self._dataset = apis.load_training_data(generator, self.data)
        return self._dataset


@lru_cache(maxsize=3)
def _load(path: Path, modified: int, device: str | torch.device) -> apis.TrainedGenerator:
    return apis.load_generator(path, device)
