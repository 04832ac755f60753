"""A reference set's mean and covariance, in the ``.npz`` of pytorch-fid and ADM."""
import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ..errors import UserError
from ..utils.files import atomic_write, digest
from .extractors import Extractor
from .features import Features

FORMAT_VERSION = 1
MAX_BYTES = 2**29  # Of one array. It is the covariance of 8,192 features.


class Statistics(NamedTuple):
    """``protocol`` is None for another tool's file, which does not say how it was made."""
    path: Path
    features: Features
    protocol: dict | None

    @property
    def num_real(self) -> int | None:
        return self.protocol['num_real'] if self.protocol else None

    @property
    def facts(self) -> dict:
        """What a result records of its reference."""
        if self.protocol:
            return {**self.protocol['reference'], 'statistics': str(self.path)}
        moments = digest(self.features.mean.tolist(), self.features.cov.diag().tolist())
        return dict(path=str(self.path), fingerprint=moments, unverified=True)

    @torch.no_grad()
    def check(self, extractor: Extractor) -> None:
        if self.protocol and self.protocol['weights'] != extractor.fingerprint():
            raise UserError(f"{self.path} has features of {self.protocol['extractor']}, and not "
                            f'of this {extractor.name} with its weights and settings.')
        width = extractor(torch.zeros(1, 3, 64, 64, dtype=torch.uint8))[0].shape[1]
        if width != len(self.features.mean):
            raise UserError(f'{self.path} has {len(self.features.mean):,} features an image, and '
                            f'the extractor {extractor.name} gives {width:,}.')


def arrays_in(path: str | Path) -> dict[str, int]:
    """The bytes of each array, if ``path`` is an ``.npz``."""
    path = Path(path).expanduser()
    if path.suffix.lower() != '.npz' or not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        return {each.filename.removesuffix('.npy'): each.file_size for each in archive.infolist()}


def read_statistics(source: str | Path) -> Statistics:
    path, sizes = Path(source).expanduser(), arrays_in(source)
    if not {'mu', 'sigma'} <= sizes.keys():
        raise UserError(f'{path} is not an .npz file with the arrays mu and sigma.')
    if max(sizes.get(name, 0) for name in ('mu', 'sigma', 'stransgan_mm')) > MAX_BYTES + 1024:
        raise UserError(f'{path} has an array past the limit of 512 MiB.')
    try:
        with np.load(path) as arrays:
            mean, cov = (torch.from_numpy(arrays[name].astype(float)) for name in ('mu', 'sigma'))
            protocol = json.loads(
                arrays['stransgan_mm'].item()) if 'stransgan_mm' in sizes else None
    except (ValueError, MemoryError, zipfile.BadZipFile) as error:
        raise UserError(f'{path} is damaged: {error}.') from error
    if mean.ndim != 1 or cov.shape != 2 * mean.shape or not (mean.sum() + cov.sum()).isfinite():
        raise UserError(f'{path} should have a finite mu of shape (D,) and sigma of (D, D).')
    if protocol and protocol['format_version'] > FORMAT_VERSION:
        raise UserError(f'{path} was written by a newer stransgan_mm. Upgrade to read it.')
    return Statistics(path, Features(mean, cov, torch.empty(0), torch.empty(0)), protocol)


def write_statistics(path: Path, features: Features, extractor: Extractor, count: int | None,
                     reference: dict) -> None:
    """The file is for sharing, so it names the data without its location."""
    protocol = dict(
        format_version=FORMAT_VERSION,
        extractor=extractor.name,
        weights=extractor.fingerprint(),
        num_real=count,
        reference=reference | dict(path=Path(reference['path']).name))
    with atomic_write(path) as file:
        np.savez(
            file,
            mu=features.mean.numpy(),
            sigma=features.cov.numpy(),
            stransgan_mm=json.dumps(protocol))
