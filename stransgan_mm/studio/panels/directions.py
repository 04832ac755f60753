"""Edit directions: those that were found, and those that the user has named."""
from dataclasses import dataclass, replace
from functools import partial

import gradio as gr
from torch import Tensor

from ... import apis
from ...apis.styles import PARTS
from ...errors import UserError
from ..canvas import Canvas
from ..collection import MAX_NAME
from ..markup import empty, image, tag, tile, tiles
from ..page import Click, Updates, button, view
from .panel import Panel, page_size

PREVIEW = 2.5  # The amounts, either way, that a direction's two pictures show.
SAVED = 'saved'  # A key is this or a part, then a colon, then the direction's name.


@dataclass
class Choice:
    part: str = 'all'
    key: str = 'all:1'


class Directions(Panel):
    name = 'Edit'

    def build(self) -> None:
        self.amount = gr.Slider(-4, 4, 0, step=0.05, label='Amount', elem_id='amount')
        self.grid = view('directions', clickable=True)
        with gr.Row(elem_classes='actions'):
            parts = list(zip(('Everything', 'Shape', 'Detail'), PARTS, strict=True))
            self.part = gr.Dropdown(
                parts, label='Acts on', container=False, filterable=False, min_width=120)
            self.title = gr.Textbox(
                placeholder='Name this direction',
                label='Name',
                container=False,
                max_length=MAX_NAME,
                scale=2)
            self.save, self.download = button('Save'), button('↓ Saved')
        self.outputs = [self.grid, self.amount, self.part]

    def wire(self) -> None:
        page, shown = self.page, self.create.outputs
        page.on_click(self.grid, self._choose, shown)
        page.on_slide(self.amount, 'input', self._move, [self.create.stage])
        page.on_slide(self.amount, 'release', self._settle, [self.create.stage, self.grid])
        page.on(self.part.input, self._set_part, [self.part], self.outputs)
        page.on([self.save.click, self.title.submit], self._save, [self.title],
                [*shown, self.title])
        page.on(self.download.click, self._download, (), [page.errand])

    def _directions(self, canvas: Canvas) -> dict[str, Tensor]:
        generator, part = canvas.generator, self.memory(canvas, Choice).part
        saved = self.page.workspace.collection(generator).directions()
        found = apis.find_directions(generator, min(page_size(canvas, 9), generator.noise_size),
                                     part)
        groups = {SAVED: saved, part: found}
        return {
            f'{group}:{name}': direction
            for group, directions in groups.items()
            for name, direction in directions.items()
        }

    def _chosen(self, canvas: Canvas) -> Tensor:
        key = self.memory(canvas, Choice).key
        if key in canvas.edits.moves:
            return canvas.edits.moves[key][0]
        if (direction := self._directions(canvas).get(key)) is None:
            raise UserError('Choose a direction first.')
        return direction

    def draw(self, canvas: Canvas) -> Updates:
        key = self.memory(canvas, Choice).key
        return self._draw_grid(canvas) | {
            self.amount: gr.update(value=_amount(canvas, key), label=f'Amount of {_title(key)}'),
            self.part: gr.update(visible=canvas.generator.has_styles)
        }

    def _draw_grid(self, canvas: Canvas) -> Updates:
        try:
            directions = self._directions(canvas)
            unmoved = canvas.latents(replace(canvas.edits, moves={}))
            ends = [
                apis.move(canvas.generator, unmoved, direction, amount)
                for direction in directions.values()
                for amount in (-PREVIEW, PREVIEW)
            ]
        except UserError as error:
            return {self.grid: empty(str(error))}
        chosen, items = self.memory(canvas, Choice).key, []
        for key, pair in zip(directions, canvas.draw(*ends).split(2), strict=True):
            amount = _amount(canvas, key)
            label = tag('span.label', tag('span', _title(key)),
                        tag('b', f'{amount:+g}' if amount else ''))
            items.append(
                tile(
                    key,
                    _title(key),
                    *map(image, pair),
                    label,
                    chosen=key == chosen,
                    removable=key.startswith(SAVED)))
        return {self.grid: tiles(items, 'pairs')}

    def _choose(self, canvas: Canvas, click: Click) -> Updates:
        choice = self.memory(canvas, Choice)
        if not click.remove:
            choice.key = click.key
            return self.draw(canvas)
        collection = self.page.workspace.collection(canvas.generator)
        collection.remove_direction(click.key.partition(':')[2])
        canvas.edits.moves.pop(click.key, None)
        if choice.key == click.key:
            choice.key = f'{choice.part}:1'
        return self.create.draw(canvas)

    def _move(self, canvas: Canvas, amount: float) -> Updates:
        move = {self.memory(canvas, Choice).key: (self._chosen(canvas), amount)}
        canvas.edits.moves = canvas.edits.moves | move  # A projection may be reading the old one.
        return self.create.draw_stage(canvas)

    def _settle(self, canvas: Canvas, amount: float) -> Updates:
        return self._move(canvas, amount) | self._draw_grid(canvas)

    def _set_part(self, canvas: Canvas, part: str) -> Updates:
        canvas.memory[self.name] = Choice(part, f'{part}:1')
        return self.draw(canvas)

    def _save(self, canvas: Canvas, title: str) -> Updates:
        choice, name = self.memory(canvas, Choice), title.strip()
        self.page.workspace.collection(canvas.generator).name_direction(name, self._chosen(canvas))
        old, choice.key = choice.key, f'{SAVED}:{name}'
        if old in canvas.edits.moves:
            canvas.edits.moves[choice.key] = canvas.edits.moves.pop(old)
        return self.draw(canvas) | {self.title: ''}

    def _download(self, canvas: Canvas) -> Updates:
        if not (saved := self.page.workspace.collection(canvas.generator).directions()):
            raise UserError('Name a direction and save it first.')
        return self.page.download('directions.npz', partial(apis.save_directions, saved))


def _amount(canvas: Canvas, key: str) -> float:
    return canvas.edits.moves[key][1] if key in canvas.edits.moves else 0


def _title(key: str) -> str:
    group, _, name = key.partition(':')
    kinds = dict(all='Direction', coarse='Shape', fine='Detail')
    return name if group == SAVED else f'{kinds[group]} {name}'
