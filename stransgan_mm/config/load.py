"""A config file, with the command line's changes."""
import ast
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction
from mmengine.utils import import_modules_from_strings

from ..errors import UserError, suggest
from ..utils.mmagic import is_mmagic
from .check import TOP_LEVEL

# A wheel carries the configs inside the package, and a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / '.mim/configs' if (_PACKAGE / '.mim').is_dir() else _PACKAGE.parent / 'configs'


def find_config(name: str | Path) -> Path:
    """A file, or else the shipped config of that name, such as 'ffhq256'."""
    if Path(name).is_file():
        return Path(name)
    shipped = {path.stem: path for path in SHIPPED.glob('[!_]*/*.py')}
    if str(name) not in shipped:
        hint = '' if Path(name).suffix else f' {suggest(str(name), shipped)}'
        raise UserError(f'The config {name} does not exist.{hint}')
    return shipped[str(name)]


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
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        if '/' in text and not text.startswith(('[', '(')):
            return text
    try:
        value = DictAction._parse_iterable(text)
    except AssertionError as error:
        raise UserError(f'The brackets in {text!r} do not match.') from error
    return text if isinstance(value, str) else value


def set_option(cfg: Config, key: str, value: Any) -> None:
    """Set a dotted key. A number picks an item of a list."""

    def updated(node: Any, parts: list[str]) -> Any:
        if not parts:
            return value
        if isinstance(node, list | tuple):
            if not parts[0].isdecimal() or int(parts[0]) >= len(node):
                raise UserError(f'{key}: {parts[0]!r} is not an index into {list(node)}.')
            items = list(node)
            items[int(parts[0])] = updated(items[int(parts[0])], parts[1:])
            return items
        if node is not None and not isinstance(node, dict):
            raise UserError(f'{key}: {node!r} has no setting {parts[0]!r}.')
        node = node or {}
        return {**node, parts[0]: updated(node.get(parts[0]), parts[1:])}

    top, *rest = key.split('.')
    if top not in TOP_LEVEL:
        raise UserError(f'Unknown setting {top!r}. {suggest(top, TOP_LEVEL)}')
    cfg[top] = updated(cfg.get(top), rest)


def load_config(path: str | Path,
                data: str | Path | None = None,
                size: int | None = None,
                options: dict[str, Any] | None = None) -> Config:
    """Read a config, then apply ``--data``, ``--size`` and ``--cfg-options``."""
    path = find_config(path)
    # For `_base_`. MMEngine's own `package::config` needs pkg_resources, which is gone.
    os.environ['STRANSGAN_CONFIGS'] = str(SHIPPED)
    _look_for_modules_in(path.resolve().parent, Path.cwd())
    try:
        cfg = Config.fromfile(path, format_python_code=False)
    except (SyntaxError, ImportError, OSError, NameError, KeyError, TypeError) as error:
        raise UserError(f'The config {path} cannot be read: {error.__cause__ or error}') from error

    networks = [cfg.get('model', {}).get(name) or {} for name in ('generator', 'discriminator')]
    if data is not None:
        # What the config said of its own data is left to follow from the new data.
        for network in networks:
            for key in 'in_channels', 'out_channels', 'num_classes':
                if network.get(key):
                    del network[key]
        place = 'data_root' if is_mmagic(cfg.train_dataloader.dataset) else 'path'
        set_option(cfg, f'train_dataloader.dataset.{place}', str(data))
    if size is not None:
        for network in networks:
            if 'size' in network:
                network['size'] = size
        set_option(cfg, 'train_dataloader.dataset.size', size)
    for key, value in (options or {}).items():
        set_option(cfg, key, value)
    if cfg.get('custom_imports'):
        import_modules(
            cfg.custom_imports.get('imports'), cfg.custom_imports.get('allow_failed_imports',
                                                                      False))
    return cfg


def _look_for_modules_in(*folders: Path) -> None:
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]


def import_modules(names: str | Iterable[str] | None, allow_failure: bool = False) -> None:
    """Import a user's modules, which register their components."""
    _look_for_modules_in(Path.cwd())
    try:
        import_modules_from_strings([names] if isinstance(names, str) else list(names or ()),
                                    allow_failure)
    except ImportError as error:
        raise UserError(f'{error}: {error.__context__}.') from error
