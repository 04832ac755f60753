"""The Watch view: how a run stands, kept up to date while it trains."""
import math
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import gradio as gr

from ..apis.watch import RunStatus, run_status
from ..storage.checkpoint import is_best
from .canvas import Canvas
from .markup import Html, bar, chart, data_uri, empty, figure, hint, join, tag, tile, tiles
from .page import Page, Updates, view

PNG_SIGNATURE = b'\x89PNG\r\n\x1a\n'


@dataclass
class Seen:
    """Attributes:
        grid: The iteration whose samples were asked for, or None to follow the newest.
        sent: A hash of each part that the page has.
    """
    grid: int | None = None
    sent: set[int] = field(default_factory=set)


class Watch:

    def __init__(self, page: Page, run: Path) -> None:
        self.page, self.run = page, run
        self.summary = view('summary')
        with gr.Row(elem_classes='split'):
            with gr.Column(min_width=280):
                self.reals = view('reals')
            with gr.Column(min_width=280):
                self.samples = view('samples')
                self.time = gr.Slider(
                    maximum=1,
                    step=1,
                    label='The same seeds through time',
                    elem_id='time',
                    buttons=[],
                    visible=False)
        self.checkpoints = view('checkpoints', clickable=True)
        self.curves, self.plan = view('curves'), view('plan')
        self.outputs = [
            self.summary, self.reals, self.samples, self.time, self.checkpoints, self.curves,
            self.plan
        ]
        page.on(self.time.input, self._scrub, [self.time], [self.samples])

    def draw(self, canvas: Canvas) -> Updates:
        """Only what has changed is sent, so that the page stays still and the tunnel free."""
        status, seen = run_status(self.run), canvas.memory.setdefault('Watch', Seen())
        grids = list(status.grids)
        last = max(len(grids) - 1, 0)
        place = grids.index(seen.grid) if seen.grid in grids else last
        time = gr.update(maximum=max(last, 1), value=place, visible=last > 0)
        parts = {
            self.summary: _summary(status),
            self.reals: _grid(status.reals, 'Real images'),
            self.samples: _samples(status, place),
            self.time: time,
            self.checkpoints: _checkpoints(status, canvas.loaded.source if canvas.loaded else None),
            self.curves: _curves(status),
            self.plan: _plan(status),
        }
        before, seen.sent = seen.sent, {hash(str(value)) for value in parts.values()}
        return {part: value for part, value in parts.items() if hash(str(value)) not in before}

    def _scrub(self, canvas: Canvas, place: int | None) -> Updates:
        status, seen = run_status(self.run), canvas.memory.setdefault('Watch', Seen())
        grids = list(status.grids)
        place = min(max(int(place or 0), 0), len(grids) - 1)
        seen.grid = grids[place] if place < len(grids) - 1 else None
        return {self.samples: _samples(status, place)}


def _roughly(time: timedelta) -> str:
    minutes = math.ceil(time.total_seconds() / 60)
    if minutes >= 48 * 60:
        return f'{minutes / (24 * 60):.1f} days'
    return f'{minutes // 60} h {minutes % 60} min' if minutes >= 60 else f'{max(minutes, 1)} min'


def _summary(status: RunStatus) -> Html:
    is_done = bool(status.length and status.iteration >= status.length)
    state = 'Training' if status.is_training else 'Finished' if is_done else 'Stopped'
    facts = [
        f'Iteration {status.iteration:,}' + (f' of {status.length:,}' if status.length else '')
    ]
    if status.time_left is not None and status.log.progress:
        facts += [
            f'about {_roughly(status.time_left)} left',
            f'{status.log.progress.images_per_second:,.1f} images a second'
        ]
    if state == 'Stopped':
        facts.append('train with --resume to go on')
    return join([
        tag('p.state', tag(f'b.{state.lower()}', state), tag('span', ' · '.join(facts))),
        bar(status.iteration / status.length) if status.length else '',
        *(tag('p.warning', text) for text in status.log.warnings),
    ])


def _grid(path: Path | None, caption: str) -> Html:
    content = path.read_bytes() if path and not path.is_symlink() else b''
    if not content.startswith(PNG_SIGNATURE):
        return figure(empty('None yet.'), caption)
    return figure(tag('img.art', src=data_uri(content, 'image/png'), alt=caption), caption)


def _samples(status: RunStatus, place: int) -> Html:
    if not status.grids:
        return _grid(None, 'Samples')
    iteration, path = list(status.grids.items())[place]
    return _grid(path, f'Samples at iteration {iteration:,}')


def _checkpoints(status: RunStatus, current: Path | None) -> Html:
    items = [
        tile(
            path.name,
            path.name,
            tag('span', f'{at:,}' + ' · best' * is_best(path)),
            chosen=current is not None and path.name == current.name)
        for at, path in status.checkpoints
    ]
    advice = 'Click one to play with it.' if items else 'The run has saved none yet.'
    return join([tag('h2', 'Checkpoints'), hint(advice), tiles(items, 'chips')])


def _curves(status: RunStatus) -> Html:
    charts = [
        chart(title, finite)
        for title, points in status.curves.items()
        if (finite := [point for point in points if math.isfinite(point[1])])
    ]
    return join([tag('h2', 'Curves'), tag('div.charts', *charts) if charts else hint('None yet.')])


def _plan(status: RunStatus) -> Html:
    rows = [
        tag('div', tag('dt', title), tag('dd', '\n'.join(lines)))
        for title, lines in status.log.plan.items()
    ]
    return join([tag('h2', 'Plan'), tag('dl', *rows) if rows else hint('The run has no log here.')])
