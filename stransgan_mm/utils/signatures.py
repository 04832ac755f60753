"""The settings that a component takes, read from its constructor."""
import inspect
from typing import Any


def parameters(component: Any) -> dict[str, inspect.Parameter] | None:
    """A constructor's arguments, with those that it passes up; None if they are open."""
    found: dict[str, inspect.Parameter] = {}
    for base in getattr(component, '__mro__', ()):
        if '__init__' not in vars(base) or base.__name__ in ('object', 'Module'):
            continue
        own = list(inspect.signature(base.__init__).parameters.values())[1:]
        found = {p.name: p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)} | found
        if all(p.kind != p.VAR_KEYWORD for p in own):
            return found
    return None if found or not inspect.isclass(component) else {}


def defaults(component: Any) -> dict[str, Any]:
    """The constructor's defaults that a file can hold: numbers, text, None and lists of them."""
    given = {name: each.default for name, each in (parameters(component) or {}).items()}
    return {name: value for name, value in given.items() if _is_literal(value)}


def _is_literal(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, str | int | float)
