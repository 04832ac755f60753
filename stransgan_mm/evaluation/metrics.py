"""Scores as functions of features."""
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ..errors import check_count
from ..registry import METRICS
from .extractors import Extractor
from .features import Features

SHUFFLE_SEED = 2020  # torch-fidelity's, so that its splits and subsets are ours.
FEW_IMAGES = 100
MANY_DUPLICATES = 0.05  # As a share of a set.


class Metric:
    """Attributes:
        needs_rows: Whether it reads the real images' features, or only their moments.
        needs_logits: Whether it reads the generated images' logits.
        least_images: The smallest set that it is defined for.
        higher_is_better: Picks the best checkpoint. Until it is set, a run keeps the
            checkpoints at both ends.
    """
    higher_is_better: bool | None = None
    needs_rows = False
    needs_logits = False
    least_images = 2

    def names(self, extractor: Extractor) -> list[str]:
        raise NotImplementedError

    def compute(self, fake: Features, real: Features) -> list[float]:
        raise NotImplementedError

    def caveat(self, fewest: int, fake: Features, real: Features) -> str | None:
        """Why the score may mislead. The smaller set has ``fewest`` images."""
        return f'{fewest:,} images are too few for a steady value' if fewest < FEW_IMAGES else None


@METRICS.register_module()
class FrechetDistance(Metric):
    """The distance between two Gaussians fitted to the features."""
    higher_is_better = False

    def names(self, extractor: Extractor) -> list[str]:
        return ['fid' if extractor.is_fid_network else f'fd_{extractor.name}']

    def compute(self, fake: Features, real: Features) -> list[float]:
        # tr sqrt(S1 S2), through the symmetric matrix that has the same eigenvalues.
        values, vectors = torch.linalg.eigh(real.cov)
        root = vectors * values.clamp(min=0).sqrt()
        cross = torch.linalg.eigvalsh(root.T @ fake.cov @ root).clamp(min=0).sqrt().sum()
        spread = fake.cov.trace() + real.cov.trace() - 2 * cross
        return [max(0.0, float((fake.mean - real.mean).square().sum() + spread))]

    def caveat(self, fewest: int, fake: Features, real: Features) -> str | None:
        if fewest > len(fake.mean):
            return super().caveat(fewest, fake, real)
        return (f'{fewest:,} images are too few for {len(fake.mean):,} features, so it reads much '
                'too high. Compare it only at the same count')


@METRICS.register_module()
class InceptionScore(Metric):
    """exp E[KL(p(y|x) || p(y))]: the mean and spread over ``splits`` parts."""
    higher_is_better = True
    needs_logits = True

    def __init__(self, splits: int = 10) -> None:
        check_count('splits', splits)
        self.splits = self.least_images = splits

    def names(self, extractor: Extractor) -> list[str]:
        name = 'is' if extractor.is_fid_network else f'is_{extractor.name}'
        return [name, f'{name}_std']

    def compute(self, fake: Features, real: Features) -> list[float]:
        count = len(fake.logits)
        # A folder may be in order of class, which would lower each part's score.
        order = np.random.RandomState(SHUFFLE_SEED).permutation(count)
        scores = []
        for i in range(self.splits):
            part = order[i * count // self.splits:(i + 1) * count // self.splits]
            p = fake.logits[part].double().softmax(1)
            scores.append(float((p.xlogy(p) - p.xlogy(p.mean(0))).sum(1).mean().exp()))
        return [float(np.mean(scores)), float(np.std(scores))]


@METRICS.register_module()
class KernelDistance(Metric):
    """The unbiased squared MMD under a cubic kernel: mean and spread over subsets.

    Subsets that hold most of a set are nearly alike. The spread is then that between halves of the
    sets, which is about how far another draw of the images would move the score.
    """
    higher_is_better = False
    needs_rows = True

    def __init__(self, subsets: int = 100, subset_size: int = 1000) -> None:
        check_count('subsets', subsets)
        check_count('subset_size', subset_size, least=2)
        self.subsets, self.subset_size = subsets, subset_size

    def names(self, extractor: Extractor) -> list[str]:
        name = 'kid' if extractor.is_fid_network else f'kd_{extractor.name}'
        return [name, f'{name}_std']

    def compute(self, fake: Features, real: Features) -> list[float]:
        fewest = min(len(fake.rows), len(real.rows))
        scores = apart = self._of_subsets(fake, real, min(self.subset_size, fewest))
        if self.subset_size > fewest // 2:
            apart = self._of_subsets(fake, real, max(2, fewest // 2))
        return [float(np.mean(scores)), float(np.std(apart))]

    def _of_subsets(self, fake: Features, real: Features, m: int) -> list[float]:
        stream, scores = np.random.RandomState(SHUFFLE_SEED), []
        for _ in range(self.subsets):
            x, y = (
                rows[stream.choice(len(rows), m, replace=False)] for rows in (fake.rows, real.rows))
            within = (_kernel(x, x) + _kernel(y, y)).fill_diagonal_(0).sum() / (m * (m - 1))
            scores.append(float(within - 2 * _kernel(x, y).mean()))
        return scores


def _kernel(x: Tensor, y: Tensor) -> Tensor:
    return ((x @ y.T).double() / x.shape[1] + 1)**3


class _NeighbourMetric(Metric):
    """Each image has a ball that reaches to its k-th nearest neighbour in its own set."""
    higher_is_better = True
    needs_rows = True

    def __init__(self, k: int) -> None:
        check_count('k', k)
        self.k, self.least_images = k, k + 1

    def caveat(self, fewest: int, fake: Features, real: Features) -> str | None:
        for name, rows in ('reference', real.rows), ('generated', fake.rows):
            if (share := 1 - len(rows.unique(dim=0)) / len(rows)) >= MANY_DUPLICATES:
                return (f'{share:.0%} of the {name} images are duplicates, which shrink their '
                        'neighbourhoods and lower it')
        return super().caveat(fewest, fake, real)

    def _radii(self, x: Tensor) -> Tensor:
        return torch.cat([
            distances.topk(self.k + 1, largest=False).values[:, -1]
            for _, distances in _distances(x, x)
        ])


@METRICS.register_module()
class PrecisionRecall(_NeighbourMetric):
    """The share of each set that lies within the other's balls (Kynkaanniemi et al., 2019)."""

    def __init__(self, k: int = 3) -> None:
        super().__init__(k)

    def names(self, extractor: Extractor) -> list[str]:
        return [f'precision_{extractor.name}', f'recall_{extractor.name}']

    def compute(self, fake: Features, real: Features) -> list[float]:
        fake_radii, real_radii = self._radii(fake.rows), self._radii(real.rows)
        precise = 0
        recalled = torch.zeros_like(real_radii, dtype=torch.bool)
        for part, distances in _distances(fake.rows, real.rows):
            precise += int((distances <= real_radii).any(1).sum())
            recalled |= (distances <= fake_radii[part, None]).any(0)
        return [precise / len(fake_radii), int(recalled.sum()) / len(recalled)]


@METRICS.register_module()
class DensityCoverage(_NeighbourMetric):
    """The real balls around a sample, over k; and the share that have one (Naeem et al., 2020)."""

    def __init__(self, k: int = 5) -> None:
        super().__init__(k)

    def names(self, extractor: Extractor) -> list[str]:
        return [f'density_{extractor.name}', f'coverage_{extractor.name}']

    def compute(self, fake: Features, real: Features) -> list[float]:
        radii = self._radii(real.rows)
        held = torch.zeros_like(radii, dtype=torch.long)
        for _, distances in _distances(fake.rows, real.rows):
            held += (distances < radii).sum(0)
        return [int(held.sum()) / (self.k * len(fake.rows)), int((held > 0).sum()) / len(held)]


def _distances(x: Tensor, y: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Squared distances, in slabs of about 256 MB."""
    step = max(1, 2**26 // len(y))
    y_norms = y.square().sum(1)
    for start in range(0, len(x), step):
        part = slice(start, start + step)
        slab = torch.addmm(y_norms, x[part], y.T, alpha=-2)
        yield part, slab.add_(x[part].square().sum(1, keepdim=True)).clamp_(min=0)
