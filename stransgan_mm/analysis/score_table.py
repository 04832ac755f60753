"""The scores of several checkpoints, side by side."""
from pathlib import Path

from ..evaluation import Report
from ..evaluation.protocol import distinct_names, protocol_id
from .plotting import panels


def _columns(reports: dict[str, Report]) -> dict[str, dict[str, float]]:
    """Each checkpoint's value, for each score under each protocol."""
    names = distinct_names(
        (score, report.protocol) for report in reports.values() for score in report.scores)
    columns: dict[str, dict[str, float]] = {}
    for checkpoint, report in reports.items():
        for score, value in report.scores.items():
            columns.setdefault(names[protocol_id(score, report.protocol)], {})[checkpoint] = value
    return columns


def _iteration(report: Report) -> int:
    return report.protocol['generated']['iteration']


def score_table(reports: dict[str, Report]) -> str:
    columns = _columns(reports)
    rows = [['Checkpoint', 'Iteration', *columns]]
    for name, report in reports.items():
        values = (f'{column[name]:.5g}' if name in column else '' for column in columns.values())
        rows.append([name, f'{_iteration(report):,}', *values])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ['  '.join(map(str.ljust, row, widths)).rstrip() for row in rows]
    warnings = dict.fromkeys(line for report in reports.values() for line in report.warnings)
    return '\n'.join([*lines, *warnings])


def plot_scores(reports: dict[str, Report], path: Path) -> None:
    """Against the iteration, with a line for each folder of checkpoints."""
    columns = {name: each for name, each in _columns(reports).items() if not name.endswith('_std')}
    with panels(len(columns), path) as grid:
        for axes, (score, values) in zip(grid, columns.items(), strict=True):
            for run in dict.fromkeys(Path(name).parent for name in values):
                points = sorted((_iteration(reports[name]), value)
                                for name, value in values.items()
                                if Path(name).parent == run)
                axes.plot(*zip(*points, strict=True), 'o-', label=f' {run}')
            axes.set_title(score, fontsize='medium')
            axes.set_xlabel('iteration')
        grid[0].legend()
