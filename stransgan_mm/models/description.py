"""A network's description: its config with every default written out.

Files store descriptions, so a default that changes later cannot reinterpret them. Two networks
are the same if their descriptions are; equal tensor shapes do not make them so.
"""
from typing import Any

from ..registry import MODELS
from ..utils.settings import Changes, differences
from ..utils.signatures import defaults


def describe(cfg: dict) -> dict:
    """Components of other projects, such as mmagic's, are left as they are.

    A component whose signature does not tell all has a class method ``complete_settings``.
    """
    MODELS.import_from_location()
    kind = cfg.get('type')
    component: Any = kind if isinstance(kind, type) else MODELS.module_dict.get(kind)
    if component is None:
        return dict(cfg)
    settings = {'type': kind, **defaults(component), **cfg}
    if hasattr(component, 'complete_settings'):
        completed = component.complete_settings(settings, given=cfg)
        # A subclass may take fewer arguments than the class that completes its settings.
        settings = {name: value for name, value in completed.items() if name in settings}
    return {
        name: describe(value) if isinstance(value, dict) else value
        for name, value in settings.items()
    }


def network_changes(old: dict, new: dict, name: str) -> Changes:
    """The settings that make ``new`` another function of its weights than ``old``."""
    changes = differences(describe(old), describe(new), ('model', name))
    return {
        key: values
        for key, values in changes.items()
        if key[-1] not in ('recompute_from', 'pretrained')
    }
