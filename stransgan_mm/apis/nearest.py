"""The training images nearest to some samples: a check on memorisation."""
from typing import NamedTuple

import torch
from torch import Tensor

from ..datasets import ImageDataset
from ..errors import check_count
from ..evaluation import Extractor, Pixels
from ..utils.hardware import best_device
from ..utils.images import Images, to_batch, to_rgb
from ..utils.progress import progress
from ..utils.sizes import shape_of


class Neighbours(NamedTuple):
    """For each sample, nearest first: places in the data set, distances, and the images."""
    indices: Tensor
    distances: Tensor
    images: Tensor


@torch.no_grad()
def nearest(samples: Images,
            dataset: ImageDataset,
            k: int = 5,
            extractor: Extractor | None = None,
            device: str | torch.device | None = None) -> Neighbours:
    """By Euclidean distance between features; by default, pixels at 64x64 or less.

    A mirrored copy counts as a copy, since training may have flipped the images.
    """
    check_count('The number of neighbours', k)
    samples, device = to_batch(samples), device or best_device()
    network = (extractor or Pixels(min(*shape_of(dataset.size), 64))).to(device).eval()

    def features(images: Tensor) -> Tensor:
        return torch.cat([network(to_rgb(part.to(device)))[0]
                          for part in images.split(64)]).double()

    queries = features(torch.cat([samples, samples.flip(3)]))
    best = queries.new_empty(len(samples), 0)
    indices = best.long()
    for part in progress(torch.arange(len(dataset)).split(256), 'Searching'):
        found = torch.cdist(queries,
                            features(dataset.read(part.numpy()))).unflatten(0, (2, -1)).amin(0)
        best, indices = torch.cat([best, found],
                                  1), torch.cat([indices, part.to(device).expand_as(found)], 1)
        best, kept = best.topk(min(k, best.shape[1]), largest=False)
        indices = indices.gather(1, kept)
    indices = indices.cpu()
    return Neighbours(indices, best.cpu(),
                      dataset.read(indices.flatten().numpy()).unflatten(0, indices.shape))
