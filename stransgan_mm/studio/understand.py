"""The Understand view: where a pixel attends, and which training images are nearest."""
from collections.abc import Iterator
from copy import deepcopy

import gradio as gr
import torch
import torch.nn.functional as F
from torch import Tensor

from .. import apis
from ..utils.images import to_rgb
from .canvas import Canvas
from .markup import Html, empty, figure, hint, image, join, tag, tiles
from .page import Click, Page, Updates, button, view

NEIGHBOURS = 5
ABOUT_MAPS = ('Click the large picture. At each stage of the generator, the brighter a place, the '
              'more that pixel draws on it.')
ABOUT_NEAREST = ('By the distance between their pixels, mirrored or not. A near copy would mean '
                 'that the model has memorised that image.')
NO_ATTENTION = 'This generator has no attention.'
GLOW = torch.tensor([255, 176, 59.0])[:, None, None]


class Understand:

    def __init__(self, page: Page) -> None:
        self.page = page
        with gr.Row(elem_classes='split'):
            with gr.Column(scale=5, min_width=300):
                self.probe = view('probe', clickable=True)
            with gr.Column(scale=7, min_width=300):
                self.maps, self.nearest = view('attention'), view('nearest')
                search = button('Find the nearest training images')
        self.outputs = [self.probe, self.maps, self.nearest]
        page.on_click(self.probe, self._attend, self.outputs)
        page.on_slow(search.click, self._search, (), (), self.nearest)

    def draw(self, canvas: Canvas) -> Updates:
        return self._attend(canvas, Click('', False, 0.5, 0.5)) | {self.nearest: _nearest()}

    def _attend(self, canvas: Canvas, click: Click) -> Updates:
        picture = canvas.picture()
        height, width = picture.shape[1:]
        x, y = _pixel(click.x, width), _pixel(click.y, height)
        mark = tag('i.mark', style=f'left: {(x + 0.5) / width:.2%}; top: {(y + 0.5) / height:.2%}')
        probe = tag(
            'button.marked',
            image(picture, 'Choose a pixel', thumbnail=False),
            mark,
            data_key='pixel')
        # The maps are read by hooks, which would also catch another page's use of the generator.
        maps = apis.attention_maps(deepcopy(canvas.generator), canvas.latents(), x, y)
        items = [
            figure(
                tag('div.marked', image(_lit(picture, weights)), mark),
                f'At {weights.shape[1]}\N{MULTIPLICATION SIGN}{weights.shape[0]}')
            for weights in maps
        ]
        shown = [hint(ABOUT_MAPS), tiles(items, 'maps')] if items else [empty(NO_ATTENTION)]
        return {
            self.probe: figure(probe, canvas.caption(), canvas.aspect),
            self.maps: join([tag('h2', f'Where pixel ({x}, {y}) attends'), *shown])
        }

    def _search(self, canvas: Canvas) -> Iterator[Updates]:
        workspace, picture = self.page.workspace, canvas.picture()
        yield {self.nearest: _nearest(hint('Searching…'))}
        dataset = workspace.training_data(canvas.generator)
        found = apis.nearest(picture[None], dataset, NEIGHBOURS, device=workspace.device)
        neighbours = zip(found.images[0], found.indices[0], found.distances[0], strict=True)
        items = [figure(image(each), f'No. {index} · {gap:.1f}') for each, index, gap in neighbours]
        is_own = dataset.fingerprint == canvas.generator.data.fingerprint
        caveat = '' if is_own else tag('p.warning', 'These are not the images that it trained on.')
        row = tiles([figure(image(picture), 'This picture'), *items], 'neighbours')
        yield {self.nearest: _nearest(row, caveat)}


def _pixel(share: float, side: int) -> int:
    return min(max(int(share * side), 0), side - 1)


def _nearest(*content: str) -> Html:
    return join([tag('h2', 'Nearest training images'), hint(ABOUT_NEAREST), *content])


def _lit(picture: Tensor, weights: Tensor) -> Tensor:
    """The picture dimmed, and lit by each token's weight."""
    light = F.interpolate((weights / weights.max())[None, None], picture.shape[1:])[0]
    grey = to_rgb(picture).float().mean(0, keepdim=True)
    return torch.lerp(0.35 * grey.expand(3, -1, -1), GLOW * (0.6 + 0.4 * grey / 255), light).byte()
