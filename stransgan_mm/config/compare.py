"""What differs between two configs."""
import json
from typing import Any

from ..registry import MODELS
from .check import parameters


def to_plain(value: Any) -> Any:
    """Dictionaries, lists, text and numbers only, which any safe loader can read."""
    return json.loads(json.dumps(value, default=lambda x: getattr(x, '__name__', str(x))))


def differences(old: Any, new: Any, path: str = '') -> dict[str, tuple[Any, Any]]:
    """The old and new value under each dotted key that has changed."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if to_plain(old) == to_plain(new) else {path: (old, new)}
    defaults = {}
    if (component := MODELS.module_dict.get(old.get('type'))) is not None:
        defaults = {
            name: p.default
            for name, p in (parameters(component) or {}).items()
            if p.default is not p.empty
        }
    changed = {}
    for key in old | new:
        before, after = (side.get(key, defaults.get(key)) for side in (old, new))
        changed.update(differences(before, after, f'{path}.{key}' if path else key))
    return changed
