"""Pictures by seed and class."""
from dataclasses import dataclass
from functools import partial

import gradio as gr

from ... import apis
from ..canvas import Canvas, Edits
from ..markup import image, tile, tiles
from ..page import Click, Updates, button, view
from .panel import Panel, page_size

ANY_CLASS = -1


@dataclass
class Choice:
    first_seed: int = 0
    label: int = ANY_CLASS


class Browse(Panel):
    name = 'Browse'

    def build(self) -> None:
        self.grid = view('browse', clickable=True)
        with gr.Row(elem_classes='actions'):
            self.back, self.more = button('← Back'), button('More →')
            self.first = gr.Number(
                0, label='From seed', precision=0, min_width=150, elem_classes='inline')
            self.label = gr.Dropdown(
                label='Class', container=False, visible=False, interactive=True, min_width=150)
        self.outputs = [self.grid, self.first, self.label]

    def wire(self) -> None:
        page = self.page
        page.on_click(self.grid, self._choose, self.create.outputs)
        page.on(self.first.input, self._go_to, [self.first], [self.grid])
        page.on(self.label.input, self._set_class, [self.label], [self.grid])
        for source, step in (self.back, -1), (self.more, 1):
            page.on(source.click, partial(self._turn, step=step), (), [self.grid, self.first])

    def draw(self, canvas: Canvas) -> Updates:
        classes, choice = canvas.generator.classes, self.memory(canvas, Choice)
        choices = [('All classes', ANY_CLASS), *((name, i) for i, name in enumerate(classes))]
        label = gr.update(choices=choices, value=choice.label, visible=bool(classes))
        return self._draw_grid(canvas) | {self.label: label}

    def _latents(self, canvas: Canvas, seeds: range) -> apis.Latents:
        label = self.memory(canvas, Choice).label
        return apis.latents_for(canvas.generator, seeds, None if label == ANY_CLASS else label)

    def _draw_grid(self, canvas: Canvas) -> Updates:
        first = self.memory(canvas, Choice).first_seed
        seeds = range(first, first + page_size(canvas, 24))
        latents = Edits(psi=canvas.edits.psi).apply(canvas.generator, self._latents(canvas, seeds))
        items = [
            tile(str(seed), f'Seed {seed}', image(picture), chosen=canvas.title == f'Seed {seed}')
            for seed, picture in zip(seeds, canvas.draw(latents), strict=True)
        ]
        return {self.grid: tiles(items)}

    def _choose(self, canvas: Canvas, click: Click) -> Updates:
        seed = int(click.key)
        canvas.start(self._latents(canvas, range(seed, seed + 1)), f'Seed {seed}', canvas.edits.psi)
        return self.create.draw(canvas)

    def _go_to(self, canvas: Canvas, seed: int | None) -> Updates:
        last = 2**32 - page_size(canvas, 24)
        self.memory(canvas, Choice).first_seed = min(max(seed or 0, 0), last)
        return self._draw_grid(canvas)

    def _turn(self, canvas: Canvas, step: int) -> Updates:
        choice = self.memory(canvas, Choice)
        grid = self._go_to(canvas, choice.first_seed + step * page_size(canvas, 24))
        return grid | {self.first: choice.first_seed}

    def _set_class(self, canvas: Canvas, label: int | None) -> Updates:
        self.memory(canvas, Choice).label = ANY_CLASS if label is None else label
        return self._draw_grid(canvas)
