"""A network's description: its config with every default written out.

Files store descriptions, so a default that changes later cannot reinterpret them. Two networks
are the same if their descriptions are; equal tensor shapes do not make them so.
"""
from typing import Any

from ..registry import MODELS
from ..utils.settings import Changes, Key, differences, get_at
from ..utils.signatures import defaults

NETWORKS = ('generator', 'discriminator')  # The players that every GAN has.


def network_key(player: str) -> Key:
    """Where a config has a player's network."""
    if player in NETWORKS:
        return 'model', player
    return 'model', 'extra_discriminators', player, 'discriminator'


def players(model: dict) -> list[str]:
    extras = model.get('extra_discriminators') or {}
    return [*NETWORKS, *(name for name, cfg in extras.items() if cfg)]


def networks_of(model: dict) -> dict[str, dict]:
    """Each player's config: the very dictionaries, not copies."""
    return {name: get_at(dict(model=model), network_key(name)) for name in players(model)}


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
    changes = differences(describe(old), describe(new), network_key(name))
    return {
        key: values
        for key, values in changes.items()
        if key[-1] not in ('recompute_from', 'bf16_from', 'pretrained', 'weights')
    }
