"""``--cfg-options``: reading KEY=VALUE pairs, and applying them."""
import ast
from collections.abc import Iterable
from typing import Any

from mmengine.config import DictAction

from ..errors import UserError, suggest
from ..utils.settings import ABSENT, Key, get_at, replaced
from .check import TOP_LEVEL
from .habits import refuse_setting


def parse_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Read ``key=value`` pairs as OpenMMLab does, but leave the spaces in text."""
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition('=')
        if not equals:
            raise UserError(f'--cfg-options takes KEY=VALUE, not {pair!r}.')
        options[key] = _parse_value(text)
    return options


def _parse_value(text: str) -> Any:
    try:
        if 'dict(' in text or text.startswith('{'):
            return _from_syntax(ast.parse(text, mode='eval').body, text)
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError) as error:
        if text.lstrip('[(').startswith(('dict(', '{')):
            raise UserError(f'{text!r} cannot be read. Put the whole option in double quotes, and '
                            "text inside it in single ones.") from error
        if '/' in text and not text.startswith(('[', '(')):
            return text
    try:
        value = DictAction._parse_iterable(text)
    except AssertionError as error:
        raise UserError(f'The brackets in {text!r} do not match.') from error
    return text if isinstance(value, str) else value


def _from_syntax(node: Any, text: str) -> Any:
    """Literals and ``dict(...)``, with nothing run. A shell may have taken the quotes off text."""
    if isinstance(node, ast.Call):
        names = [each.arg for each in node.keywords]
        if getattr(node.func, 'id', None) != 'dict' or node.args or None in names:
            raise ValueError('Only dict(NAME=VALUE) may be called.')
        return {each.arg: _from_syntax(each.value, text) for each in node.keywords}
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {_from_syntax(key, text): _from_syntax(value, text) for key, value in pairs}
    if isinstance(node, ast.List | ast.Tuple):
        items = [_from_syntax(each, text) for each in node.elts]
        return items if isinstance(node, ast.List) else tuple(items)
    try:
        return ast.literal_eval(node)
    except ValueError:
        return DictAction._parse_int_float_bool(ast.get_source_segment(text, node) or '')


def key_of(settings: dict, option: str) -> Key:
    """The key that a dotted option stands for. A number picks an item of a list."""
    key: Key = ()
    for part in option.split('.'):
        node = get_at(settings, key)
        if isinstance(node, list | tuple):
            if not part.isdecimal() or int(part) >= len(node):
                raise UserError(f'{option}: {part!r} is not an index into {list(node)}.')
        elif not (node is None or node is ABSENT or isinstance(node, dict)):
            raise UserError(f'{option}: {node!r} has no setting {part!r}.')
        key += (int(part) if isinstance(node, list | tuple) else part, )
    return key


def set_option(settings: dict, option: str, value: Any) -> dict:
    """A dictionary merges with the one in place, unless it has a ``type`` or ``_delete_=True``."""
    top = option.partition('.')[0]
    if top not in TOP_LEVEL:
        refuse_setting(top)
        raise UserError(f'Unknown setting {top!r}. {suggest(top, TOP_LEVEL)}')
    key = key_of(settings, option)
    return replaced(settings, key, _merged(get_at(settings, key), value))


def _merged(old: Any, new: Any) -> Any:
    if not isinstance(new, dict):
        return new
    merges = isinstance(old, dict) and new and 'type' not in new and not new.get('_delete_')
    kept = old if merges else {}
    return kept | {name: _merged(kept.get(name), new[name]) for name in new if name != '_delete_'}
