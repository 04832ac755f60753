"""Settings that a config leaves out follow from the data."""
from typing import Any

from mmengine.config import Config

from ..datasets import ImageDataset
from ..errors import UserError, abridge, check_count
from ..registry import MODELS
from .check import parameters, resolve

# Networks for a config that gives no widths. From 64 to 256 they are the paper's.
SMALL_GENERATOR = dict(
    widths=[256, 256, 256, 64], upsamplers=['bilinear', 'bilinear', 'pixel_shuffle'])
WIDTHS = [512, 512, 512, 512, 128, 128, 128, 64, 32]
SHAPE_KEYS = ('widths', 'upsamplers', 'depths', 'num_heads', 'mlp_ratio', 'noise_size', 'class_dim',
              'init', 'channel_base', 'max_channels')
# Where mapping_depth is not set, the norms come and go with the classes instead.
MODULATION_KEYS = ('mapping_depth', 'adaptive_rgb', 'norm', 'placement')
MMAGIC_NAMES = dict(
    size=('out_size', 'in_size', 'input_scale'),
    in_channels=('img_channels', ),
    num_classes=('cond_size', ))
# Images on one device at a time, by image size.
BATCH_SIZES = {32: 64, 64: 32, 128: 16, 256: 8, 512: 4, 1024: 2}


class _Filler:
    """Sets absent keys, and remembers what it chose."""

    def __init__(self) -> None:
        self.choices: list[str] = []

    def offer(self, node: dict, path: str, key: str, value: Any) -> None:
        """Set ``key``, unless the config has it or the component does not take it."""
        if key not in node and ('type' not in node or key in _accepted(node)):
            node[key] = value
            self.choices.append(f'{path}.{key}={value}')

    def insist(self, node: dict, path: str, key: str, value: Any, source: str) -> None:
        key = next((name for name in MMAGIC_NAMES.get(key, ()) if name in _accepted(node)), key)
        self.offer(node, path, key, value)
        if node.get(key, value) != value:
            raise UserError(f'{path}.{key} is {node[key]}, but {source} {value}.')


def _accepted(node: dict) -> dict:
    return parameters(resolve(node['type'], MODELS, 'model')) or {}


def follow_networks(cfg: Config, earlier: dict[str, dict] | None = None) -> list[str]:
    """Take the shapes that ``cfg`` leaves open from an earlier run, or from ``from_scratch``."""
    fill, networks = _Filler(), earlier or cfg.get('from_scratch') or {}
    for name in 'generator', 'discriminator':
        theirs = networks.get(name, {})
        modulated = name == 'generator' and 'mapping_depth' in theirs
        keys = SHAPE_KEYS + (MODULATION_KEYS if modulated else ())
        for key in keys if theirs.get('type') == cfg.model[name].type else ():
            if key in theirs:
                fill.offer(cfg.model[name], f'model.{name}', key, theirs[key])
    return fill.choices


def fit_networks(cfg: Config, size: int, channels: int) -> list[str]:
    """Complete the two networks for images of this shape, and return the choices."""
    fill = _Filler()
    generator, discriminator = cfg.model.generator, cfg.model.discriminator
    g, d = 'model.generator', 'model.discriminator'
    for node, path, key in (generator, g, 'out_channels'), (discriminator, d, 'in_channels'):
        fill.insist(node, path, 'size', size, 'the data (see --size) has a side of')
        fill.insist(node, path, key, channels, "the data's channel count is")
    classes = generator.get('num_classes', 0)
    if classes or 'num_classes' in discriminator:
        fill.insist(discriminator, d, 'num_classes', classes, "the generator's is")
    if classes:
        fill.offer(generator, g, 'norm', dict(type='AdaIN'))

    if 'widths' not in generator:
        shape: dict = SMALL_GENERATOR if size <= 32 else dict(widths=WIDTHS[:size.bit_length() - 2])
        for key, value in shape.items():
            fill.offer(generator, g, key, value)
    fill.offer(discriminator, d, 'channel_base',
               2048 if size <= 32 else 16384 if size < 512 else 32768)
    return fill.choices


def fit_to_data(cfg: Config, dataset: ImageDataset, fine_tuning: bool = False) -> list[str]:
    """Complete ``cfg`` in place, check it against the data, and return the choices."""
    fill, size = _Filler(), dataset.size
    total_batch = cfg.train_cfg.get('total_batch', 64)
    check_count('train_cfg.total_batch', total_batch)
    classes = _class_count(dataset, cfg.model.generator.get('num_classes'))
    fill.offer(cfg.model.generator, 'model.generator', 'num_classes', classes)
    fill.choices += fit_networks(cfg, size, dataset.channels)

    # StyleGAN2-ADA's 'auto' rules.
    for name, regularizer in (cfg.model.get('regularizers') or {}).items():
        if regularizer:
            fill.offer(regularizer, f'model.regularizers.{name}', 'gamma',
                       round(0.0002 * size**2 / total_batch, 8))
    if fine_tuning and isinstance(cfg.model.get('augment'), dict):
        fill.offer(cfg.model.augment, 'model.augment', 'speed_kimg', 100)
    cfg.model.ema = cfg.model.get('ema') or {}
    fill.offer(cfg.model.ema, 'model.ema', 'half_life_kimg', total_batch * 10 / 32)
    fill.offer(cfg.train_dataloader, 'train_dataloader', 'batch_size',
               BATCH_SIZES.get(max(size, 32), 1))
    return fill.choices


def _class_count(dataset: ImageDataset, wanted: int | None) -> int:
    if wanted == 0:
        return 0
    way_out = 'To train without classes, set model.generator.num_classes=0.'
    if dataset.store.label_error:
        raise UserError(f'{dataset.store.label_error} {way_out}')
    found = len(dataset.classes)
    if wanted not in (None, found):
        has = f'{found}: {abridge(dataset.classes) or dataset.store.label_note}'
        raise UserError(f'The model has {wanted} classes, but {dataset.path} has {has}. {way_out}')
    return found if wanted or found > 1 else 0
