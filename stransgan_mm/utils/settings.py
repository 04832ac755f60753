"""Nested settings as plain data: reading, changing and comparing them by key."""
import json
from collections.abc import Iterator
from typing import Any

Key = tuple  # Names and list indices, from the top of a config down.
Changes = dict[Key, tuple[Any, Any]]  # The old and the new value under each key.


class _Absent:

    def __repr__(self) -> str:
        return 'not set'


ABSENT: Any = _Absent()


def dotted(key: Key) -> str:
    return '.'.join(map(str, key))


def to_plain(value: Any) -> Any:
    """A copy made of containers, text and numbers only, which any safe loader can read."""
    if isinstance(value, dict):
        return {str(name): to_plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(to_plain, value))
    return json.loads(json.dumps(value, default=lambda x: getattr(x, '__name__', str(x))))


def same(first: Any, second: Any) -> bool:
    """Whether the two are equal once stored, where a tuple is a list and a class is its name."""
    stored = [json.loads(json.dumps(to_plain(value))) for value in (first, second)]
    return stored[0] == stored[1]


def leaves(node: Any, into_lists: bool = False, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each value that has no settings below it, with its key."""
    if isinstance(node, dict) and (node or not key):
        children: Any = node.items()
    elif into_lists and isinstance(node, list | tuple) and node:
        children = enumerate(node)
    else:
        yield key, node
        return
    for name, child in children:
        yield from leaves(child, into_lists, (*key, name))


def get_at(node: Any, key: Key) -> Any:
    for name in key:
        if isinstance(node, dict):
            node = node.get(name, ABSENT)
        elif isinstance(node, list | tuple) and isinstance(name, int) and name < len(node):
            node = node[name]
        else:
            return ABSENT
    return node


def replaced(node: Any, key: Key, value: Any) -> Any:
    """``node`` with ``value`` at ``key``, or without the key if the value is ABSENT."""
    if not key:
        return value
    name, rest = key[0], key[1:]
    if isinstance(node, list | tuple) and isinstance(name, int):
        return type(node)([*node[:name], replaced(node[name], rest, value), *node[name + 1:]])
    if value is ABSENT and get_at(node, key) is ABSENT:
        return node
    node = dict(node) if isinstance(node, dict) else {}
    node[name] = replaced(node.get(name), rest, value)
    return {name: item for name, item in node.items() if item is not ABSENT}


def differences(old: Any, new: Any, key: Key = ()) -> Changes:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if same(old, new) else {key: (old, new)}
    changes: Changes = {}
    for name in old | new:
        changes |= differences(old.get(name, ABSENT), new.get(name, ABSENT), (*key, name))
    return changes


def describe_change(key: Key, old: Any, new: Any) -> str:
    return f'{dotted(key)} was {old!r} and is now {new!r}'


def is_under(key: Key, *sections: str) -> bool:
    """Whether ``key`` is one of the dotted ``sections``, or lies below one."""
    return any(f'{dotted(key)}.'.startswith(f'{section}.') for section in sections)
