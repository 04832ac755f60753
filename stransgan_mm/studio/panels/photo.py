"""A photo of the user's, projected so that it can be edited."""
from collections.abc import Iterator

import gradio as gr

from ... import apis
from ...apis.project import projection_steps
from ..canvas import Canvas
from ..markup import bar, empty, figure, hint, image, join, tag, tile
from ..page import Click, Updates, button, uploaded, view
from .panel import Panel

EFFORTS = dict(Quick=100, Normal=300, Thorough=1000)
INVITATION = ('Choose a photo, framed like the training images. The studio finds the nearest '
              'picture that the model can draw, which you can then vary, mix and edit.')


class Photo(Panel):
    name = 'Photo'

    def build(self) -> None:
        self.progress = view('projection', empty(INVITATION), clickable=True)
        with gr.Row(elem_classes='actions'):
            self.upload = gr.UploadButton(
                '↑ Choose a photo', variant='primary', size='md', min_width=150, elem_id='photo')
            self.steps = gr.Dropdown(
                list(EFFORTS.items()),
                value=EFFORTS['Normal'],
                label='Effort',
                container=False,
                filterable=False,
                min_width=120)
            self.stop = button('Stop')
        self.outputs = [self.progress]

    def wire(self) -> None:
        work = self.page.on_slow(self.upload.upload, self._project, [self.upload, self.steps],
                                 self.create.outputs, self.progress)
        self.stop.click(None, cancels=work, api_visibility='private')
        self.page.on_click(self.progress, self._take, self.create.outputs)

    def draw(self, canvas: Canvas) -> Updates:
        return {}

    def _take(self, canvas: Canvas, click: Click | None = None) -> Updates:
        canvas.start(*canvas.memory[self.name])
        return self.create.draw(canvas)

    def _project(self, canvas: Canvas, path: str, steps: int) -> Iterator[Updates]:
        """The stage follows it, until the user turns to another picture or begins to edit."""
        file, generator = uploaded(path), canvas.generator
        photo = apis.load_image(generator, file)
        original = figure(image(photo, thumbnail=False), file.name)
        base, caption = canvas.base, canvas.caption()
        yield {self.progress: join([tag('div.pair', original), hint('Looking for a start…')])}
        for done, found in projection_steps(generator, photo, steps=steps):
            canvas.memory[self.name] = found.latents, file.name
            picture = tile('found', 'Use this picture', image(found.image, thumbnail=False))
            result = figure(picture, f'Found: {found.error:.1f} grey levels off')
            end = bar(done / steps) if done < steps else hint('Done. Now vary, mix or edit it.')
            updates = {self.progress: join([tag('div.pair', original, result), end])}
            if canvas.base is base and canvas.caption() == caption:
                updates |= self._take(canvas)
                base, caption = canvas.base, canvas.caption()
            yield updates
