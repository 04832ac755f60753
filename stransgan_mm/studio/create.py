"""The Create view: the picture on its stage, the panels that change it, and the favourites."""
from functools import partial

import gradio as gr

from .. import apis
from .canvas import Canvas, Edits
from .favourites import Favourites
from .markup import empty, figure, image
from .page import Page, Updates, button, view
from .panels import PANELS


class Create:

    def __init__(self, page: Page, square_pixels: gr.Checkbox) -> None:
        self.page = page
        with gr.Row(elem_classes='split'):
            with gr.Column(scale=5, min_width=300, elem_classes='easel'):
                self.stage = view('stage')
                with gr.Row(elem_classes='actions'):
                    self.keep = button('♥ Keep', variant='primary')
                    self.save_picture, self.save_latents = button('↓ Picture'), button('↓ Latents')
                    self.reset = button('Reset')
                self.psi = gr.Slider(
                    0,
                    1.5,
                    1,
                    step=0.01,
                    label='Truncation (psi)',
                    elem_id='psi',
                    info='0 is the average picture, 1 is as trained, and more exaggerates.')
            with gr.Column(scale=7, min_width=300), gr.Tabs(elem_id='panels'):
                self.panels, self.tabs = {}, {}
                for panel in PANELS:
                    with gr.Tab(panel.name) as self.tabs[panel.name]:
                        self.panels[panel.name] = panel(page, self)
        self.favourites = Favourites(page, self, square_pixels)
        shown = [each for panel in self.panels.values() for each in panel.outputs]
        self.outputs = [self.stage, self.psi, self.favourites.strip, *shown]
        self._wire()

    def _wire(self) -> None:
        page = self.page
        page.on_slide(self.psi, 'input', self._truncate, [self.stage])
        page.on_slide(self.psi, 'release', self._settle, self.outputs)
        page.on(self.reset.click, self._undo, (), self.outputs)
        page.on(self.save_picture.click, self._download_picture, (), [page.errand])
        page.on(self.save_latents.click, self._download_latents, (), [page.errand])
        for name, panel in self.panels.items():
            page.on(self.tabs[name].select, partial(self._open, name=name), (), panel.outputs)
            panel.wire()
        self.favourites.wire()

    def draw_stage(self, canvas: Canvas) -> Updates:
        caption = canvas.caption()
        picture = image(canvas.picture(), caption, thumbnail=False)
        return {self.stage: figure(picture, caption, canvas.aspect)}

    def draw(self, canvas: Canvas) -> Updates:
        """All that follows the picture."""
        panel = self.panels[canvas.panel]
        return self.draw_stage(canvas) | {self.psi: canvas.edits.psi} | panel.draw(canvas)

    def draw_all(self, canvas: Canvas) -> Updates:
        """All that follows the generator."""
        if canvas.loaded is None:
            return {self.stage: empty('The run has not saved a checkpoint yet.')}
        return self.draw(canvas) | self.favourites.draw(canvas)

    def _open(self, canvas: Canvas, name: str) -> Updates:
        is_new, canvas.panel = name != canvas.panel, name  # The first is selected on loading too.
        return self.panels[name].draw(canvas) if is_new and canvas.loaded else {}

    def _truncate(self, canvas: Canvas, psi: float) -> Updates:
        canvas.edits.psi = psi
        return self.draw_stage(canvas)

    def _settle(self, canvas: Canvas, psi: float) -> Updates:
        """The panel's many pictures wait until the slider is let go."""
        return self._truncate(canvas, psi) | self.panels[canvas.panel].draw(canvas)

    def _undo(self, canvas: Canvas) -> Updates:
        canvas.edits = Edits()
        return self.draw(canvas)

    def _download_picture(self, canvas: Canvas) -> Updates:
        return self.page.download('picture.png', partial(apis.save_grid, canvas.picture()[None]))

    def _download_latents(self, canvas: Canvas) -> Updates:
        return self.page.download('latents.npz', partial(apis.save_latents, canvas.latents()))
