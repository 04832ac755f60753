"""Stored weights, and the networks that they belong to."""
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..errors import UserError, abridge
from ..models.networks import build_generator
from .trust import trusted

State = dict[str, Tensor]
SPARE_VALUES, SPARE_TENSORS = 2**26, 2000  # For what is not stored, such as a frozen backbone.


def part_of(state: State, name: str) -> State:
    """The state of one child of the model."""
    prefix = f'{name}.'
    return {key[len(prefix):]: value for key, value in state.items() if key.startswith(prefix)}


class _Allowance(TorchFunctionMode):
    """Stops a description from making far more weights than its file holds."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.values = 2 * sum(tensor.numel() for tensor in state.values()) + SPARE_VALUES
        self.tensors = 4 * len(state) + SPARE_TENSORS

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in (torch.empty, torch.zeros, torch.ones, torch.randn):
            self.values -= func(*args, **kwargs | dict(device='meta')).numel()
            self.tensors -= 1
            if min(self.values, self.tensors) < 0:
                raise UserError('The file is damaged: it describes a much larger network than its '
                                'weights could fill.')
        return func(*args, **kwargs)


def build_stored(description: dict, state: State, build: Callable = build_generator) -> nn.Module:
    with _Allowance(state):
        network = build(trusted(description))
    load_exactly(network, state)
    return network.eval().requires_grad_(False)


def load_exactly(module: nn.Module, state: State) -> None:
    """``load_state_dict``, with a short message when the two do not match."""
    own = module.state_dict()
    problems = {
        'missing': [key for key in own if key not in state],
        'not in the model': [key for key in state if key not in own],
        'of another shape':
        [key for key in own if key in state and own[key].shape != state[key].shape],
    }
    if found := [f'{kind}: {abridge(keys, 3)}' for kind, keys in problems.items() if keys]:
        raise UserError(f'The checkpoint does not fit the model. Tensors {"; ".join(found)}.')
    module.load_state_dict(state)
