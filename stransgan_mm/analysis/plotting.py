"""Figures that need no display, and that treat names as plain text."""
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..utils.files import atomic_write
from ..utils.images import SIGNATURE

STYLE = {
    'text.parse_math': False,
    'axes.grid': True,
    'grid.alpha': 0.3,
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.formatter.use_mathtext': False
}


@contextmanager
def panels(count: int,
           path: Path,
           size: tuple[float, float] = (4.5, 3.2),
           columns: int = 3,
           fitted: bool = True) -> Iterator[list[Axes]]:
    """Axes, ``columns`` to a row, that are saved to ``path`` as a PNG on leaving.

    Margins that are ``fitted`` to the labels cost a second drawing of the figure.
    """
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(
            figsize=(size[0] * columns, size[1] * rows), layout='constrained' if fitted else None)
        if not fitted:
            left, right = 0.16 / columns, 1 - 0.04 / columns
            bottom, top = 0.16 / rows, 1 - 0.12 / rows
            figure.subplots_adjust(left, bottom, right, top, wspace=0.25, hspace=0.39)
        yield [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
        with atomic_write(path) as file:
            figure.savefig(file, format='png', dpi=100, metadata=SIGNATURE)


def log_scale(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers."""
    axes.set_yscale('log')
    axes.yaxis.set_major_formatter('{x:g}')
    low, high = axes.get_ylim()
    axes.yaxis.set_minor_formatter('{x:g}' if high < 10 * low else '')
