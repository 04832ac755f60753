"""What one launch asks for: its settings, its work directory and the checkpoint to go on from."""
from dataclasses import dataclass
from pathlib import Path

from mmengine.config import Config

from ..config.origin import Origin, origin_of, settings_of
from ..errors import UserError
from ..storage import format1
from ..storage.checkpoint import find_checkpoint, newest_checkpoint
from ..storage.run_record import COPY_HEADER, read_record
from ..storage.trained_generator import is_export
from ..utils.settings import ABSENT, Key, differences, leaves, replaced

# These say how one launch goes, and are never taken over from an earlier one.
PER_LAUNCH = (('work_dir', ), ('resume', ), ('launcher', ), ('train_cfg', 'allow_new_data'))


@dataclass(frozen=True)
class Request:
    """Attributes:
        settings: The config under the flags, less the keys in ``PER_LAUNCH``.
        set_in_python: What a program has changed since it loaded the config.
        name: The run's name.
        is_copy: Whether the config is the resolved one that a run left in its directory.
        names_work_dir: Whether the user chose ``work_dir``. Only then does a test write there.
        resume: Whether to go on with a run; ``checkpoint`` is None if it has saved nothing.
        names_checkpoint: Whether the user chose that checkpoint, or it is just the newest.
    """
    origin: Origin
    settings: dict
    set_in_python: dict[Key, object]
    name: str
    is_copy: bool
    work_dir: Path
    names_work_dir: bool
    resume: bool
    checkpoint: Path | None
    names_checkpoint: bool
    launcher: str
    allow_new_data: bool

    def inputs(self, settings: dict) -> list[str | Path]:
        """The files and folders that a launch with these settings reads."""
        read = [
            value for key, value in leaves(settings, into_lists=True)
            if key[-1] in ('path', 'data_root', 'weights',
                           'statistics') and isinstance(value, str | Path)
        ]
        return [*self.origin.files, *read]


def without_launch_keys(settings: dict) -> dict:
    for key in PER_LAUNCH:
        settings = replaced(settings, key, ABSENT)
    return settings


def read_request(cfg: Config, may_resume: bool) -> Request:
    origin, settings = origin_of(cfg), settings_of(cfg)
    as_loaded = origin.apply_flags(origin.from_files)[0]
    in_python = {key: new for key, (_, new) in differences(as_loaded, settings).items()}
    given = {*origin.options, *(key[0] for key in in_python)}
    name, is_copy = _identify(origin)

    if 'work_dir' in origin.from_files and not origin.shipped_bases:
        settings.pop('from_scratch', None)  # A resolved config of format 1, which has applied it.
    if is_copy and origin.from_files.get('resume') is True and 'load_from' not in given:
        settings['load_from'] = None  # Such a one also names the checkpoint that it once resumed.
    resume = settings.get('resume')
    if not may_resume:  # A test or an analysis reads a run's settings only if it is given the run.
        resume = 'auto' if origin.is_work_dir else False
    # As in MMEngine, resume=True takes load_from if that is set. 'auto' always takes the newest.
    named = settings.get('load_from') if resume and resume != 'auto' else None
    if named:
        settings['load_from'] = None

    work_dir = settings.get('work_dir')
    if 'work_dir' not in given and origin.path:
        work_dir = _own_work_dir(origin, name, is_copy, bool(resume), work_dir)
    folder = Path(work_dir or Path('work_dirs') / name).expanduser()
    is_implied = 'work_dir' not in given and (is_copy or origin.is_work_dir)
    if origin.is_work_dir and not resume:
        raise UserError(f'{origin.path} is a work directory, not a config. Add --resume to go on '
                        'with its run.')
    return Request(
        origin=origin,
        settings=without_launch_keys(settings),
        set_in_python=in_python,
        name=name,
        is_copy=is_copy,
        work_dir=folder,
        names_work_dir=bool(work_dir) and not is_implied,
        resume=bool(resume),
        checkpoint=_checkpoint(named, folder, origin) if resume else None,
        names_checkpoint=bool(named),
        launcher=settings.get('launcher') or 'none',
        allow_new_data=bool((settings.get('train_cfg') or {}).get('allow_new_data')))


def _identify(origin: Origin) -> tuple[str, bool]:
    """The run's name, and whether the config is the copy that a run left."""
    path = origin.path
    if path is None:
        return 'run', False
    if origin.is_work_dir:
        record, copies = read_record(path), format1.config_copies(path)
        if not (record or newest_checkpoint(path)):
            raise UserError(f'{path} is neither a config nor the work directory of a run.')
        return record.name if record else copies[0].stem if copies else 'config', False
    if record := read_record(path.parent):
        return (record.name, True) if path.name == record.copy else (path.stem, False)
    if newest_checkpoint(path.parent) and path.read_text(errors='replace').startswith(COPY_HEADER):
        return path.stem, True  # The record was left behind when the run was copied.
    return path.stem, format1.config_copies(path.parent) == [path]


def _own_work_dir(origin: Origin, name: str, is_copy: bool, resume: bool,
                  in_config: str | None) -> str | Path | None:
    """A run goes on where it lies now, wherever it was when it wrote its config."""
    assert origin.path is not None
    if origin.is_work_dir:
        return origin.path
    folder = origin.path.parent
    if is_copy:
        return folder
    record = read_record(folder)
    if not (resume and (record or format1.config_copies(folder))):
        return in_config
    if in_config and Path(in_config).resolve() != folder.resolve():
        raise UserError(f'{origin.path} lies in one run, and names {in_config} as its work '
                        'directory. Say which to go on with, by --work-dir.')
    return folder if record and record.name == name else in_config


def _checkpoint(named: str | None, work_dir: Path, origin: Origin) -> Path | None:
    path = find_checkpoint(named) if named else newest_checkpoint(work_dir)
    if path is None and origin.path and origin.is_work_dir:
        path = newest_checkpoint(origin.path)
    if path and is_export(path):
        raise UserError(
            f'{path} holds a generator only, and cannot be resumed. Fine-tune it with load_from.')
    return path
