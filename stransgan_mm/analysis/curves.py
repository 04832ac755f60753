"""Losses, ADA's r and p, and scores over training: Figs. 7(b) and 7(c)."""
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


def _scores(row: dict) -> list[str]:
    return [name[4:] for name in row if name.startswith('val/') and not name.endswith('_std')]


def curves(rows: list[dict], score_names: dict[str, str]) -> dict[str, list[tuple[float, float]]]:
    """The (kimg, value) points of each quantity that is worth a plot."""
    found: dict[str, list[tuple[float, float]]] = {}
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


def plot_curves(histories: dict[str, list[dict]], path: Path) -> dict:
    """One panel for each quantity and one line for each run. Returns the points.

    Scores of different protocols cannot be compared, so each protocol has its own panel.
    """
    score_names = distinct_names((score, row['protocol'])
                                 for rows in histories.values()
                                 for row in rows
                                 for score in _scores(row))
    runs = {run: curves(rows, score_names) for run, rows in histories.items()}
    names = sorted({name
                    for found in runs.values()
                    for name in found},
                   key=lambda name: (not name.startswith('val/'), 'loss' not in name, name))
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
            title = TITLES.get(name, name.partition('/')[2])
            axes.set(title=title.replace(' (', '\n('), xlabel='thousands of images')
            axes.locator_params(nbins=5)
            if name.startswith(('val/fid', 'val/fd_')) and axes.dataLim.y0 > 0:
                log_scale(axes)
            if len(runs) > 1:
                axes.legend()
    return runs
