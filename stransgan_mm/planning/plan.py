"""What :func:`resolve` takes beside a config, and what it gives."""
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..datasets import DataDescription, ImageDataset
from ..storage.saved_run import SavedRun
from ..storage.trained_generator import TrainedGenerator
from ..storage.work_dir import check_free
from ..utils.settings import Changes, Key
from .pretrained import Pretrained
from .request import Request


@dataclass(frozen=True)
class Launch:
    """Attributes:
        task: 'train'; 'test', which scores ``generator``; 'describe', which opens no data; or
            'runner', for a Runner that may be asked to train or only to score.
        validate: Switches scoring on or off. None leaves it as the config or the run has it.
        out: Where a test's result will go.
        like: A run whose settings and data a new one must share: another seed of a sweep.
        minutes_spent: Counts against ``train_cfg.max_minutes``.
    """
    task: Literal['train', 'test', 'describe', 'runner'] = 'train'
    validate: bool | None = None
    generator: TrainedGenerator | None = None
    out: Path | None = None
    like: Path | None = None
    minutes_spent: float = 0.0


@dataclass(frozen=True)
class Plan:
    """Everything about a launch is settled here, but for a seed that the ranks draw together.

    Attributes:
        config: The complete settings, less those of one launch, which ``request`` has.
        networks: The descriptions that the networks are built from.
        dataset: The training data, or a test's reference.
        asked: The settings before anything was chosen from the data.
        origin: What the config's files and the flags have said, for the next resume.
        changes: What the user has changed in a resumed run.
        kept: Where a resumed run departs from this launch's config: its value and the config's.
        notes: Lines for the log, by title.
    """
    launch: Launch
    request: Request
    config: dict
    networks: dict[str, dict]
    data: DataDescription
    dataset: ImageDataset | None = None
    resumed: SavedRun | None = None
    pretrained: Pretrained | None = None
    asked: dict = field(default_factory=dict)
    origin: dict = field(default_factory=dict)
    changes: Changes = field(default_factory=dict)
    kept: Changes = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def fine_tuning(self) -> bool:
        if self.resumed:
            return self.resumed.checkpoint['meta']['fine_tuning']
        return self.pretrained is not None

    @property
    def trained_against(self) -> list[str]:
        """The pretrained models in the discriminators, and in those of the generator's past."""
        earlier = self.launch.generator or self.resumed or (self.pretrained
                                                            and self.pretrained.generator)
        now = [
            each['backbone']
            for each in self.networks.values()
            if isinstance(each.get('backbone'), str)
        ]
        return list(dict.fromkeys([*(earlier.trained_against if earlier else ()), *now]))

    @property
    def omitted_flags(self) -> list[Key]:
        """The keys that an earlier launch set by a flag, and this one leaves to the run."""
        flags = [tuple(flag) for flag in self.origin['flags']]
        return [key for key in self.kept if any(key[:len(f)] == f[:len(key)] for f in flags)]

    def check_work_dir(self) -> None:
        resumed = self.resumed.path if self.resumed else None
        check_free(self.request.work_dir, resumed, self.request.inputs(self.config))
