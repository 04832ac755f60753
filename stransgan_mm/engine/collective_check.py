"""Do the devices of this machine average a gradient rightly, and how fast?"""
import tempfile
import time
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ..errors import UserError
from ..utils.hardware import synchronize
from ..utils.ranks import all_reduce_max
from .process import end_with_parent

VALUES, ROUNDS = 2**22, 4
PATIENCE = 120  # Seconds. Where GPUs cannot reach each other, NCCL mostly hangs.


def check_collectives(ranks: int, backend: str) -> float:
    """Bytes of gradient a second."""
    results = torch.multiprocessing.get_context('spawn').SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        arguments = ranks, backend, f'file://{folder}/store', results
        group: Any = torch.multiprocessing.spawn(_rank, arguments, ranks, join=False)
        deadline = time.monotonic() + PATIENCE
        while not group.join(timeout=1):
            if time.monotonic() > deadline:
                for process in group.processes:
                    process.kill()
                raise UserError(f'The devices did not answer each other in {PATIENCE} s. '
                                'NCCL_P2P_DISABLE=1 often helps, and NCCL_DEBUG=INFO says more.')
    return results.get()


def _rank(rank: int, ranks: int, backend: str, store: str, results: Any) -> None:
    end_with_parent()
    device = torch.device('cuda', rank) if backend == 'nccl' else torch.device('cpu')
    if device.type == 'cuda':
        torch.cuda.set_device(device)
    dist.init_process_group(backend, store, timedelta(seconds=PATIENCE), ranks, rank)
    pattern = torch.arange(VALUES, device=device).remainder(1000).float()
    times = []
    for _ in range(ROUNDS):
        values = pattern * (rank + 1)
        all_reduce_max(0)  # Training's messages between hosts, which also line the ranks up.
        synchronize(device)
        start = time.perf_counter()
        dist.all_reduce(values)
        synchronize(device)
        times.append(time.perf_counter() - start)
        if not values.equal(pattern * sum(range(ranks + 1))):
            raise UserError(f'Device {rank} received a wrong sum.')
    if rank == 0:
        results.put(4 * VALUES / min(times))
    dist.destroy_process_group()
