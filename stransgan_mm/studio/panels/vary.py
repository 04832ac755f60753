"""Variations of the picture."""
from dataclasses import dataclass

import gradio as gr

from ... import apis
from ..canvas import Canvas
from ..markup import image, tile, tiles
from ..page import Click, Updates, button, view
from .panel import Panel, page_size


@dataclass
class Choice:
    strength: float = 0.3
    seed: int = 0


class Vary(Panel):
    name = 'Vary'

    def build(self) -> None:
        self.grid = view('variations', clickable=True)
        with gr.Row(elem_classes='controls'):
            self.strength = gr.Slider(
                0,
                1,
                Choice.strength,
                step=0.01,
                label='Strength',
                elem_id='strength',
                scale=4,
                info='Click a variation to go on from it.')
            self.more = button('Others →')
        self.outputs = [self.grid]

    def wire(self) -> None:
        self.page.on_click(self.grid, self._choose, self.create.outputs)
        self.page.on_slide(self.strength, 'change', self._set_strength, self.outputs)
        self.page.on(self.more.click, self._shuffle, (), self.outputs)

    def _variations(self, canvas: Canvas) -> apis.Latents:
        choice = self.memory(canvas, Choice)
        return apis.vary(canvas.generator, canvas.latents(), choice.strength, page_size(canvas, 8),
                         choice.seed)

    def draw(self, canvas: Canvas) -> Updates:
        items = [
            tile(str(row), f'Variation {row + 1}', image(picture))
            for row, picture in enumerate(canvas.draw(self._variations(canvas)))
        ]
        return {self.grid: tiles(items, 'large')}

    def _choose(self, canvas: Canvas, click: Click) -> Updates:
        canvas.start(self._variations(canvas).rows([int(click.key)]), 'Variation')
        self.memory(canvas, Choice).seed += 1
        return self.create.draw(canvas)

    def _set_strength(self, canvas: Canvas, strength: float) -> Updates:
        self.memory(canvas, Choice).strength = strength
        return self.draw(canvas)

    def _shuffle(self, canvas: Canvas) -> Updates:
        self.memory(canvas, Choice).seed += 1
        return self.draw(canvas)
