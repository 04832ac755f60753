"""One pass over a set of images that feeds every extractor."""
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from mmengine.dist import get_dist_info
from torch import Tensor

from ..utils.hardware import without_tf32
from ..utils.images import to_rgb
from ..utils.progress import progress
from ..utils.ranks import gather_objects
from .extractors import Extractor


class Images(NamedTuple):
    """A set of images. ``read`` takes indices and returns grey, RGB or RGBA bytes.

    ``fingerprint`` names the pixels, and lets their features be cached.
    """
    total: int
    read: Callable[[np.ndarray], Tensor]
    facts: dict
    fingerprint: str | None = None


class Features(NamedTuple):
    """The moments of all images, in fp64, and the rows of those that were kept."""
    mean: Tensor
    cov: Tensor
    rows: Tensor
    logits: Tensor


class _Tally:
    """One rank's share. Sums are kept, since all ImageNet's rows would take 10 GB."""

    def __init__(self) -> None:
        self.sums: list[Tensor] = []
        self.kept: list[tuple[int, Tensor, Tensor]] = []

    def add(self, start: int, features: Tensor, logits: Tensor | None, keep: Tensor) -> None:
        x = features.double()
        if not self.sums:
            self.sums = [x.new_zeros(x.shape[1]), x.new_zeros(x.shape[1], x.shape[1])]
        self.sums[0] += x.sum(0)
        self.sums[1].addmm_(x.T, x)
        if keep.any():
            logits = features[:, :0] if logits is None else logits
            self.kept.append((start, features.cpu()[keep], logits.cpu()[keep]))

    def merge(self, count: int) -> Features | None:
        shares = gather_objects(([x.cpu() for x in self.sums], self.kept))
        if not shares:
            return None
        total, outer = (torch.stack([sums[i] for sums, _ in shares if sums]).sum(0) for i in (0, 1))
        mean = total / count
        cov = (outer - count * torch.outer(mean, mean)) / (count - 1)
        kept = sorted((part for _, parts in shares for part in parts), key=lambda part: part[0])
        if not kept:
            return Features(mean, cov, torch.empty(0), torch.empty(0))
        return Features(mean, cov, torch.cat([part[1] for part in kept]),
                        torch.cat([part[2] for part in kept]))


@torch.no_grad()
def extract(images: Images, indices: np.ndarray, keep: np.ndarray, extractors: Sequence[Extractor],
            batch_size: int, device: torch.device) -> list[Features | None]:
    """Features of ``indices`` for each extractor, on the first rank; None on the others.

    Whole batches are dealt out, so the number of ranks changes no batch and no score.
    """
    rank, ranks = get_dist_info()
    tallies = [_Tally() for _ in extractors]
    starts = range(0, len(indices) if extractors else 0, batch_size)[rank::ranks]
    with without_tf32():
        for start in progress(starts, 'Scoring', show=rank == 0):
            part = slice(start, start + batch_size)
            batch = to_rgb(images.read(indices[part]).to(device))
            for extractor, tally in zip(extractors, tallies, strict=True):
                features, logits = extractor(batch)
                tally.add(start, features, logits, torch.from_numpy(keep[part]))
    return [tally.merge(len(indices)) for tally in tallies]
