"""Progress bars."""
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar('T')


def progress(items: Iterable[T],
             title: str,
             total: int | None = None,
             show: bool = True) -> Iterable[T]:
    """A bar that appears if the work takes a while, and seldom updates in a log file."""
    pause = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items,
        title,
        total,
        leave=False,
        mininterval=pause,
        maxinterval=30,
        delay=2,
        disable=not show)
