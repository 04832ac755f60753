"""Work on a large token map in pieces that stay in a CPU's cache."""
import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from ..utils.hardware import is_eager_cpu

TILE_VALUES, TILE_TOKENS = 2**20, 4096  # Fewer tokens would slow the products of wide layers.


def tile_count(layer: nn.Module, x: Tensor) -> int:
    """Into how many tiles ``layer`` should cut ``x``, whose last axis is the channels."""
    if not is_eager_cpu(x):
        return 1
    count = math.ceil(x.numel() / max(TILE_VALUES, TILE_TOKENS * x.shape[-1]))
    # A hook expects the whole map.
    whole = count < 2 or any(m._forward_hooks or m._forward_pre_hooks for m in layer.modules())
    return 1 if whole else count


def tiles(x: Tensor, count: int) -> Iterator[tuple[Tensor, slice, slice]]:
    """About ``count`` pieces of ``(B, rows, ...)``, each with the images and rows that it holds.

    A piece is whole images or rows of one, so that it is contiguous and needs no copy.
    """
    images, rows = math.ceil(len(x) / count), math.ceil(x.shape[1] / math.ceil(count / len(x)))
    places = [(slice(i, min(i + images, len(x))), slice(j, min(j + rows, x.shape[1])))
              for i in range(0, len(x), images)
              for j in range(0, x.shape[1], rows)]
    shapes = [[part.stop - part.start for part in place] for place in places]
    # The backward pass of one split is one join; that of each slice would be a whole map.
    pieces = x.flatten(0, 1).split([math.prod(shape) for shape in shapes])
    for piece, shape, place in zip(pieces, shapes, places, strict=True):
        yield piece.unflatten(0, shape), *place


def map_tiles(function: Callable[[Tensor, slice, slice], Tensor], x: Tensor, count: int) -> Tensor:
    """Call ``function`` on each of :func:`tiles`, and put the results together as ``x`` was."""
    done = [function(*tile).flatten(0, 1) for tile in tiles(x, count)]
    return torch.cat(done).unflatten(0, x.shape[:2])
