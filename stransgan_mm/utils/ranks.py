"""Small messages between ranks. They travel over gloo, so a GPU never waits on them."""
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist

T = TypeVar('T')

# The other ranks wait this long while the first scores or saves. A rank that dies
# closes its sockets, which ends the wait at once.
PATIENCE = timedelta(hours=6)


@cache
def _host_group() -> Any:
    return dist.new_group(backend='gloo', timeout=PATIENCE)


def broadcast_object(value: T) -> T:
    """The first rank's ``value``, on every rank."""
    values = [value]
    if dist.is_initialized():
        dist.broadcast_object_list(values, group=_host_group())
    return values[0]


def gather_objects(value: T) -> list[T]:
    """Every rank's ``value`` on the first rank, and nothing on the others."""
    if not dist.is_initialized():
        return [value]
    values = [value] * dist.get_world_size() if dist.get_rank() == 0 else None
    dist.gather_object(value, values, group=_host_group())
    return values or []


def all_gather_objects(value: T) -> list[T]:
    """Every rank's ``value``, on every rank."""
    return broadcast_object(gather_objects(value))


def all_reduce_max(*values: int) -> list[int]:
    """The largest of each value over the ranks. No rank returns before all have called."""
    if not dist.is_initialized():
        return list(values)
    shared = torch.tensor(values)
    dist.all_reduce(shared, dist.ReduceOp.MAX, group=_host_group())
    return shared.tolist()
