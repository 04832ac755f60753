"""The strip of favourites, and what is made from them: a video, a grid and a latent file."""
from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import gradio as gr

from .. import apis
from ..errors import UserError
from .canvas import Canvas
from .markup import data_uri, empty, hint, image, join, tag, tile, tiles
from .page import Click, Page, Updates, button, link_to, uploaded, view, written

if TYPE_CHECKING:
    from .create import Create

STEPS = 30  # Frames from one favourite to the next.
SIDES = [('Original size', 1), *((f'Up to {side} px', side) for side in (256, 512, 1024))]


class Favourites:

    def __init__(self, page: Page, create: Create, square_pixels: gr.Checkbox) -> None:
        self.page, self.create = page, create
        with gr.Column(elem_classes='card'):
            self.strip = view('favourites', clickable=True)
            with gr.Row(elem_classes='actions'):
                self.make_video, self.make_gif = button('▶ Make a video'), button('▶ Make a GIF')
                self.save_grid, self.save_all = button('↓ Grid'), button('↓ All latents')
                self.add = gr.UploadButton('↑ Add latents', size='md', min_width=80, elem_id='add')
                side = gr.Dropdown(
                    SIDES, value=512, label='Size', container=False, filterable=False, min_width=80)
            self.video = view('video')
        self.enlarging = [side, square_pixels]

    def wire(self) -> None:
        page = self.page
        page.on(self.create.keep.click, self._keep, (), [self.strip])
        page.on(self.add.upload, self._add, [self.add], [self.strip])
        page.on_click(self.strip, self._choose, self.create.outputs)
        page.on(self.save_grid.click, self._download_grid, self.enlarging, [page.errand])
        page.on(self.save_all.click, self._download_latents, (), [page.errand])
        for source, kind in (self.make_video, 'mp4'), (self.make_gif, 'gif'):
            page.on_slow(source.click, partial(self._film, kind=kind), self.enlarging, (),
                         self.video)

    def draw(self, canvas: Canvas) -> Updates:
        collection = self.page.workspace.collection(canvas.generator)
        try:
            kept = collection.favourites()
            pictures = list(canvas.draw(*kept.values())) if kept else []
        except UserError as error:  # The rest of the studio still works.
            return {self.strip: empty(f'{collection.favourites_file} cannot be shown. {error}')}
        items = [
            tile(key, f'Favourite {number}', image(picture), removable=True)
            for number, (key, picture) in enumerate(zip(kept, pictures, strict=True), 1)
        ]
        title = tag('h2', 'Favourites', title=f'Kept in {collection.folder}')
        none = hint('Keep the pictures that you like. They will be here next time too.')
        return {self.strip: join([title, tiles(items, 'strip') if items else none])}

    def _all(self, canvas: Canvas, least: int = 1) -> apis.Latents:
        kept = list(self.page.workspace.collection(canvas.generator).favourites().values())
        if len(kept) < least:
            raise UserError(f'Keep {"a picture" if least == 1 else "two or more pictures"} first.')
        return apis.join_latents(canvas.generator, kept)

    def _keep(self, canvas: Canvas) -> Updates:
        self.page.workspace.collection(canvas.generator).add(canvas.latents())
        return self.draw(canvas)

    def _add(self, canvas: Canvas, path: str) -> Updates:
        self.page.workspace.collection(canvas.generator).add(apis.load_latents(uploaded(path)))
        return self.draw(canvas)

    def _choose(self, canvas: Canvas, click: Click) -> Updates:
        collection = self.page.workspace.collection(canvas.generator)
        if click.remove:
            collection.remove(click.key)
        elif chosen := collection.favourites().get(click.key):
            canvas.start(chosen, 'Favourite')
            return self.create.draw(canvas)
        return self.draw(canvas)

    def _download_grid(self, canvas: Canvas, side: int, square: bool) -> Updates:
        pictures, size = canvas.draw(self._all(canvas)), _enlarged(canvas, side, square)
        return self.page.download('favourites.png', partial(apis.save_grid, pictures, **size))

    def _download_latents(self, canvas: Canvas) -> Updates:
        return self.page.download('favourites.npz', partial(apis.save_latents, self._all(canvas)))

    def _film(self, canvas: Canvas, side: int, square: bool, kind: str) -> Iterator[Updates]:
        keys = self._all(canvas, least=2)
        yield {self.video: hint(f'Drawing {STEPS * len(keys.noise)} frames…')}
        options: dict = dict(steps=STEPS, loop=True, format=kind) | _enlarged(canvas, side, square)
        content = written(partial(apis.save_video, canvas.generator, keys, **options))
        if kind == 'gif':
            player = tag('img', src=data_uri(content, 'image/gif'), alt='A walk through them')
        else:
            source = data_uri(content, 'video/mp4')
            player = tag('video', src=source, controls='', autoplay='', loop='', muted='')
        yield {self.video: join([player, link_to(f'walk.{kind}', content)])}


def _enlarged(canvas: Canvas, side: int, square: bool) -> dict:
    data = canvas.generator.data
    return dict(scale=max(1, side // max(data.height, data.width)), smooth=not square)
