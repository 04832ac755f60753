"""What one page is working on: a picture, and the edits that are laid over it."""
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from .. import apis
from ..errors import UserError


class Blend(NamedTuple):
    fine: apis.Latents
    split: int


@dataclass
class Edits:
    """They are applied in this order. ``moves`` has a direction and an amount for each key."""
    blend: Blend | None = None
    psi: float = 1.0
    moves: dict[str, tuple[Tensor, float]] = field(default_factory=dict)

    def apply(self, generator: apis.TrainedGenerator, latents: apis.Latents) -> apis.Latents:
        if self.blend:
            latents = apis.mix(generator, latents, *self.blend)
        if self.psi != 1:
            latents = apis.truncate(generator, latents, self.psi)
        for direction, amount in self.moves.values():
            latents = apis.move(generator, latents, direction, amount) if amount else latents
        return latents


@dataclass
class Canvas:
    """Attributes:
        title: Where ``base`` came from.
        panel: The name of the open panel of the Create view.
        memory: What each view or panel remembers about this page, by its name.
    """
    loaded: apis.TrainedGenerator | None = None
    base: apis.Latents | None = None
    title: str = ''
    edits: Edits = field(default_factory=Edits)
    panel: str = 'Browse'
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def generator(self) -> apis.TrainedGenerator:
        if self.loaded is None:
            raise UserError('No checkpoint is open. If the run has saved one, reload the page.')
        return self.loaded

    def use(self, generator: apis.TrainedGenerator) -> None:
        """The picture stays, so that checkpoints can be compared on it."""
        self.loaded = generator
        if self.base is None:
            self.start(apis.latents_for(generator, [0]), 'Seed 0')

    def start(self, latents: apis.Latents, title: str, psi: float = 1.0) -> None:
        self.base, self.title, self.edits = latents, title, Edits(psi=psi)

    def latents(self, edits: Edits | None = None) -> apis.Latents:
        """With the page's edits, or with these in their place."""
        generator = self.generator
        assert self.base is not None
        return (edits or self.edits).apply(generator, self.base)

    def draw(self, *parts: apis.Latents) -> Tensor:
        return apis.sample_latents(self.generator, apis.join_latents(self.generator, parts))

    def picture(self) -> Tensor:
        return self.draw(self.latents())[0]

    @property
    def aspect(self) -> float:
        return self.generator.data.width / self.generator.data.height

    def caption(self) -> str:
        assert self.base is not None
        moved = sum(bool(amount) for _, amount in self.edits.moves.values())
        notes = {
            'mixed': self.edits.blend,
            f'psi {self.edits.psi:g}': self.edits.psi != 1,
            f'{moved} edit{"s" * (moved > 1)}': moved,
        }
        return ' · '.join([self.title, *(self.base.labels or ()), *filter(notes.get, notes)])
