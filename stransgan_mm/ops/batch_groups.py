"""Statistics over fixed-size groups of images, however the batch is laid out.

Minibatch std and batch norm couple images. Taken over whatever one device holds, they
would make the recipe depend on the number of devices and on accumulation.
"""
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from .linear_map import linear_map


def usable_group(size: int, count: int) -> int:
    """The largest group, up to ``size``, that divides ``count`` images."""
    return next(n for n in range(min(size, count), 0, -1) if count % n == 0)


def _sum_over_ranks(x: Tensor) -> Tensor:
    total = x.contiguous().clone()
    dist.all_reduce(total)
    return total


def _local_group_mean(x: Tensor, size: int) -> Tensor:
    groups = x.unflatten(0, (usable_group(size, len(x)), -1))  # Strided, as NVIDIA's.
    return groups.mean(0, keepdim=True).expand_as(groups).flatten(0, 1)


def group_mean(x: Tensor, size: int, across_ranks: bool) -> Tensor:
    """Replace each row of ``x`` with the mean of its group of ``size`` rows.

    With ``across_ranks``, groups that one rank cannot fill take rows from the others,
    so all ranks must make the call together.
    """
    if len(x) % size == 0 or not (across_ranks and dist.is_initialized()):
        return _local_group_mean(x, size)
    rank, ranks = dist.get_rank(), dist.get_world_size()
    slots = F.pad(x.flatten(1)[:, None], (0, 0, rank, ranks - rank - 1))
    everyone = linear_map(slots, _sum_over_ranks, _sum_over_ranks).flatten(0, 1)
    return _local_group_mean(everyone, size)[rank::ranks].reshape(x.shape)
