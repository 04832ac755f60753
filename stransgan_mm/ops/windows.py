"""Index tables that say which tokens attend to which.

A token's index is ``row * side + column``. Groups are ``(groups, tokens)`` tables.
"""
from torch import Tensor


def windows(grid: Tensor, size: int) -> Tensor:
    """Cut a ``(side, side)`` grid of indices into ``size`` by ``size`` windows."""
    count = len(grid) // size
    return grid.view(count, size, count, size).transpose(1, 2).reshape(-1, size * size)


def offsets(groups: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Query minus key position, in rows and columns, for each pair in each group."""
    rows, columns = groups // side, groups % side
    return (rows[..., :, None] - rows[..., None, :], columns[..., :, None] - columns[..., None, :])


def relative_index(group: Tensor, side: int) -> Tensor:
    """For each pair in one group, its row in Swin's table of relative biases."""
    dy, dx = offsets(group, side)
    return (dy + dy.max()) * (2 * dx.max() + 1) + dx + dx.max()
