"""What a run has said in its log: its plan, its progress and its warnings."""
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

ENTRY = re.compile(r'^(\d{4}/\d\d/\d\d \d\d:\d\d:\d\d) - \w+ - (\w+) - ', re.MULTILINE)
PROGRESS = re.compile(
    r'Iter (\d+)/(\d+) .* ([\d.]+) images/s +(?:(\d+) days?, )?(\d+):(\d+):(\d+) left')
TITLE_WIDTH = 24  # Of the plan's first column.


class Progress(NamedTuple):
    iteration: int
    length: int
    images_per_second: float
    ends: datetime


class RunLog(NamedTuple):
    """``warnings`` has the latest of each kind."""
    plan: dict[str, list[str]]
    progress: Progress | None
    warnings: list[str]


def read_log(work_dir: Path) -> RunLog:
    """Of the last launch that trained. Each launch has a folder, and its first rank a log there."""
    logs = (path for path in work_dir.glob('*/*.log') if path.stem == path.parent.name)
    for path in sorted(logs, reverse=True):
        if (log := _parse(path.read_text(errors='replace'))).plan:
            return log
    return RunLog({}, None, [])


def _parse(text: str) -> RunLog:
    parts = ENTRY.split(text)[1:]
    plan, progress, warnings = {}, None, {}
    for time, level, message in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if level in ('WARNING', 'ERROR'):
            warnings[re.sub(r'\d[\d.,e+-]*', '', message)] = message.strip()
        elif message.startswith('Plan\n'):
            plan = _plan(message.splitlines()[1:])
        elif found := PROGRESS.match(message):
            days, hours, minutes, seconds = map(int, found.groups(0)[3:])
            left = timedelta(days, seconds, minutes=minutes, hours=hours)
            ends = datetime.strptime(time, '%Y/%m/%d %H:%M:%S') + left
            progress = Progress(int(found[1]), int(found[2]), float(found[3]), ends)
    return RunLog(plan, progress, list(warnings.values()))


def _plan(lines: list[str]) -> dict[str, list[str]]:
    plan: dict[str, list[str]] = {}
    title = ''
    for line in lines:
        title = line[:TITLE_WIDTH].strip() or title
        plan.setdefault(title, []).append(line[TITLE_WIDTH:])
    return plan
