"""Filling in what a config leaves open: from a lower layer of settings, or from the data."""
from copy import deepcopy
from typing import Any

from ..config.check import find_component
from ..datasets import DataDescription, ImageDataset
from ..errors import UserError, abridge, check_count
from ..models.description import network_key, networks_of
from ..models.layers.grids import resolutions
from ..registry import registry_at
from ..utils.settings import Key, dotted
from ..utils.signatures import parameters
from ..utils.sizes import Size, area
from .presets import channel_base, generator_shape

Chosen = dict[Key, Any]
GENERATOR, DISCRIMINATOR = ('model', 'generator'), ('model', 'discriminator')
# The settings that say what shape a network's images have, with mmagic's names for them.
FROM_THE_DATA = dict(
    size=('size', 'out_size', 'in_size', 'input_scale'),
    channels=('out_channels', 'in_channels', 'img_channels'),
    num_classes=('num_classes', 'cond_size'))
# Images on one device at a time, by resolution.
BATCH_SIZES = {32: 64, 64: 32, 128: 16, 256: 8, 512: 4, 1024: 2}


def fill(node: dict, lower: dict, key: Key) -> Chosen:
    """Set what ``node`` leaves out, in place, and return it.

    Settings of one type of component never pass to another type, nor to a component that does
    not take them.
    """
    if 'type' in node and _type_name(lower.get('type', node['type'])) != _type_name(node['type']):
        return {}
    chosen: Chosen = {}
    for name, value in lower.items():
        if name not in node:
            if name == 'type' or 'type' in lower or _takes(node, name, key):
                node[name] = chosen[(*key, name)] = deepcopy(value)
        elif isinstance(node[name], dict) and isinstance(value, dict):
            chosen |= fill(node[name], value, (*key, name))
    return chosen


def _type_name(kind: Any) -> str:
    return getattr(kind, '__name__', kind)


def _takes(node: dict, name: str, key: Key) -> bool:
    if 'type' not in node:
        return True
    return name in (parameters(find_component(node['type'], registry_at(key), dotted(key))) or {})


def _require(node: dict, key: Key, fact: str, value: Size, source: str) -> Chosen:
    """Give a network a fact of the data, and refuse a config that says otherwise."""
    name = next((name for name in FROM_THE_DATA[fact] if _takes(node, name, key)), None)
    if name is None:
        return {}
    if node.get(name, value) != value:
        raise UserError(f'{dotted((*key, name))} is {node[name]}, but {source} {value}.')
    return fill(node, {name: value}, key)


def fit_networks(model: dict, data: DataDescription, may_add_norm: bool) -> Chosen:
    """Complete the networks, in place, for images of this shape."""
    generator, discriminator = model['generator'], model['discriminator']
    size, channels, classes = data.size, data.channels, len(data.classes)
    resolution = resolutions(size)[-1]
    chosen = fill(generator, dict(num_classes=classes), GENERATOR)
    for name, node in networks_of(model).items():
        key = network_key(name)
        chosen |= _require(node, key, 'size', size, 'the data (see --size) has the size')
        chosen |= _require(node, key, 'channels', channels, "the data's channel count is")
        if name != 'generator' and (classes or 'num_classes' in node):
            chosen |= _require(node, key, 'num_classes', classes, "the generator's is")
    if classes and may_add_norm and not generator.get('norm'):
        generator.pop('norm', None)  # An unconditional generator that is fine-tuned on classes.
        chosen |= fill(generator, dict(norm=dict(type='AdaIN')), GENERATOR)
    if 'widths' not in generator:
        chosen |= fill(generator, generator_shape(resolution), GENERATOR)
    return chosen | fill(discriminator, dict(channel_base=channel_base(resolution)), DISCRIMINATOR)


def fill_regularizers(model: dict, gamma: float) -> Chosen:
    chosen: Chosen = {}
    for name, regularizer in (model.get('regularizers') or {}).items():
        if regularizer:
            chosen |= fill(regularizer, dict(gamma=gamma), ('model', 'regularizers', name))
    return chosen


def batch_size_at(size: Size) -> int:
    return BATCH_SIZES.get(max(resolutions(size)[-1], 32), 1)


def fit_training(settings: dict, size: Size, fine_tuning: bool) -> Chosen:
    """StyleGAN2-ADA's 'auto' rules, in place."""
    model, total_batch = settings['model'], settings['train_cfg'].setdefault('total_batch', 64)
    check_count('train_cfg.total_batch', total_batch)
    chosen = fill_regularizers(model, gamma=round(0.0002 * area(size) / total_batch, 8))
    if fine_tuning and isinstance(model.get('augment'), dict):
        chosen |= fill(model['augment'], dict(speed_kimg=100), ('model', 'augment'))
    model['ema'] = model.get('ema') or {}
    chosen |= fill(model['ema'], dict(half_life_kimg=total_batch * 10 / 32), ('model', 'ema'))
    batch = dict(batch_size=batch_size_at(size))
    return chosen | fill(settings['train_dataloader'], batch, ('train_dataloader', ))


def uses_classes(dataset: ImageDataset, generator: dict) -> bool:
    """Unless the config says, a generator that can take classes does, if there are two or more."""
    wanted = generator.get('num_classes')
    if wanted == 0 or not (wanted or _takes(generator, 'num_classes', GENERATOR)):
        return False
    way_out = 'To train without classes, set model.generator.num_classes=0.'
    if dataset.store.label_error:
        raise UserError(f'{dataset.store.label_error} {way_out}')
    found = len(dataset.classes)
    if wanted not in (None, found):
        has = f'{found}: {abridge(dataset.classes) or dataset.store.label_note}'
        raise UserError(f'The model has {wanted} classes, but {dataset.path} has {has}. {way_out}')
    return bool(wanted) or found > 1
