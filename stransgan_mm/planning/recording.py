"""What a launch leaves in its work directory before it trains: its record and its config."""
from dataclasses import asdict
from pathlib import Path

from mmengine.config import Config

from ..config.origin import Origin
from ..storage import format1
from ..storage.locations import locations_of, without_locations
from ..storage.run_record import COPY_HEADER, RunRecord, read_record
from ..utils.files import atomic_write, digest
from ..utils.settings import replaced, to_plain
from .plan import Plan


def record_launch(plan: Plan, seed: int) -> dict:
    """Write both, and return what each checkpoint of this launch says about its settings."""
    folder, previous = plan.request.work_dir, read_record(plan.request.work_dir)
    config = to_plain(replaced(plan.config, ('randomness', 'seed'), seed))
    copy, origin = _copy_path(plan, previous), dict(plan.origin)
    copy_digest = previous.copy_digest if previous else None
    if _may_replace(copy, plan, previous):
        text = COPY_HEADER + Config(config, format_python_code=False).pretty_text + '\n'
        with atomic_write(copy) as file:
            file.write(text.encode())
        copy_digest, origin['copy'] = digest(text), Origin(from_files=config).snapshot()

    stored = dict(config=config, networks=plan.networks, meta=dict(data=asdict(plan.data)))
    stored = to_plain(stored)
    # Until there is a checkpoint, a resume starts afresh, and chooses afresh from the data.
    until_saved = dict(config=config if plan.resumed else to_plain(plan.asked))
    locations = locations_of(until_saved, folder) | locations_of(stored, folder)
    RunRecord(
        name=previous.name if previous and plan.resumed else plan.request.name,
        copy=copy.name,
        copy_digest=copy_digest,
        start=plan.resumed.iteration if plan.resumed else 0,
        settings=dict(without_locations(until_saved), origin=origin),
        locations=(previous.locations if previous else {}) | locations).write(folder)
    return dict(without_locations(stored), origin=origin)


def _copy_path(plan: Plan, previous: RunRecord | None) -> Path:
    """NAME.py, unless the user has a file of that name there."""
    folder, name = plan.request.work_dir, plan.request.name
    if previous and (plan.resumed or previous.name == name):
        return folder / previous.copy
    path = folder / f'{name}.py'
    while path.exists() and path not in format1.config_copies(folder):
        path = path.with_suffix('.resolved.py')
    return path


def _may_replace(copy: Path, plan: Plan, previous: RunRecord | None) -> bool:
    """Not while this launch reads it, and not once the user has edited it."""
    if not copy.exists():
        return True
    if any(copy.samefile(file) for file in plan.request.origin.files):
        return False
    return previous is None or previous.copy_digest == digest(copy.read_text(errors='replace'))
