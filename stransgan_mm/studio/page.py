"""What the views share: the page's state, its messages and downloads, and how events are wired."""
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from itertools import count
from mimetypes import guess_type
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import gradio as gr

from ..errors import UserError
from .canvas import Canvas
from .markup import Html, data_uri, tag
from .workspace import Workspace

Updates = dict[Any, Any]  # A value or a gr.update for each component that changes.

CLICKS = Path(__file__).with_name('clicks.js').read_text()
ERRANDS = Path(__file__).with_name('errands.js').read_text()
QUICK: dict = dict(queue=False, trigger_mode='always_last')  # Gradio's queue would add a lag.
_serial = count()  # Makes a message or a download new to the page, even if it repeats the last.


class Click(NamedTuple):
    """``x`` and ``y`` run from 0 to 1 across what was clicked."""
    key: str
    remove: bool
    x: float
    y: float


def view(name: str, value: str = '', clickable: bool = False) -> gr.HTML:
    return gr.HTML(
        value, elem_id=name, apply_default_css=False, js_on_load=CLICKS if clickable else None)


def button(label: str, **options: Any) -> gr.Button:
    return gr.Button(label, size='md', min_width=80, **options)


class Page:
    """A handler takes the page's :class:`Canvas` and its inputs, and returns :data:`Updates`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.canvas = workspace, gr.State(Canvas())
        self._turn = Lock()  # In turn, a slider's picture does not wait for the grid that follows.
        self.notice = view('notice')
        self.errand = gr.HTML(elem_id='errand', js_on_load=ERRANDS)

    def explain(self, error: Exception) -> Updates:
        return {self.notice: tag('p', str(error), role='alert', data_serial=next(_serial))}

    def download(self, name: str, write: Callable[[BytesIO], object]) -> Updates:
        return {self.errand: link_to(name, written(write), data_serial=next(_serial))}

    def open_view(self, name: str) -> Updates:
        """Not through ``gr.Tabs``. Gradio copies all that is inside any event's outputs at every
        later event, so a container among them makes each slider lag."""
        return {self.errand: tag('i', data_view=name, data_serial=next(_serial))}

    def on(self,
           triggers: Any,
           handler: Callable[..., Updates],
           inputs: Sequence = (),
           outputs: Sequence = ()) -> Any:

        def run(canvas: Canvas, *values: Any) -> Any:
            return self._explained(handler, canvas, *values)

        return self._listen(triggers, run, inputs, outputs, **QUICK)

    def on_slide(self, slider: gr.Slider, event: str, handler: Callable[..., Updates],
                 outputs: Sequence) -> None:
        """While a number is typed into its box, that may be empty or out of range."""

        def run(canvas: Canvas, value: float | None) -> Any:
            if value is None:
                return gr.skip()
            return self._explained(handler, canvas, min(max(value, slider.minimum), slider.maximum))

        self._listen(getattr(slider, event), run, [slider], outputs, preprocess=False, **QUICK)

    def on_click(self, source: gr.HTML, handler: Callable[..., Updates], outputs: Sequence) -> Any:

        def run(canvas: Canvas, event: gr.EventData) -> Any:
            click = Click(str(event.key), bool(event.remove), float(event.x), float(event.y))
            return self._explained(handler, canvas, click)

        return self._listen(source.click, run, (), outputs, **QUICK)

    def on_slow(self, triggers: Any, handler: Callable[..., Iterator[Updates]], inputs: Sequence,
                outputs: Sequence, working: gr.HTML) -> Any:
        """For a handler that yields as it goes. If it fails, its ``working`` view is cleared."""

        def run(canvas: Canvas, *values: Any) -> Iterator[Updates]:
            try:
                yield from handler(canvas, *values)
            except (UserError, OSError) as error:
                yield {working: ''} | self.explain(error)

        return self._listen(triggers, run, inputs, [working, *outputs])

    def _explained(self, handler: Callable[..., Updates], *arguments: Any) -> Any:
        try:
            with self._turn:
                return handler(*arguments) or gr.skip()
        except (UserError, OSError) as error:
            return self.explain(error)

    def _listen(self, triggers: Any, run: Callable, inputs: Sequence, outputs: Sequence,
                **options: Any) -> Any:
        return gr.on(
            triggers,
            run, [self.canvas, *inputs],
            list(dict.fromkeys([self.notice, *outputs])),
            show_progress='hidden',
            api_visibility='private',
            **options)


def written(write: Callable[[BytesIO], object]) -> bytes:
    file = BytesIO()
    write(file)
    return file.getvalue()


def link_to(name: str, content: bytes, **attributes: object) -> Html:
    href = data_uri(content, guess_type(name)[0] or 'application/octet-stream')
    return tag('a', f'Download {name}', href=href, download=name, **attributes)


def uploaded(path: str) -> BytesIO:
    """An upload under the name that the user gave it, so that messages use that name."""
    file = BytesIO(Path(path).read_bytes())
    file.name = Path(path).name
    return file
