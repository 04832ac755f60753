"""Finds out at once whether the pretrained weights that a launch needs can be had."""
from ..errors import UserError
from ..models.description import describe, network_key, networks_of
from ..registry import EXTRACTORS
from ..utils.settings import dotted, get_at
from ..utils.signatures import defaults
from ..utils.timm_hub import UnreachableError, find_weights

EXTRACTOR = ('val_evaluator', 'extractor')
NO_DOWNLOAD = 'or train the config custom_offline, which needs no pretrained weights'


def check_downloads(settings: dict) -> None:
    for name, network in networks_of(settings['model']).items():
        if network.get('type') == 'FeatureDiscriminator':
            full = describe(network)
            _check(full['backbone'], full['weights'], network_key(name), NO_DOWNLOAD)
    kind = get_at(settings, (*EXTRACTOR, 'type'))
    if settings.get('val_cfg') and kind in ('Timm', 'DINOv2', 'SmallDINOv2'):
        full = defaults(EXTRACTORS.get(kind)) | get_at(settings, EXTRACTOR)
        _check(full.get('model', ''), full['weights'], EXTRACTOR, 'or add --no-validate')


def _check(model: str, weights: str | None, key: tuple, other_choice: str) -> None:
    try:
        find_weights(model, weights, setting=f'{dotted(key)}.weights')
    except UnreachableError as error:
        raise UserError(
            f'{error} You can also try again with a network, {other_choice}.') from error
