"""A sweep's directory: a folder for each variant, and in it a work directory for each seed."""
import json
import re
from pathlib import Path

from ..utils.files import write_json
from .checkpoint import newest_checkpoint
from .versions import check_version

RESULT = 'result.json'  # Marks a finished run.
FORMAT_VERSION = 2


def variant_dir(work_dir: Path, name: str) -> Path:
    return work_dir / re.sub(r'[^\w.=-]+', '_', name).strip('_.')


def last_comparison(work_dir: Path) -> dict[str, list] | None:
    """What ``results.json`` holds, if a sweep wrote it."""
    try:
        results = json.loads((work_dir / 'results.json').read_bytes())
        curves = [run['curve'] for runs in results.values() for run in runs]
    except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
        return None
    return results if curves else None


def started_runs(variant: Path) -> dict[int, Path]:
    """The work directories that hold a checkpoint, by rising seed."""
    folders = (path for path in variant.glob('seed*') if path.name[4:].isdecimal())
    return dict(sorted((int(path.name[4:]), path) for path in folders if newest_checkpoint(path)))


def length_of(config: dict) -> dict:
    loop = config['train_cfg']
    budget = dict(budget_minutes=loop['budget_minutes']) if loop.get('budget_minutes') else {}
    return dict(max_iters=loop.get('max_iters'), max_minutes=loop.get('max_minutes'), **budget)


def write_result(folder: Path, result: dict) -> None:
    write_json(folder / RESULT, dict(format_version=FORMAT_VERSION, **result))


def forget_result(folder: Path) -> None:
    (folder / RESULT).unlink(missing_ok=True)


def read_result(folder: Path) -> dict | None:
    """The ``length`` that the run was finished at, and what was measured then."""
    try:
        result = json.loads((folder / RESULT).read_bytes())
    except FileNotFoundError:
        return None
    version = result.pop('format_version', 1)
    check_version(folder / RESULT, version, FORMAT_VERSION)
    if version == 1:
        del result['seed'], result['curve']
        result['length'] = length_of(json.loads((folder / 'settings.json').read_bytes()))
    return result
