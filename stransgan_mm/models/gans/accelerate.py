"""Optional fast paths. They apply to the generator, which R1 never differentiates twice."""
import shutil
import warnings
from importlib.util import find_spec

import torch
from torch import nn

from ...errors import UserError
from ..layers import GroupedAttention, TransformerBlock


def use_triton(generator: nn.Module) -> None:
    if not find_spec('triton'):
        raise UserError(
            'model.triton=True needs Triton, which comes with the CUDA builds of torch.')
    for layer in generator.modules():
        if isinstance(layer, GroupedAttention):
            layer.triton = True


def compile_blocks(generator: nn.Module) -> None:
    """Block by block, so that the wait is short and a checkpoint's keys do not change."""
    if not any(map(shutil.which, ('g++', 'clang++'))) or not hasattr(nn.Module, 'compile'):
        warnings.warn(
            'model.compile needs a C++ compiler and torch 2.2 or later. Training '
            'goes on without it, more slowly.',
            stacklevel=2)
        return
    blocks = [module for module in generator.modules() if isinstance(module, TransformerBlock)]
    # They all share one function, which is compiled for each, with and without gradients.
    settings = torch._dynamo.config
    settings.cache_size_limit = max(settings.cache_size_limit, 4 * len(blocks))
    settings.suppress_errors = True  # A block that fails to compile is logged, and runs eagerly.
    for block in blocks:
        block.compile(dynamic=False)
