"""The table, plot and pictures that compare the runs of a sweep."""
import re
import statistics
from itertools import product
from pathlib import Path

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from ..evaluation.protocol import distinct_names, protocol_id
from ..utils.files import atomic_write, write_json
from ..utils.images import tile, to_picture, to_rgb
from .norm_ratio import norm_ratios
from .plotting import log_scale, panels

Results = dict[str, list[dict]]  # For each variant, a result for each seed.
FILES = NUMBERS, TABLE, PLOT, PICTURES = 'results.json', 'results.md', 'scores.png', 'samples.png'


def training_minutes(history: list[dict]) -> float:
    """The time that these rows account for. Start-up and scoring are not in it."""
    minutes = seen = 0.0
    for row in history:
        if speed := row.get('train/images_per_second'):
            minutes += (row['kimg'] - seen) * 1000 / speed / 60
            seen = row['kimg']
    return minutes


def score_curve(history: list[dict]) -> list[dict]:
    """Each time that a run was scored: how far it had come, and its scores."""
    curve = []
    for count, row in enumerate(history, 1):
        if scores := {key[4:]: value for key, value in row.items() if key.startswith('val/')}:
            curve.append(
                dict(
                    iterations=row['iter'],
                    kimg=row['kimg'],
                    minutes=training_minutes(history[:count]),
                    scores=scores,
                    protocol=row['protocol']))
    return curve


def mean_norm_ratio(discriminator: nn.Module, images: Tensor) -> float:
    """The geometric mean over the blocks. A label reaches none of them, so any will do."""
    batches = ((part, part.new_zeros(len(part), dtype=torch.long)) for part in images.split(8))
    return statistics.geometric_mean(row['ratio'] for row in norm_ratios(discriminator, batches))


def comparable(results: Results) -> Results:
    """Rows whose seeds were trained equally long, and scores that are named by their protocol."""
    points = [point for runs in results.values() for run in runs for point in run['curve']]
    names = distinct_names(
        (score, point['protocol']) for point in points for score in point['scores'])

    def renamed(point: dict) -> dict:
        scores = point['scores'].items()
        return point | dict(scores={
            names[protocol_id(score, point['protocol'])]: x
            for score, x in scores
        })

    rows: Results = {}
    for name, runs in results.items():
        lengths = [_length(run['length']) for run in runs]
        for run, length in zip(runs, lengths, strict=True):
            row = name if len(set(lengths)) == 1 else f'{name} ({length})'
            rows.setdefault(row, []).append(run | dict(curve=list(map(renamed, run['curve']))))
    return rows


def _length(length: dict) -> str:
    return ', '.join(f'{name}={value}' for name, value in length.items() if value is not None)


def _cells(result: dict) -> dict[str, float]:
    last = result['curve'][-1]
    ratio = {"D's norm ratio": result['norm_ratio']} if 'norm_ratio' in result else {}
    return {'Iterations': last['iterations'], 'Minutes': last['minutes'], **last['scores'], **ratio}


def _spread(values: list[float]) -> str:
    if not values:
        return ''
    mean, low, high = (f'{x:,.0f}' if x >= 100 else f'{x:.3g}'
                       for x in (statistics.fmean(values), min(values), max(values)))
    return mean if low == high else f'{mean} ({low} to {high})'


def _as_text(name: str) -> str:
    return re.sub(r'([|<>\[\]*`&\\])', r'\\\1', name)


def table(results: Results) -> str:
    """Markdown: the last score of each run, as the mean over seeds and their range."""
    cells = {name: list(map(_cells, runs)) for name, runs in results.items()}
    columns = list(dict.fromkeys(key for runs in cells.values() for run in runs for key in run))
    rows = [['Config', 'Seeds', *map(_as_text, columns)], ['---'] * (2 + len(columns))]
    for name, runs in cells.items():
        spreads = (_spread([run[key] for run in runs if key in run]) for key in columns)
        rows.append([_as_text(name), str(len(runs)), *spreads])
    return ''.join(f'| {" | ".join(row)} |\n' for row in rows)


def _plot_score(axes: Axes, results: Results, score: str, against: str) -> None:
    for i, (name, runs) in enumerate(results.items()):
        for j, run in enumerate(runs):
            points = [(p[against], p['scores'][score])
                      for p in run['curve']
                      if score in p['scores']]
            if points:
                axes.plot(*zip(*points, strict=True), '.-', color=f'C{i}', label='' if j else name)
    axes.set(title=score, xlabel=dict(kimg='thousands of images', minutes='minutes')[against])
    if axes.dataLim.y0 > 0:
        log_scale(axes)
    axes.legend(fontsize='small')


def write_comparison(results: Results, pictures: dict[str, Tensor], folder: Path) -> str:
    """Write it all, and return the table. The plot has the first score, and a line a seed."""
    write_json(folder / NUMBERS, results)
    results = comparable(results)
    with atomic_write(folder / TABLE) as file:
        file.write(table(results).encode())
    last_points = (run['curve'][-1] for runs in results.values() for run in runs)
    scores = dict.fromkeys(next(iter(point['scores'])) for point in last_points)
    with panels(2 * len(scores), folder / PLOT, columns=2) as grid:
        for axes, (score, against) in zip(grid, product(scores, ('kimg', 'minutes')), strict=True):
            _plot_score(axes, results, score, against)
    with panels(len(pictures), folder / PICTURES, size=(9, 0.9), columns=1) as strips:
        for axes, (name, images) in zip(strips, pictures.items(), strict=True):
            axes.imshow(to_picture(to_rgb(tile(images, len(images)))))
            axes.set_title(name, loc='left', fontsize='medium')
            axes.set_axis_off()
    return table(results)
