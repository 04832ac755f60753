"""Paths and addresses stay out of checkpoints, which get shared, and in the work directory."""
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..utils.settings import Key, leaves, replaced

HIDDEN = '<location>'
# These settings are paths even when they are relative. Others show it by how they start.
PATH_SETTINGS = ('path', 'data_root', 'cache', 'weights', 'pretrained', 'load_from', 'save_dir',
                 'out_dir', 'statistics', 'save_statistics')

Locations = dict[Key, list[str]]  # For each setting, the places to look, in order.


def _locations_in(settings: Any) -> Iterator[tuple[Key, str]]:
    for key, value in list(leaves(settings, into_lists=True)):
        if not isinstance(value, str | os.PathLike) or 'classes' in key:
            continue
        text = os.fspath(value)
        is_relative_path = key[-1] in PATH_SETTINGS and ('/' in text or os.path.exists(text))
        if is_relative_path or text.startswith(('/', '~', '../')) or '://' in text:
            yield key, text


def with_absolute_paths(settings: dict) -> dict:
    """So that the settings mean the same from any directory."""
    for key, text in _locations_in(settings):
        path = os.path.expanduser(text)
        if key[-1] in PATH_SETTINGS and os.path.exists(path):
            settings = replaced(settings, key, os.path.abspath(path))
    return settings


def without_locations(settings: Any) -> Any:
    for key, _ in _locations_in(settings):
        settings = replaced(settings, key, HIDDEN)
    return settings


def locations_of(settings: dict, work_dir: Path) -> Locations:
    """A path is also noted relative to the work directory and to the current one, so that it is
    found after a project has moved."""
    found: Locations = {}
    for key, text in _locations_in(settings):
        found[key] = [text]
        if os.path.isabs(text):
            from_run = f'{{work_dir}}/{os.path.relpath(text, work_dir)}'
            is_inside = Path(text).is_relative_to(os.path.abspath(work_dir))
            found[key] = [from_run] if is_inside else [text, from_run, os.path.relpath(text)]
    return found


def with_locations(settings: Any, locations: Locations, work_dir: Path) -> Any:
    """Put back those that are known: the first place that exists, or else the first."""
    for key in hidden_keys(settings):
        if places := [_place(text, work_dir) for text in locations.get(key, ())]:
            settings = replaced(settings, key, next(filter(os.path.exists, places), places[0]))
    return settings


def _place(text: str, work_dir: Path) -> str:
    below = text.removeprefix('{work_dir}/')
    return text if below == text else os.path.abspath(work_dir / below)


def hidden_keys(settings: Any) -> list[Key]:
    return [
        key for key, value in leaves(settings, into_lists=True)
        if isinstance(value, str) and value == HIDDEN
    ]
