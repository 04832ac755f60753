"""Who said what in a config: the shipped files, the user's files, or the command line.

A resume applies only what the user has changed, so it has to tell the three apart.
"""
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..datasets.description import location_key
from ..models.description import NETWORKS
from ..utils.files import digest
from ..utils.settings import ABSENT, Key, differences, get_at, leaves, replaced, to_plain
from ..utils.sizes import Size
from .options import key_of, set_option
from .shipped import shipped_name

DATASET = ('train_dataloader', 'dataset')


def files_of(cfg: Config) -> list[Path]:
    """The config's bases and then itself. MMEngine's text has each one's path above its content."""
    lines = [line for line in cfg.text.splitlines() if line.startswith('/')]
    paths = [Path(line) for line in lines if line.endswith(('.py', '.yaml', '.yml', '.json'))]
    return [path for path in paths if path.is_file()]


def settings_of(cfg: Config) -> dict:
    """As ``cfg.to_dict()``, but a class that a config has imported stays a class."""

    def unwrapped(node: Any) -> Any:
        if isinstance(node, dict):
            return {name: unwrapped(node[name]) for name in node}
        return type(node)(map(unwrapped, node)) if type(node) in (list, tuple) else node

    return {name: unwrapped(cfg[name]) for name in cfg.to_dict()}


@dataclass
class Origin:
    """Attributes:
        path: The config file, or a work directory that stands for its run's settings.
        files: That file and its bases.
        from_files: The settings that they give.
        data: ``--data``; then ``--size`` and ``--cfg-options``.
    """
    path: Path | None = None
    files: list[Path] = field(default_factory=list)
    from_files: dict = field(default_factory=dict)
    data: str | None = None
    size: Size | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_work_dir(self) -> bool:
        return self.path is not None and self.path.is_dir()

    def apply_flags(self, settings: dict) -> tuple[dict, list[Key]]:
        """``settings`` under the command line's changes, and the keys that it names."""
        keys = []
        if self.data is not None:
            # What the config says of its own data is left to follow from the new data.
            for name in NETWORKS:
                for setting in 'in_channels', 'out_channels', 'num_classes':
                    if get_at(settings, ('model', name, setting)):
                        settings = replaced(settings, ('model', name, setting), ABSENT)
            dataset = get_at(settings, DATASET)
            keys.append((*DATASET, location_key({} if dataset is ABSENT else dataset)))
            settings = replaced(settings, keys[-1], self.data)
        if self.size is not None:
            for name in NETWORKS:
                if get_at(settings, ('model', name, 'size')) is not ABSENT:
                    settings = replaced(settings, ('model', name, 'size'), self.size)
            keys.append((*DATASET, 'size'))
            settings = replaced(settings, keys[-1], self.size)
        for option, value in self.options.items():
            settings = set_option(settings, option, value)
            keys.append(key_of(settings, option))
        return settings, keys

    @cached_property
    def shipped_bases(self) -> dict[str, dict]:
        """The settings of each shipped config that the user's files inherit directly, by name."""
        bases, inherited = {}, set[Path]()
        for path in reversed(self.files):
            if path not in inherited and (name := shipped_name(path)):
                base = None if path == self.files[-1] else Config.fromfile(path)
                bases[name] = self.from_files if base is None else settings_of(base)
                inherited.update(self.files if base is None else files_of(base))
        return bases

    def snapshot(self) -> dict:
        """What the files say, for a later launch to compare with. Values may be locations, so
        only their digests are kept.

        ``own`` has the keys where the user's files depart from the shipped ones.
        """
        shipped = {
            key: value
            for base in self.shipped_bases.values()
            for key, value in base.items()
        }
        own = [(*key, *below)
               for key, (old, new) in differences(shipped, self.from_files).items()
               for value in (old, new) if value is not ABSENT for below, _ in _leaves_of(value)]
        values = [[list(key), digest(to_plain(value))] for key, value in leaves(self.from_files)]
        return dict(bases=sorted(self.shipped_bases), values=values, own=list(map(list, own)))


def _leaves_of(value: Any) -> list:
    return list(leaves(value)) or [((), value)]


def edited_keys(then: dict, now: dict) -> list[Key]:
    """What the user has changed in the files between two snapshots.

    A value that changed only because a shipped config did is not among them. Naming another
    shipped config is the user's doing, so then every difference is.
    """
    old, new = ({tuple(key): value for key, value in each['values']} for each in (then, now))
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    if then['bases'] != now['bases']:
        return changed
    own = {tuple(key) for each in (then, now) for key in each['own']}
    return [key for key in changed if key in own]


def origin_of(cfg: Config) -> Origin:
    """A config that ``load_config`` did not make is compared with its file, if it has one."""
    if 'origin' in vars(cfg):
        return vars(cfg)['origin']
    if not (cfg.filename and Path(cfg.filename).is_file()):
        return Origin()
    as_saved = Config.fromfile(cfg.filename)
    return Origin(Path(cfg.filename), files_of(as_saved), settings_of(as_saved))
