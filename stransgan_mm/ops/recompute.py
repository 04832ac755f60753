"""Two ways to call a function: keeping its activations, or computing them again."""
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint


def direct(function: Callable[..., Tensor], *inputs: Any) -> Tensor:
    return function(*inputs)


def recomputed(function: Callable[..., Tensor], *inputs: Any) -> Tensor:
    """Only the inputs are kept. The second run stops before the function's last product."""
    if not torch.is_grad_enabled():
        return function(*inputs)
    return checkpoint(function, *inputs, use_reentrant=False)
