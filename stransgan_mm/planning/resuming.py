"""A resumed run keeps its own settings, and takes only what the user has changed."""
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..config.check import TOP_LEVEL
from ..config.origin import DATASET, edited_keys
from ..config.shipped import shipped_name
from ..datasets import DataDescription
from ..datasets.description import location_key
from ..errors import ChangedRunError, UserError
from ..models.description import describe, network_changes, network_key
from ..registry import OPTIMIZERS
from ..storage import format1
from ..storage.locations import hidden_keys, with_absolute_paths
from ..storage.run_record import read_record
from ..storage.saved_run import SavedRun, last_launch
from ..storage.trust import trusted
from ..utils.settings import (
    ABSENT,
    Changes,
    Key,
    describe_change,
    differences,
    dotted,
    get_at,
    is_under,
    leaves,
    replaced,
    same,
)
from ..utils.signatures import defaults
from .plan import Plan
from .request import PER_LAUNCH, Request, without_launch_keys

NEW_RUN = 'Leave that change out, or start a new run from this one with load_from.'
# An optimiser's stored moments mean nothing under other values of these.
OPTIMIZER_STATE = ('type', 'amsgrad', 'max_side', 'split_kernels')
KEEP_COUNT = ('default_hooks', 'checkpoint', 'max_keep_ckpts')


class Earlier(NamedTuple):
    """A run's settings, and its ``origin``: snapshots of its config and its copy, and its flags."""
    config: dict
    origin: dict | None


def earlier_settings(request: Request, saved: SavedRun | None) -> Earlier | None:
    """Those of the checkpoint, or of a later launch that ended before it had saved one."""
    if not (request.resume or saved):
        return None
    folder = saved.path.parent if saved else request.work_dir
    if not saved and request.origin.path and request.origin.is_work_dir:
        folder = request.origin.path
    stored = None
    if not request.names_checkpoint:
        stored = last_launch(folder, saved.iteration if saved else 0)
    stored = stored or (dict(saved.checkpoint) if saved else None)
    if stored is None:
        return None
    config = {name: value for name, value in stored['config'].items() if name in TOP_LEVEL}
    if saved and not config.get('val_evaluator'):  # Format 1 kept none after --no-validate.
        config |= {name: request.settings.get(name) for name in ('val_dataloader', 'val_evaluator')}
    record = read_record(folder)
    count = get_at(record.settings['config'], KEEP_COUNT) if record else ABSENT
    if count is not ABSENT and get_at(config, KEEP_COUNT[:-1]):
        config = replaced(config, KEEP_COUNT, count)  # An older count would delete what was kept.
    return Earlier(_located(without_launch_keys(config), request), stored['origin'])


def _located(config: dict, request: Request) -> dict:
    """A checkpoint away from its work directory takes its locations from this launch."""
    for key in hidden_keys(config):
        if (given := get_at(request.settings, key)) is not ABSENT or key == ('load_from', ):
            config = replaced(config, key, None if given is ABSENT else given)
    return with_absolute_paths(config)


def with_changes(earlier: Earlier, request: Request, saved: SavedRun | None) -> dict:
    """The run's settings under the user's edits to their config, then under this launch's flags."""
    settings, origin = deepcopy(earlier.config), request.origin
    edits = {key: get_at(request.settings, key) for key in _edits(earlier, request, saved)}
    for key in sorted(edits, key=lambda key: edits[key] is not ABSENT):  # Removals go first.
        # A section that the user has removed goes whole, with what was chosen for it.
        gone = (key[:n] for n in range(1, len(key)) if get_at(request.settings, key[:n]) is ABSENT)
        settings = replaced(settings, next(gone, key), edits[key])
    settings = origin.apply_flags(settings)[0]
    for key, value in request.set_in_python.items():
        settings = replaced(settings, key, value)
    settings = {name: value for name, value in settings.items() if name in TOP_LEVEL}
    if saved:
        settings['load_from'] = earlier.config.get('load_from')
    _check_located(settings)
    return deepcopy(trusted(without_launch_keys(settings), request.settings))


def _edits(earlier: Earlier, request: Request, saved: SavedRun | None) -> list[Key]:
    origin = request.origin
    if not origin.from_files:
        return []
    now = origin.snapshot()
    folder = saved.path.parent if saved else request.work_dir
    if then := (earlier.origin or {}).get(_role(request, folder)):
        return edited_keys(then, now)
    # A run from format 1 has no snapshot. A count of checkpoints that was not asked for again
    # must not delete those that the run has kept.
    own_files = [file for file in origin.files if not shipped_name(file)]
    keys = format1.edited_keys(folder, f'{request.name}.py', own_files, now)
    return [key for key in keys if key != KEEP_COUNT]


def _role(request: Request, folder: Path) -> str:
    """What the config is to the run in ``folder``. Another run's copy is a config like any."""
    path = request.origin.path
    is_there = path is not None and path.parent.resolve() == folder.resolve()
    return 'copy' if request.is_copy and is_there else 'config'


def _check_located(settings: dict) -> None:
    data_key = (*DATASET, location_key(get_at(settings, DATASET)))
    for key in hidden_keys(settings):
        what = 'the data by --data PATH' if key == data_key else f'{dotted(key)} by --cfg-options'
        raise UserError('A checkpoint holds no locations, and this one has left its work '
                        f'directory. Name {what}.')


def next_origin(earlier: Earlier | None, request: Request) -> dict:
    """What to remember of the files and the flags, for the next resume."""
    origin: dict = dict(config=None, copy=None, flags=[]) | ((earlier and earlier.origin) or {})
    if request.origin.from_files:
        origin[_role(request, request.work_dir)] = request.origin.snapshot()
    now = [*request.origin.apply_flags(request.origin.from_files)[1], *request.set_in_python]
    flags = dict.fromkeys([*map(tuple, origin['flags']), *now])
    return origin | dict(flags=[list(key) for key in flags if key not in PER_LAUNCH])


def against_earlier(plan: Plan, earlier: Earlier, saved: SavedRun | None) -> Plan:
    """Refuse what the run cannot follow, and list what has changed and what it keeps."""
    config, changes = plan.config, {}
    if saved:
        _check_changes(saved, plan.networks, earlier.config, config)
        config = _without_stored_defaults(config, earlier.config, saved)
        changes = differences(earlier.config, config)
    kept = _kept_settings(config, plan.request, plan.origin)
    notes = {
        'Changed on resume': [describe_change(key, *both) for key, both in changes.items()],
        'Kept from the run': [_describe_kept(key, *both) for key, both in kept.items()]
    }
    return replace(plan, config=config, changes=changes, kept=kept, notes=plan.notes | notes)


def _describe_kept(key: Key, ours: object, theirs: object) -> str:
    against = '' if theirs in (None, ABSENT) else f', where the config has {theirs!r}'
    return f'{dotted(key)}={ours!r}{against}'


def _without_stored_defaults(config: dict, earlier: dict, saved: SavedRun) -> dict:
    """The descriptions were filled into the settings. Only real changes stay there."""
    stored = {network_key(name): each for name, each in saved.checkpoint['networks'].items()}
    for section, description in (stored | {DATASET: saved.data.preparation}).items():
        was, now = get_at(earlier, section), get_at(config, section)
        for key, (_, value) in differences(was | describe(description), describe(now)).items():
            was = replaced(was, key, value)
        config = replaced(config, section, was)
    return config


def _kept_settings(config: dict, request: Request, origin: dict) -> Changes:
    """Where the run keeps its own value against the config that this launch names."""
    if not request.origin.from_files:
        return {}
    given = with_absolute_paths(request.settings)
    stated = [key for key, value in leaves(given) if value is not None and key[0] in TOP_LEVEL]
    kept = {}
    for key in dict.fromkeys([*stated, *map(tuple, origin['flags'])]):
        ours, theirs = get_at(config, key), get_at(given, key)
        is_filled_in = isinstance(ours, dict) and isinstance(theirs, dict) and all(
            same(get_at(ours, below), value) for below, value in leaves(theirs))
        if ours is not ABSENT and not (is_filled_in or same(ours, theirs)):
            kept[key] = ours, theirs
    return kept


def check_data(was: DataDescription, now: DataDescription, path: str, allow_new: bool) -> None:
    remedy = 'Name its data with --data, or go on with these by train_cfg.allow_new_data=True.'
    if was.fingerprint != now.fingerprint and not allow_new:
        raise ChangedRunError(
            f'The {now.images:,} images from {path} are not those that the run trained on '
            f'({was.images:,} at {was.width}x{was.height}), or are not prepared alike', remedy)
    if was.classes != now.classes:
        raise ChangedRunError("The data's classes are not those that the run trained on", NEW_RUN)
    if was.label_fingerprint not in (None, now.label_fingerprint) and not allow_new:
        raise ChangedRunError(f'The labels in {path} are not those that the run trained on', remedy)


def _check_changes(saved: SavedRun, networks: dict[str, dict], old: dict, new: dict) -> None:
    """Refuse the changes that the stored weights and optimisers cannot follow."""
    for name in networks.keys() ^ saved.checkpoint['networks'].keys():
        change = 'new' if name in networks else 'gone'
        raise ChangedRunError(
            f'The discriminator {name!r} is {change}, which a resumed run cannot follow', NEW_RUN)
    refused: Changes = {}
    for name, description in networks.items():
        refused |= network_changes(saved.checkpoint['networks'][name], description, name)
        key = ('optim_wrapper', name, 'optimizer')
        before, after = (_optimizer_state(get_at(side, key)) for side in (old, new))
        refused |= differences(before, after, key)
    fixed = [
        'model_size', 'param_scheduler',
        *(f'optim_wrapper.{name}.paramwise_cfg' for name in networks)
    ]
    if new.get('param_scheduler'):  # A schedule has its own copy of the rates that it started from.
        fixed += ['optim_wrapper', 'model.regularizers', 'model.extra_discriminators']
    if new['optim_wrapper']['discriminator'].get('paramwise_cfg'):  # Frozen weights get no group.
        fixed += ['model.freeze_layers']
    refused |= {key: both for key, both in differences(old, new).items() if is_under(key, *fixed)}
    for key, (before, after) in refused.items():
        raise ChangedRunError(
            f'{describe_change(key, before, after)}, which a resumed run cannot follow', NEW_RUN)


def _optimizer_state(cfg: dict) -> dict:
    kind = cfg['type']
    settings = defaults(OPTIMIZERS.get(kind) if isinstance(kind, str) else kind) | cfg
    return {name: settings.get(name) for name in OPTIMIZER_STATE}
