"""Stored weights, and the networks that they belong to."""
from collections.abc import Callable

from torch import Tensor, nn

from ..errors import UserError, abridge
from ..models.networks import build_generator
from .trust import trusted

State = dict[str, Tensor]


def part_of(state: State, name: str) -> State:
    """The state of one child of the model."""
    prefix = f'{name}.'
    return {key[len(prefix):]: value for key, value in state.items() if key.startswith(prefix)}


def build_stored(description: dict, state: State, build: Callable = build_generator) -> nn.Module:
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
