"""Our recipe's rules: what follows from ``model_size``, the time, and the number of images."""
from ..datasets import DataDescription
from ..errors import UserError, check_choice
from ..models.description import describe, network_key, networks_of
from ..models.layers.stage import at_stage
from ..utils.settings import get_at
from ..utils.sizes import Size, shape_of
from .choices import DISCRIMINATOR, GENERATOR, Chosen, batch_size_at, fill, fill_regularizers
from .model_sizes import (
    MODEL_SIZES,
    ModelSize,
    default_minutes,
    generator_shape,
    nearest_size,
    suitable_size,
)

# A rate is one of these over the network's width. Adam moves each weight by about the rate, so a
# layer's output moves by the rate times its width.
GENERATOR_RATE, HEAD_RATE = 0.096, 0.58
# The pixel discriminators scale their weights by the fan-in at run time, so theirs is constant.
PIXEL_RATES = dict(StridedDiscriminator=0.02)
OTHER_PIXEL_RATE = 0.004
FEW_IMAGES = 1000  # Below this, the pixel discriminator memorises within minutes.
LEAST_BACKBONE_SIDE = 64  # Smaller images are enlarged, so that the last feature map is 4x4.
WARMUP_ITERS = 100  # New optimisers and layers would otherwise wreck a trained generator.
PAPER_LENGTH = 390_625


def check_length(settings: dict, is_new: bool) -> None:
    loop = settings['train_cfg']
    if not loop.get('budget_minutes') or (loop.get('max_iters') and not is_new):
        return
    if loop.get('max_iters'):
        raise UserError('train_cfg has both max_iters and budget_minutes. Set one to None.')
    if settings.get('param_scheduler'):
        raise UserError('A param_scheduler counts iterations, so give train_cfg.max_iters in place '
                        'of --minutes.')


def fit_recipe(settings: dict, data: DataDescription, preset: str | None,
               is_loaded: bool) -> Chosen:
    """Complete a new run's settings, in place. ``is_loaded`` networks come from ``load_from``."""
    chosen = _fit_length(settings, data)
    name = settings['model_size'] = _choose_size(settings, data, is_loaded)
    chosen |= {('model_size', ): name}
    size, model = MODEL_SIZES[name], settings['model']
    if preset == 'hybrid':
        chosen |= _fit_shapes(model, size, data.size)
        # Its convolutions hold far less than Transformer stages would.
        batch = dict(batch_size=4 * batch_size_at(data.size))
        chosen |= fill(settings['train_dataloader'], batch, ('train_dataloader', ))
    chosen |= fill(settings['train_cfg'], dict(total_batch=size.total_batch), ('train_cfg', ))
    if is_loaded and not settings.get('param_scheduler'):
        chosen |= fill(settings['train_cfg'], dict(warmup_iters=WARMUP_ITERS), ('train_cfg', ))
    return chosen | _fit_regularization(model, data)


def _fit_length(settings: dict, data: DataDescription) -> Chosen:
    loop = settings['train_cfg']
    if loop.get('max_iters') is not None or loop.get('budget_minutes') is not None:
        return {}
    length = dict(budget_minutes=default_minutes(data.size))
    if settings.get('param_scheduler'):
        length = dict(max_iters=PAPER_LENGTH)
    loop.update(length)
    return {('train_cfg', name): value for name, value in length.items()}


def _choose_size(settings: dict, data: DataDescription, is_loaded: bool) -> str:
    asked, widths = settings['model_size'], settings['model']['generator'].get('widths')
    check_choice('model size', asked, ['auto', *MODEL_SIZES])
    if widths and asked in ('auto', nearest_size(widths)):
        return nearest_size(widths)
    if widths:
        source = 'the generator in load_from' if is_loaded else 'model.generator.widths'
        raise UserError(f'The model size is {asked}, but {source} is {nearest_size(widths)}. '
                        'Leave --model out.')
    minutes = settings['train_cfg'].get('budget_minutes')
    is_number = isinstance(minutes, int | float) and minutes > 0
    suitable = suitable_size(data, minutes if is_number else default_minutes(data.size))
    return suitable if asked == 'auto' else asked


def _fit_shapes(model: dict, size: ModelSize, image_size: Size) -> Chosen:
    chosen = fill(model['generator'], generator_shape(size, image_size), GENERATOR)
    most = size.width * 2 // 3
    widths = dict(channel_base=16 * most, max_channels=most)
    chosen |= fill(model['discriminator'], widths, DISCRIMINATOR)
    for name, network in networks_of(model).items():
        if network.get('type') == 'FeatureDiscriminator':
            seen = max(LEAST_BACKBONE_SIDE, min(*shape_of(image_size), size.backbone_side))
            shape = dict(width=min(size.width, 192), backbone_side=seen)
            chosen |= fill(network, shape, network_key(name))
    return chosen


def _fit_regularization(model: dict, data: DataDescription) -> Chosen:
    chosen = fill_regularizers(model, gamma=1.0)
    if (data.images or 0) < FEW_IMAGES and 'augment' not in model:
        chosen |= fill(model, dict(augment=dict(type='ADA', speed_kimg=50)), ('model', ))
    return chosen


def fit_rates(settings: dict) -> Chosen:
    """Each rate that is left open follows its network's width, in place."""
    chosen: Chosen = {}
    for name, network in networks_of(settings['model']).items():
        key = ('optim_wrapper', name, 'optimizer')
        optimizer = get_at(settings, key)
        if isinstance(optimizer, dict) and (rate := _rate(name, describe(network))):
            chosen |= fill(optimizer, dict(lr=float(f'{rate:.2g}')), key)
    return chosen


def _rate(player: str, network: dict) -> float | None:
    if player == 'generator':
        return GENERATOR_RATE / at_stage(network['widths'], 0) if 'widths' in network else None
    if network['type'] == 'FeatureDiscriminator':
        return HEAD_RATE / network['width']
    return PIXEL_RATES.get(network['type'], OTHER_PIXEL_RATE)
