"""What every panel is."""
from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ...utils.sizes import area
from ..canvas import Canvas
from ..page import Page, Updates

if TYPE_CHECKING:
    from ..create import Create

T = TypeVar('T')


class Panel:
    """``outputs`` are the components that :meth:`draw` may update."""
    name: str
    outputs: list[Any]

    def __init__(self, page: Page, create: Create) -> None:
        self.page, self.create = page, create
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def wire(self) -> None:
        """Called once the whole view is built."""
        raise NotImplementedError

    def draw(self, canvas: Canvas) -> Updates:
        raise NotImplementedError

    def memory(self, canvas: Canvas, kind: Callable[[], T]) -> T:
        return canvas.memory.setdefault(self.name, kind())


def page_size(canvas: Canvas, small: int) -> int:
    """Pictures to show at once: half as many if they are large, and so slow to draw."""
    return small if area(canvas.generator.size) <= 128**2 else small // 2
