"""A config file, with the command line's changes."""
import os
import sys
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from ..errors import UserError
from ..utils.sizes import Size, parse_size
from .options import set_option
from .origin import Origin, files_of, origin_of, settings_of
from .shipped import SHIPPED, find_config


def load_config(path: str | Path,
                data: str | Path | None = None,
                size: Size | None = None,
                options: dict[str, Any] | None = None) -> Config:
    """Read a config, then apply ``--data``, ``--size`` and ``--cfg-options``.

    A work directory stands for the settings of its run, which are read when it is resumed.
    """
    path = find_config(path)
    origin = Origin(
        path,
        data=None if data is None else str(data),
        size=None if size is None else parse_size(size),
        options=dict(options or {}))
    if path.suffix in ('.pth', '.safetensors'):
        raise UserError(f'{path} is not a config. Name its work directory or a config here, and '
                        'the file after --resume.')
    text = None
    if path.is_file():
        cfg = _read(path)
        origin.files, origin.from_files, text = files_of(cfg), settings_of(cfg), cfg.text
    cfg = _config(origin.apply_flags(origin.from_files)[0], origin, text)
    if imports := cfg.get('custom_imports'):
        import_modules(imports.get('imports'), imports.get('allow_failed_imports', False))
    return cfg


def with_options(cfg: Config, options: dict[str, Any]) -> Config:
    """A copy of ``cfg``, as if it had been loaded with these options too."""
    settings, origin = settings_of(cfg), origin_of(cfg)
    for option, value in options.items():
        settings = set_option(settings, option, value)
    return _config(settings, replace(origin, options=origin.options | options), cfg.text)


def _config(settings: dict, origin: Origin, text: str | None) -> Config:
    filename = None if origin.is_work_dir else origin.path
    cfg = Config(deepcopy(settings), text, filename, format_python_code=False)
    vars(cfg)['origin'] = origin  # Beside the settings, not among them.
    return cfg


def _read(path: Path) -> Config:
    # For `_base_`. MMEngine's own `package::config` needs pkg_resources, which is gone.
    os.environ['STRANSGAN_CONFIGS'] = str(SHIPPED)
    _look_for_modules_in(path.resolve().parent, Path.cwd())
    try:
        return Config.fromfile(path, format_python_code=False)
    except (SyntaxError, ImportError, OSError, NameError, KeyError, TypeError) as error:
        raise UserError(f'The config {path} cannot be read: {error.__cause__ or error}') from error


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
