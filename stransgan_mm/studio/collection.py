"""Favourites and named directions. They are ordinary files, which the commands take too."""
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor

from .. import apis
from ..apis.styles import styles_of
from ..errors import UserError
from ..utils.files import digest

MAX_FAVOURITES, MAX_DIRECTIONS, MAX_NAME = 200, 50, 60


class Collection:
    """Each change reads the files afresh under a lock, so pages and studios can share them."""

    def __init__(self, folder: Path, generator: apis.TrainedGenerator) -> None:
        self.folder, self.generator = folder, generator
        self.favourites_file = folder / 'favourites.npz'
        self.directions_file = folder / 'directions.npz'

    def _lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / '.studio.lock')

    def favourites(self) -> dict[str, apis.Latents]:
        """By a key that stays the same when others come and go."""
        if not self.favourites_file.exists():
            return {}
        return _by_key(apis.load_latents(self.favourites_file))

    def add(self, latents: apis.Latents) -> None:
        if len(latents.noise) > MAX_FAVOURITES:
            raise UserError(f'{len(latents.noise):,} latents are past the limit of '
                            f'{MAX_FAVOURITES} favourites.')
        with self._lock():
            kept = self.favourites()
            self._write([*kept.values(), *self._new_among(latents, list(kept.values()))])

    def _new_among(self, latents: apis.Latents, kept: list[apis.Latents]) -> list[apis.Latents]:
        known = [styles_of(self.generator, each) for each in kept]
        rows = [(row, styles_of(self.generator, row)) for row in _by_key(latents).values()]
        return [
            row for row, styles in rows
            if not any(torch.allclose(styles, other, atol=1e-5) for other in known)
        ]

    def remove(self, key: str) -> None:
        with self._lock():
            self._write([each for name, each in self.favourites().items() if name != key])

    def _write(self, rows: list[apis.Latents]) -> None:
        if len(rows) > MAX_FAVOURITES:
            raise UserError(f'The studio keeps {MAX_FAVOURITES} favourites. Download them, and '
                            'remove some to make room.')
        if rows:
            apis.save_latents(apis.join_latents(self.generator, rows), self.favourites_file)
        else:
            self.favourites_file.unlink(missing_ok=True)

    def directions(self) -> dict[str, Tensor]:
        return apis.load_directions(self.directions_file) if self.directions_file.exists() else {}

    def name_direction(self, name: str, direction: Tensor) -> None:
        if not 0 < len(name) <= MAX_NAME or not name.isprintable():
            raise UserError(f'Give the direction a name of 1 to {MAX_NAME} characters.')
        with self._lock():
            saved = self.directions()
            if name in saved:
                raise UserError(f'There is a direction named "{name}" already.')
            if len(saved) >= MAX_DIRECTIONS:
                raise UserError(f'The studio keeps {MAX_DIRECTIONS} directions. Remove one first.')
            if any(other.shape != direction.shape for other in saved.values()):
                raise UserError(f'{self.directions_file} is for another generator.')
            apis.save_directions(saved | {name: direction}, self.directions_file)

    def remove_direction(self, name: str) -> None:
        with self._lock():
            saved = self.directions()
            saved.pop(name, None)
            apis.save_directions(saved, self.directions_file)


def _by_key(latents: apis.Latents) -> dict[str, apis.Latents]:
    rows = [latents.rows([row]) for row in range(len(latents.noise))]
    return {
        digest(row.labels, (row.noise if row.styles is None else row.styles).tolist()): row
        for row in rows
    }
