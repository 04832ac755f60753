"""The order of the training images."""
from collections.abc import Iterator, Sized
from itertools import count

import numpy as np
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from ..registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class SeekableSampler(Sampler):
    """An endless run of shuffled epochs, dealt out to the ranks in turn.

    The order depends on the seed alone, so a run resumes at ``start`` images without
    replaying them, and on any number of ranks.
    """

    def __init__(self, dataset: Sized, seed: int, start: int = 0) -> None:
        self.length, self.seed, self.start = len(dataset), seed, start
        self.rank, self.ranks = get_dist_info()

    def __len__(self) -> int:
        """One rank's share of an epoch, which MMEngine asks for."""
        return -(-self.length // self.ranks)

    def __iter__(self) -> Iterator[int]:
        first, offset = divmod(self.start + self.rank, self.length)
        for epoch in count(first):
            if offset < self.length:
                order = np.random.RandomState([self.seed, epoch]).permutation(self.length)
                mine = order[offset::self.ranks]
                yield from map(int, mine)
                offset += len(mine) * self.ranks
            offset -= self.length
