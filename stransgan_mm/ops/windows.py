"""Index tables that say which tokens attend to which.

A token's index is ``row * width + column``. Groups are ``(groups, tokens)`` tables.
"""
from torch import Tensor


def windows(grid: Tensor, height: int, width: int) -> Tensor:
    """Cut an ``(H, W)`` grid of indices into windows of this shape."""
    cut = grid.view(len(grid) // height, height, -1, width)
    return cut.transpose(1, 2).reshape(-1, height * width)


def offsets(groups: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Query minus key position, in rows and columns, for each pair in each group."""
    rows, columns = groups // width, groups % width
    return (rows[..., :, None] - rows[..., None, :], columns[..., :, None] - columns[..., None, :])


def relative_index(group: Tensor, width: int) -> Tensor:
    """For each pair in one group, its row in Swin's table of relative biases."""
    dy, dx = offsets(group, width)
    return (dy + dy.max()) * (2 * dx.max() + 1) + dx + dx.max()
