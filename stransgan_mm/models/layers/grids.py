"""The maps that a network passes through, from a base grid up to the image.

A stage's resolution is a name: 4 for the base grid, and twice as much for each doubling. For a
square whose side is a power of two, it is the map's side.
"""
import math
from itertools import product

from ...errors import UserError
from ...utils.sizes import MAX_SIDE, Size, shape_of, size_of

BASE_TOKENS = range(6, 65)  # The paper's grid has 16.


def _doublings(height: int, width: int) -> int | None:
    """From the base grid that is nearest to 4x4 in area, or the smaller of two that are as near."""
    distances = {}
    for count in range(MAX_SIDE.bit_length(), 0, -1):
        rows, columns = height >> count, width >> count
        divides = (rows << count, columns << count) == (height, width)
        if divides and min(rows, columns) >= 2 and rows * columns in BASE_TOKENS:
            distances[count] = abs(math.log2(rows * columns / 16))
    return min(distances, key=distances.__getitem__, default=None)


def _nearest_sizes(height: int, width: int, least_doublings: int) -> list[Size]:
    bases = product(range(2, 33), range(2, 33), range(least_doublings, MAX_SIDE.bit_length()))
    shapes = {(rows << count, columns << count)
              for rows, columns, count in bases
              if rows * columns in BASE_TOKENS and (rows == columns or height != width)}
    possible = [
        shape for shape in sorted(shapes)
        if max(shape) <= MAX_SIDE and (_doublings(*shape) or 0) >= least_doublings
    ]
    possible.sort(
        key=lambda each: math.hypot(math.log(each[0] / height), math.log(each[1] / width)))
    return [size_of(*shape) for shape in possible[:2]]


def grids(size: Size, least_doublings: int = 1) -> dict[int, Size]:
    """The map's size at each resolution, from 4 up."""
    height, width = shape_of(size)
    count = _doublings(height, width) or 0
    if count < least_doublings:
        nearest = ' and '.join(map(str, _nearest_sizes(height, width, least_doublings)))
        raise UserError(f'The image size {size} is not a grid of about 4x4 that is doubled '
                        f'{least_doublings} or more times. The nearest sizes that are: {nearest}.')
    return {4 << i: size_of(height >> count - i, width >> count - i) for i in range(count + 1)}


def resolutions(size: Size) -> list[int]:
    """4, 8, and so on up to the image's."""
    return list(grids(size))
