"""``run.json``: what a work directory knows about its run, beyond the checkpoints."""
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..utils.files import write_json
from .locations import Locations
from .versions import check_version

FILE = 'run.json'
FORMAT_VERSION = 1
COPY_HEADER = '# The resolved settings of the run in this directory.\n'


@dataclass
class RunRecord:
    """Attributes:
        name: The stem of the config that the run was launched with.
        copy: The name of the resolved config that the run left, and ``copy_digest`` its text's.
        start: The iteration that the last launch started from.
        settings: That launch's ``config`` and ``origin``. They hold until it saves a checkpoint.
    """
    name: str
    copy: str
    copy_digest: str | None
    start: int
    settings: dict
    locations: Locations = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        content = asdict(self) | dict(locations=list(self.locations.items()))
        write_json(folder / FILE, dict(format_version=FORMAT_VERSION, **content))


def read_record(folder: Path) -> RunRecord | None:
    """None for a directory with no run, or with a run in format 1."""
    path = folder / FILE
    try:
        content = json.loads(path.read_bytes())
        version = content.pop('format_version')
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None  # The name is common, so the file may be another program's.
    check_version(path, version, FORMAT_VERSION)
    locations = {tuple(key): places for key, places in content.pop('locations')}
    return RunRecord(**content, locations=locations)


def data_of(folder: Path) -> list[str]:
    """Where the record says that the run's data is."""
    record = read_record(folder)
    locations = record.locations if record else {}
    return [places[0] for key, places in locations.items() if key[-1] in ('path', 'data_root')]
