"""Settings that came out of a file may name only components that are already registered.

MMEngine imports and calls whatever a ``type`` or a scope names, so an unchecked setting is code.
"""
import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mmengine.registry import Registry

from ..errors import UserError
from ..evaluation.mmagic import NAMES as MMAGIC_METRICS
from ..models.networks import MMAGIC_DISCRIMINATORS, MMAGIC_GENERATORS
from ..registry import BY_KEY, SCOPE, registered, registry_at
from ..utils.mmagic import is_mmagic
from ..utils.settings import ABSENT, Key, get_at, same

MMAGIC_PARTS = (*MMAGIC_GENERATORS, *MMAGIC_DISCRIMINATORS, 'mmagic.BasicImageDataset',
                'mmagic.BasicConditionalDataset', *MMAGIC_METRICS)
NAMES_A_COMPONENT = ('type', 'constructor', 'runner_type')
NAMES_A_SCOPE = ('_scope_', 'default_scope')


def trusted(stored: Any, given: Any = ABSENT, key: Key = (), in_mmagic: bool = False) -> Any:
    """``stored``, once it is known to be safe to build.

    Args:
        given: The user's own config at the same ``key``. What it says too needs no check.
    """
    if given is not ABSENT and same(stored, given):
        return given
    if isinstance(stored, list | tuple):
        # JSON has no tuples, and transforms insist on them for their sizes.
        is_size = 'pipeline' in key and stored and all(isinstance(x, int | float) for x in stored)
        return (tuple if is_size else type(stored))(
            trusted(item, get_at(given, (i, )), (*key, i), in_mmagic)
            for i, item in enumerate(stored))
    if not isinstance(stored, dict):
        _check_name(stored, key, in_mmagic)
        return stored
    in_mmagic = in_mmagic or is_mmagic(stored)
    found = {}
    for name, value in stored.items():
        own = get_at(given, (name, ))
        if own is ABSENT and re.search(r"['\\\r\n]", str(name)):  # It is written into a .py file.
            raise UserError(f'The checkpoint has a setting named {name!r}, which could run code.')
        if not (in_mmagic and name == 'pretrained' and own != value):  # It unpickles a file.
            found[name] = trusted(value, own, (*key, name), in_mmagic)
    return found


def _check_name(value: Any, key: Key, in_mmagic: bool) -> None:
    names = [name for name in key if isinstance(name, str)]
    if value is None or not names or 'clip_grad' in names:
        return
    if names[-1] in NAMES_A_SCOPE:
        is_safe = value == SCOPE
    elif names[-1] in NAMES_A_COMPONENT or (names[-1] == 'metrics' and len(names) == 2):
        is_safe = value in MMAGIC_PARTS or _is_registered(value, registry_at(names), in_mmagic)
    else:
        return
    if not is_safe:
        raise UserError(f'The checkpoint uses the component {value!r}, which is not registered. A '
                        'checkpoint cannot import code: if the component is yours, pass '
                        '--import MODULE, or import it before loading.')


def _is_registered(name: Any, registry: Registry, in_mmagic: bool) -> bool:
    if in_mmagic and registry is BY_KEY['pipeline'] and find_spec('mmagic'):
        registry = import_module('mmagic.registry').TRANSFORMS
    return isinstance(name, str) and name.removeprefix(f'{SCOPE}.') in registered(registry)
