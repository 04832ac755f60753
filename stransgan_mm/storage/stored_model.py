"""Builds networks from a config that came out of a file, and is not to be trusted."""
from collections.abc import Callable
from typing import Any

from mmcv.cnn import bricks
from torch import Tensor, nn

from ..errors import UserError, abridge
from ..models.networks import MMAGIC_GENERATORS, build_generator
from ..registry import MODELS


def trusted(cfg: dict) -> dict:
    """A network's config, once it is known to name only registered components.

    MMEngine imports and calls whatever a ``type`` or a ``_scope_`` names.
    """
    if cfg.get('type') in MMAGIC_GENERATORS:
        cfg = {
            key: value
            for key, value in cfg.items()
            if key != 'pretrained'
        }  # It would unpickle a file.
        _check({key: value for key, value in cfg.items() if key != 'type'})
    else:
        _check(cfg)
    return cfg


def _check(node: Any, key: str = '') -> None:
    if isinstance(node, list | tuple):
        for item in node:
            _check(item, key)
    elif isinstance(node, dict):
        if '_scope_' in node or ('type' in node and not _is_registered(node['type'], key)):
            raise UserError(f'The checkpoint uses the component {node.get("type")!r}, which is '
                            'not registered. A checkpoint cannot import code: if the component '
                            'is yours, pass --import MODULE, or import it before loading.')
        for name, value in node.items():
            _check(value, name)


def _is_registered(name: Any, key: str) -> bool:
    MODELS.import_from_location()
    if not isinstance(name, str):
        return False
    if key == 'act_cfg' and name in bricks.activation.MODELS.module_dict:
        return True
    return name in MODELS.module_dict


def build_stored(cfg: dict,
                 state: dict[str, Tensor],
                 build: Callable = build_generator) -> nn.Module:
    network = build(trusted(cfg))
    load_exactly(network, state)
    return network.eval().requires_grad_(False)


def load_exactly(module: nn.Module, state: dict[str, Tensor]) -> None:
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
