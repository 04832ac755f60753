"""Work on a large token map in pieces that stay in a CPU's cache."""
import math

from torch import Tensor, nn

from ..utils.hardware import is_eager_cpu

TILE_VALUES, TILE_TOKENS = 2**20, 4096  # Fewer tokens would slow the products of wide layers.


def tile_count(layer: nn.Module, x: Tensor) -> int:
    """Into how many tiles ``layer`` should cut ``x``, whose last axis is the channels."""
    if not is_eager_cpu(x):
        return 1
    count = math.ceil(x.numel() / max(TILE_VALUES, TILE_TOKENS * x.shape[-1]))
    # A hook expects the whole map.
    whole = count < 2 or any(m._forward_hooks or m._forward_pre_hooks for m in layer.modules())
    return 1 if whole else count
