"""The whole page: a header, the three views, and what passes between them."""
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
        with gr.Tabs(elem_id='views'):
            with gr.Tab('Create', id='create') as create_tab:
                self.create = Create(page, square_pixels)
            with gr.Tab('Watch', id='watch', visible=workspace.run is not None) as watch_tab:
                watch = Watch(page, workspace.run) if workspace.run else None
            with gr.Tab('Understand', id='understand') as understand_tab:
                understand = Understand(page)
        self.waiting = gr.Timer(REFRESH_SECONDS, active=False)  # For a run's first checkpoint.

        outputs = [self.header, page.errand, self.waiting, *self.create.outputs]
        page.on(blocks.load, self._open, (), outputs)
        page.on(self.waiting.tick, self._wait, (), outputs)
        page.on(understand_tab.select, understand.draw, (), understand.outputs)
        if watch:
            timer = gr.Timer(REFRESH_SECONDS, active=False)
            page.on([watch_tab.select, timer.tick], watch.draw, (), watch.outputs)
            page.on_click(watch.checkpoints, self._play, outputs)
            page.on(watch_tab.select, lambda _: {timer: gr.update(active=True)}, (), [timer])
            page.on([create_tab.select, understand_tab.select],
                    lambda _: {timer: gr.update(active=False)}, (), [timer])

    def _open(self, canvas: Canvas) -> Updates:
        if generator := self.workspace.first_generator():
            return self._use(canvas, generator)
        waiting = {self.waiting: gr.update(active=True)}
        return self._draw(canvas) | waiting | self.page.open_view('watch')

    def _wait(self, canvas: Canvas) -> Updates:
        generator = self.workspace.first_generator()
        return self._use(canvas, generator) if generator else {}

    def _play(self, canvas: Canvas, click: Click) -> Updates:
        generator = self.workspace.checkpoint(click.key)
        return self._use(canvas, generator) | self.page.open_view('create')

    def _use(self, canvas: Canvas, generator: TrainedGenerator) -> Updates:
        canvas.use(generator)
        return self._draw(canvas) | {self.waiting: gr.update(active=False)}

    def _draw(self, canvas: Canvas) -> Updates:
        facts = []
        if generator := canvas.loaded:
            classes = [f'{len(generator.classes):,} classes'] if generator.classes else []
            facts = [spelled(generator.size), *classes, f'iteration {generator.iteration:,}']
        header = join([tag('h1', self.workspace.name), tag('span', ' · '.join(facts))])
        return {self.header: header} | self.create.draw_all(canvas)


def build_app(workspace: Workspace) -> gr.Blocks:
    with gr.Blocks(title='STransGAN studio', analytics_enabled=False, fill_width=True) as blocks:
        Studio(blocks, workspace)
    return blocks
