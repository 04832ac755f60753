"""What a model was trained on, in terms that can be stored and compared."""
from dataclasses import dataclass
from pathlib import Path

from ..registry import DATASETS
from ..utils.files import digest
from ..utils.mmagic import is_mmagic
from ..utils.signatures import defaults
from ..utils.sizes import Size, shape_of, size_of
from .dataset import ImageDataset


@dataclass(frozen=True)
class DataDescription:
    """It names no location. What a file does not record is None.

    Attributes:
        classes: The names that the model knows; none if it is unconditional.
        preparation: The data set's config with its defaults written out, less place and shape.
        fingerprint: A digest of the prepared pixels.
        label_fingerprint: A digest of each image's class, if the model has classes.
        images: How many there were.
    """
    height: int
    width: int
    channels: int
    classes: list[str]
    preparation: dict
    fingerprint: str | None = None
    label_fingerprint: str | None = None
    images: int | None = None

    @classmethod
    def of(cls, dataset: ImageDataset, cfg: dict, conditional: bool) -> 'DataDescription':
        settings = cfg if is_mmagic(cfg) else defaults(DATASETS.get(cfg['type'])) | cfg
        if 'value_range' in settings:
            settings['value_range'] = dataset.preparation.get('value_range',
                                                              settings['value_range'])
        left_out = (location_key(cfg), 'cache', 'size', 'channels')
        return cls(
            *shape_of(dataset.size),
            dataset.channels,
            dataset.classes if conditional else [],
            preparation={
                name: value
                for name, value in settings.items()
                if name not in left_out
            },
            fingerprint=dataset.fingerprint,
            label_fingerprint=digest(dataset.labels.tolist()) if conditional else None,
            images=len(dataset))

    @property
    def size(self) -> Size:
        return size_of(self.height, self.width)

    def share_classes(self, dataset: ImageDataset) -> None:
        """Label the images that the model trained on as they were labelled then."""
        if self.classes and dataset.fingerprint == self.fingerprint:
            dataset.follow_numbering(self.classes)

    def dataset_config(self, path: str | Path | None) -> dict:
        """The config that prepares the images at ``path`` as these were prepared."""
        shape = {} if is_mmagic(self.preparation) else dict(size=self.size, channels=self.channels)
        return {**self.preparation, **shape, location_key(self.preparation): path and str(path)}


def location_key(cfg: dict) -> str:
    """The setting of a data set that says where it is."""
    return 'data_root' if is_mmagic(cfg) else 'path'
