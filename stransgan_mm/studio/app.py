"""The whole page: a header, the three views, and what passes between them."""
from functools import partial
from pathlib import Path

import gradio as gr

from ..apis import TrainedGenerator
from ..utils.sizes import spelled
from .canvas import Canvas
from .create import Create
from .markup import join, tag
from .page import Click, Page, Updates, view
from .understand import Understand
from .watch import Watch
from .workspace import Workspace

REFRESH_SECONDS = 2
CSS = Path(__file__).with_name('studio.css')
FONTS: dict = dict(
    font=[gr.themes.LocalFont('IBM Plex Sans', (400, 700)), 'sans-serif'],
    font_mono=['ui-monospace', 'monospace'])
THEME = gr.themes.Base(
    primary_hue='orange', neutral_hue='stone', **FONTS).set(
        body_background_fill='*neutral_100',
        body_text_color_subdued='*neutral_500',
        block_border_width='0px',
        block_radius='*radius_lg',
        input_border_width='1px',
        input_background_fill='white',
        button_medium_text_weight='500',
        button_primary_background_fill='*primary_600',
        button_primary_background_fill_hover='*primary_700',
        button_secondary_background_fill='*neutral_200',
        button_secondary_background_fill_hover='*neutral_300')


class Studio:
    """Build it inside ``gr.Blocks``."""

    def __init__(self, blocks: gr.Blocks, workspace: Workspace) -> None:
        self.workspace, self.page = workspace, Page(workspace)
        page = self.page
        with gr.Row(elem_id='top'):
            self.header = view('header')
            square_pixels = gr.Checkbox(
                label='Square pixels', container=False, scale=0, min_width=130, elem_id='pixels')
        with gr.Tabs(elem_id='views') as self.tabs:
            with gr.Tab('Create', id='create') as create_tab:
                self.create = Create(page, square_pixels)
            with gr.Tab('Watch', id='watch', visible=workspace.run is not None) as watch_tab:
                self.watch = Watch(page, workspace.run) if workspace.run else None
            with gr.Tab('Understand', id='understand') as understand_tab:
                understand = Understand(page)
        self.timer = gr.Timer(REFRESH_SECONDS, active=False)

        watched = self.watch.outputs if self.watch else []
        everything = [self.header, self.tabs, self.timer, *self.create.outputs, *watched]
        page.on(blocks.load, self._open, (), everything)
        page.on(understand_tab.select, understand.draw, (), understand.outputs)
        if self.watch:
            page.on([watch_tab.select, self.timer.tick], self._refresh, (), everything)
            page.on_click(self.watch.checkpoints, self._play, everything)
            for tab in create_tab, watch_tab, understand_tab:
                page.on(tab.select, partial(self._poll, is_watching=tab is watch_tab), (),
                        [self.timer])

    def _open(self, canvas: Canvas) -> Updates:
        if generator := self.workspace.first_generator():
            return self._use(canvas, generator)
        waiting = {self.tabs: gr.update(selected='watch')} | self._poll(canvas, True)
        return self._draw(canvas) | self._refresh(canvas) | waiting

    def _use(self, canvas: Canvas, generator: TrainedGenerator) -> Updates:
        canvas.use(generator)
        return self._draw(canvas)

    def _draw(self, canvas: Canvas) -> Updates:
        facts = []
        if generator := canvas.loaded:
            classes = [f'{len(generator.classes):,} classes'] if generator.classes else []
            facts = [spelled(generator.size), *classes, f'iteration {generator.iteration:,}']
        header = join([tag('h1', self.workspace.name), tag('span', ' · '.join(facts))])
        return {self.header: header} | self.create.draw_all(canvas)

    def _poll(self, canvas: Canvas, is_watching: bool) -> Updates:
        return {self.timer: gr.update(active=is_watching or canvas.loaded is None)}

    def _refresh(self, canvas: Canvas) -> Updates:
        """It also opens the run's first checkpoint, once there is one."""
        assert self.watch is not None
        first = None if canvas.loaded else self.workspace.first_generator()
        return (self._use(canvas, first) if first else {}) | self.watch.draw(canvas)

    def _play(self, canvas: Canvas, click: Click) -> Updates:
        updates = self._use(canvas, self.workspace.checkpoint(click.key))
        return updates | {self.tabs: gr.update(selected='create')} | self._poll(canvas, False)


def build_app(workspace: Workspace) -> gr.Blocks:
    with gr.Blocks(title='STransGAN studio', analytics_enabled=False, fill_width=True) as blocks:
        Studio(blocks, workspace)
    return blocks
