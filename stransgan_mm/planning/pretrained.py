"""What ``load_from`` names, and what its networks hand on to a new run."""
from dataclasses import dataclass

from ..models.description import describe
from ..storage.hub import locate
from ..storage.locations import HIDDEN
from ..storage.saved_run import SavedRun, read_run
from ..storage.trained_generator import TrainedGenerator, generator_of, is_export, read_generator
from .choices import FROM_THE_DATA


@dataclass(frozen=True)
class Pretrained:
    """An export has a generator and no ``run``."""
    generator: TrainedGenerator
    run: SavedRun | None

    @property
    def networks(self) -> dict[str, dict]:
        stored = self.run.checkpoint['networks'] if self.run else {}
        networks = {'generator': self.generator.description} | stored
        return {name: describe(each) for name, each in networks.items()}  # With newer settings too.


def read_pretrained(source: str) -> Pretrained:
    path = locate(source)
    run = None if is_export(path) else read_run(path)
    return Pretrained(generator_of(run) if run else read_generator(path), run)


def without_data_settings(description: dict) -> dict:
    """What a network hands on to one that is fine-tuned from it, perhaps on other images."""
    dropped = {name for names in FROM_THE_DATA.values() for name in names} | {'pretrained'}
    return {
        name: value
        for name, value in description.items()
        if name not in dropped and value != HIDDEN
    }
