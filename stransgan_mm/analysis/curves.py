"""Losses, ADA's r and p, and scores over training: Figs. 7(b) and 7(c)."""
from collections.abc import Iterable
from pathlib import Path

from ..evaluation.protocol import distinct_names, protocol_id
from .plotting import log_scale, panels

TITLES = {
    'train/loss_g': 'Generator loss',
    'train/loss_d': 'Discriminator loss',
    'train/ada_r': 'ADA r: mean sign of the real margin',
    'train/ada_p': 'ADA p: augmentation probability',
    'samples/diversity': 'Spread of the sample grid',
}

Curves = dict[str, list[tuple[float, float]]]


def _scores(row: dict) -> list[str]:
    return [name[4:] for name in row if name.startswith('val/') and not name.endswith('_std')]


def curves(rows: list[dict], score_names: dict[str, str]) -> Curves:
    """The (kimg, value) points of each quantity that is worth a plot."""
    found: Curves = {}
    for row in rows:
        shown = {
            name: row[name]
            for name in row
            if name in TITLES or name.startswith('train/loss_')
        }
        for score in _scores(row):
            shown[f'val/{score_names[protocol_id(score, row["protocol"])]}'] = row[f'val/{score}']
        for name, value in shown.items():
            found.setdefault(name, []).append((row['kimg'], value))
    return found


def _score_names(rows: Iterable[dict]) -> dict[str, str]:
    return distinct_names((score, row['protocol']) for row in rows for score in _scores(row))


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (not name.startswith('val/'), 'loss' not in name, name))


def _title(name: str) -> str:
    return TITLES.get(name, name.partition('/')[2])


def titled_curves(rows: list[dict]) -> Curves:
    """One run's :func:`curves` by title, the scores first."""
    found = curves(rows, _score_names(rows))
    return {_title(name): found[name] for name in _in_order(found)}


def plot_curves(histories: dict[str, list[dict]], path: Path) -> dict:
    """One panel for each quantity and one line for each run. Returns the points.

    Scores of different protocols cannot be compared, so each protocol has its own panel.
    """
    score_names = _score_names(row for rows in histories.values() for row in rows)
    runs = {run: curves(rows, score_names) for run, rows in histories.items()}
    names = _in_order({name for found in runs.values() for name in found})
    has_long_titles = any('(' in name for name in names)
    with panels(max(len(names), 1), path, fitted=has_long_titles) as grid:
        for axes, name in zip(grid, names, strict=False):
            for i, (run, found) in enumerate(runs.items()):
                if points := found.get(name):
                    axes.plot(
                        *zip(*points, strict=True),
                        '.-' if len(points) < 40 else '-',
                        color=f'C{i}',
                        label=run)
            axes.set(title=_title(name).replace(' (', '\n('), xlabel='thousands of images')
            axes.locator_params(nbins=5)
            if name.startswith(('val/fid', 'val/fd_')) and axes.dataLim.y0 > 0:
                log_scale(axes)
            if len(runs) > 1:
                axes.legend()
    return runs
