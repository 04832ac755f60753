"""A run's logged values, one JSON object a line. It spans every launch of the run."""
import json
from pathlib import Path

from ..errors import UserError
from ..utils.files import atomic_write

FILE = 'history.jsonl'


def append_history(work_dir: Path, row: dict) -> None:
    with (work_dir / FILE).open('a') as file:
        file.write(json.dumps(row) + '\n')


def read_history(work_dir: Path) -> list[dict]:
    """One row for each iteration that was logged, in order."""
    if not (work_dir / FILE).is_file():
        raise UserError(f'{work_dir} has no {FILE}: name the work directory of a run.')
    rows: dict[int, dict] = {}
    for line in (work_dir / FILE).read_bytes().splitlines():
        try:
            row = json.loads(line)
        except ValueError:  # The run was killed in the middle of this line.
            continue
        rows.setdefault(row['iter'], {}).update(row)
    return [rows[iteration] for iteration in sorted(rows)]


def scores_in(row: dict) -> dict[str, float]:
    return {name[4:]: value for name, value in row.items() if name.startswith('val/')}


def rewind_history(work_dir: Path, iteration: int) -> None:
    """Drop what was logged after the point that the run goes on from."""
    rows = read_history(work_dir) if iteration and (work_dir / FILE).exists() else []
    with atomic_write(work_dir / FILE) as file:
        file.writelines(
            json.dumps(row).encode() + b'\n' for row in rows if row['iter'] <= iteration)
