"""The picture's coarse styles, with the fine ones of others."""
from dataclasses import dataclass, replace

import gradio as gr

from ... import apis
from ...apis.styles import NO_STYLES, default_split, splits
from ..canvas import Blend, Canvas
from ..markup import empty, image, tag, tile, tiles
from ..page import Click, Updates, button, view
from .panel import Panel, page_size

FIRST_SEED = 1000  # Past those that Browse begins with.


@dataclass
class Choice:
    split: int | None = None
    page: int = 0
    partner: str = ''


class Mix(Panel):
    name = 'Mix'

    def build(self) -> None:
        self.grid = view('mixes', clickable=True)
        with gr.Row(elem_classes='controls'):
            self.split = gr.Radio(
                label='The small picture takes over from',
                interactive=True,
                scale=4,
                elem_id='split',
                info='Early stages set the shape, and late ones texture and colour.')
            self.more = button('Others →')
        self.outputs = [self.grid, self.split, self.more]

    def wire(self) -> None:
        self.page.on_click(self.grid, self._choose, self.create.outputs)
        self.page.on(self.split.input, self._set_split, [self.split], self.create.outputs)
        self.page.on(self.more.click, self._turn, (), self.outputs)

    def _blends(self, canvas: Canvas) -> dict[str, Blend]:
        """A page of partners. The favourites come first, and then seeds."""
        choice, size = self.memory(canvas, Choice), page_size(canvas, 8)
        split = choice.split or default_split(canvas.generator)
        assert split is not None
        kept = self.page.workspace.collection(canvas.generator).favourites()
        places = range(choice.page * size, (choice.page + 1) * size)
        partners = dict(list(kept.items())[places.start:places.stop])
        for place in places[len(partners):]:
            partners[str(place)] = apis.latents_for(canvas.generator, [FIRST_SEED + place])
        return {key: Blend(partner, split) for key, partner in partners.items()}

    def draw(self, canvas: Canvas) -> Updates:
        if not canvas.generator.has_styles:
            message = f'{NO_STYLES} A video through two favourites blends them whole.'
            hidden = {control: gr.update(visible=False) for control in (self.split, self.more)}
            return {self.grid: empty(message), **hidden}
        blends, choice = self._blends(canvas), self.memory(canvas, Choice)
        mixed = canvas.draw(*(canvas.latents(replace(canvas.edits, blend=blend))
                              for blend in blends.values()))
        partners = canvas.draw(*(blend.fine for blend in blends.values()))
        chosen = choice.partner if canvas.edits.blend else None
        items = [
            tile(
                key,
                f'Mix {row + 1}',
                image(mixed[row]),
                tag('span.inset', image(partners[row])),
                chosen=key == chosen) for row, key in enumerate(blends)
        ]
        choices = [(f'{side} px', side) for side in splits(canvas.generator)]
        split = gr.update(choices=choices, value=choice.split or default_split(canvas.generator))
        return {self.grid: tiles(items, 'large'), self.split: split}

    def _choose(self, canvas: Canvas, click: Click) -> Updates:
        choice = self.memory(canvas, Choice)
        is_undone = canvas.edits.blend and choice.partner == click.key
        canvas.edits.blend = None if is_undone else self._blends(canvas).get(click.key)
        choice.partner = click.key
        return self.create.draw(canvas)

    def _set_split(self, canvas: Canvas, split: int) -> Updates:
        self.memory(canvas, Choice).split = split
        if canvas.edits.blend:
            canvas.edits.blend = canvas.edits.blend._replace(split=split)
        return self.create.draw(canvas)

    def _turn(self, canvas: Canvas) -> Updates:
        self.memory(canvas, Choice).page += 1
        return self.draw(canvas)
