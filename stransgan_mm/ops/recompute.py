"""Calling a function so that the backward pass computes its activations again."""
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint


def call(function: Callable[..., Tensor], *inputs: Any, recompute: bool) -> Tensor:
    """With ``recompute``, only the inputs are kept."""
    if recompute and torch.is_grad_enabled():
        return checkpoint(function, *inputs, use_reentrant=False)
    return function(*inputs)
