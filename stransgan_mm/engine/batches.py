"""How the recipe's total batch is shared among devices and passes."""
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple

import torch
from torch.utils.data import DataLoader, Dataset

from ..errors import UserError, check_count
from ..ops.batch_groups import usable_group
from ..registry import DATA_SAMPLERS
from .process import ignore_signals

BURST = 16


class BatchLayout(NamedTuple):
    ranks: int
    passes: int
    micro: int

    @classmethod
    def of(cls, total: int, ranks: int, most: int) -> 'BatchLayout':
        check_count('train_cfg.total_batch', total)
        check_count('train_dataloader.batch_size', most)
        if total % ranks:
            raise UserError(f'A total batch of {total} cannot be shared among {ranks} devices. '
                            f'Use {usable_group(ranks, total)} devices, or set '
                            f'train_cfg.total_batch={total + -total % ranks}.')
        micro = usable_group(most, total // ranks)
        return cls(ranks, total // ranks // micro, micro)

    @property
    def total(self) -> int:
        return self.ranks * self.passes * self.micro

    def __str__(self) -> str:
        return (f'{self.total} = {self.ranks} device(s) x {self.passes} pass(es) x '
                f'{self.micro} image(s)')


def make_loader(cfg: dict, dataset: Dataset, micro: int, seed: int, start: int) -> DataLoader:
    """Micro-batches from the ``start``-th image of the run on.

    There is one endless pass, so the workers are always persistent.
    """
    sampler = DATA_SAMPLERS.build(
        cfg.get('sampler') or dict(type='SeekableSampler'),
        default_args=dict(dataset=dataset, seed=seed, start=start))
    return DataLoader(
        dataset,
        micro,
        sampler=sampler,
        num_workers=cfg.get('num_workers', 0),
        prefetch_factor=cfg.get('prefetch_factor'),
        pin_memory=cfg.get('pin_memory', True) and torch.cuda.is_available(),
        worker_init_fn=ignore_signals)


@contextmanager
def running(loader: DataLoader) -> Iterator[Iterator[dict]]:
    batches = iter(loader)
    try:
        # Fetched one at a time between steps, a batch would meet cold caches every time.
        # Workers fetch ahead anyway, and a GPU would idle through a burst.
        burst = 1 if loader.num_workers or loader.pin_memory else BURST
        yield chain.from_iterable(iter(lambda: list(islice(batches, burst)), []))
    finally:
        # The workers ignore SIGTERM, so Python's own clean-up would wait for ever.
        if loader.num_workers:
            batches._shutdown_workers()  # type: ignore[attr-defined]
