"""The one place where a launch's settings are worked out.

Each setting comes from the first of these that has it:

1. the flags, and what a program has set since it loaded the config;
2. the config file, or on a resume only what the user has changed in it;
3. the run that is resumed, or the networks that ``load_from`` names;
4. the config's ``preset`` and ``model_size``, then the rules that follow the data;
5. the component's own default.

A network's image size, channels and classes always follow the data.
"""
from copy import deepcopy

from mmengine.config import Config

from ..config import check_config
from ..config.check import TOP_LEVEL, check_players
from ..config.habits import refuse_habits
from ..config.origin import DATASET
from ..datasets import DataDescription, ImageDataset, build_dataset
from ..errors import UserError, check_choice
from ..models.description import describe, network_key, networks_of
from ..models.layers.grids import resolutions
from ..storage.locations import with_absolute_paths
from ..storage.outputs import check_outputs
from ..storage.saved_run import SavedRun, read_run
from ..storage.trust import trusted
from ..storage.work_dir import check_free
from ..utils.cuda import check_driver
from ..utils.settings import dotted, get_at, replaced, same
from ..utils.sizes import shape_of
from . import resuming
from .choices import Chosen, fill, fit_networks, fit_training, uses_classes
from .downloads import check_downloads
from .plan import Launch, Plan
from .presets import PRESETS, preset_layers
from .pretrained import Pretrained, read_pretrained, without_data_settings
from .recipe import check_length, fit_rates, fit_recipe
from .request import Request, read_request
from .scoring import scoring_plan

MANY_IMAGES = 100_000


def resolve(cfg: Config, launch: Launch | None = None) -> Plan:
    """Check all that can be checked, and write nothing but the cache of decoded images."""
    launch = launch or Launch()
    if launch.task != 'describe':
        check_driver()
    request = read_request(cfg, may_resume=launch.task in ('train', 'runner'))
    saved = read_run(path) if (path := request.checkpoint or launch.like) else None
    resumed = saved if request.checkpoint else None

    # Steps 1 and 2, over the run's own settings if there is a run.
    earlier = resuming.earlier_settings(request, saved)
    asked = resuming.with_changes(earlier, request, saved) if earlier else request.settings
    asked = _with_validation(asked, request, launch.validate)
    _check_sections(asked)
    check_players(asked)

    # Steps 3 and 4, as far as they go without the data, so that mistakes show before decoding.
    settings = deepcopy(asked)
    starts_from_file = settings.get('load_from') and not resumed and launch.task != 'test'
    pretrained = read_pretrained(settings['load_from']) if starts_from_file else None
    notes = _fill_networks(settings, request, saved, pretrained)
    if launch.task != 'test':  # They all concern training.
        refuse_habits(settings)
        check_length(settings, is_new=not earlier)
    check_config(settings)
    settings = {name: value for name, value in settings.items() if name in TOP_LEVEL}
    if launch.task == 'test':
        return scoring_plan(launch, request, settings)
    if launch.task == 'describe':
        return _plan_without_data(launch, request, settings, asked.get('preset'))
    if launch.task == 'train':
        check_free(request.work_dir, resumed.path if resumed else None, request.inputs(settings))
    statistics = (settings.get('val_evaluator') or {}).get('save_statistics')
    check_outputs([request.work_dir, statistics], inputs=request.inputs(settings))
    check_downloads(settings)

    # The rest of step 4, and step 5.
    dataset, data = _open_data(settings, request, saved)
    fine_tuning = saved.checkpoint['meta']['fine_tuning'] if saved else pretrained is not None
    may_add_norm = 'norm' not in asked['model']['generator']
    has_recipe = settings.get('model_size') is not None and not saved
    chosen = fit_recipe(settings, data, asked.get('preset'), bool(pretrained)) if has_recipe else {}
    chosen |= fit_networks(settings['model'], data, may_add_norm)
    chosen |= fit_training(settings, data.size, fine_tuning)
    chosen |= fit_rates(settings) if has_recipe else {}
    notes['Chosen from the data'] = _lines(chosen)
    settings = with_absolute_paths(settings)

    plan = Plan(
        launch,
        request,
        settings,
        _described(settings['model']),
        data,
        dataset,
        resumed,
        pretrained,
        with_absolute_paths(asked),
        resuming.next_origin(earlier, request),
        notes=notes)
    return resuming.against_earlier(plan, earlier, saved) if earlier else plan


def _open_data(settings: dict, request: Request,
               saved: SavedRun | None) -> tuple[ImageDataset, DataDescription]:
    source, generator = get_at(settings, DATASET), settings['model']['generator']
    if 'size' in source:
        resolutions(source['size'])  # Refuses a bad size before decoding.
    dataset = build_dataset(source)
    if saved:
        saved.data.share_classes(dataset)
        data = DataDescription.of(dataset, source, conditional=bool(saved.data.classes))
        resuming.check_data(saved.data, data, dataset.path, request.allow_new_data)
    else:
        data = DataDescription.of(dataset, source, uses_classes(dataset, generator))
    return dataset, data


def _check_sections(settings: dict) -> None:
    for key in ('model', 'generator'), ('model', 'discriminator'), DATASET, ('train_cfg', ):
        if not isinstance(get_at(settings, key), dict):
            check_config(settings)  # A mistyped name is the better message.
            raise UserError(f'The config has no {dotted(key)}. Inherit a shipped one, such as '
                            "'{{$STRANSGAN_CONFIGS:}}/stransgan/custom.py'.")


def _with_validation(settings: dict, request: Request, validate: bool | None) -> dict:
    """``val_cfg=None`` switches scoring off, and leaves its settings for a later launch."""
    if validate is None or bool(settings.get('val_cfg')) == validate:
        return settings
    if validate and request.resume and not settings.get('val_evaluator'):
        raise UserError('There is no val_evaluator to score with. Name a config that has one.')
    loop = request.settings.get('val_cfg') or dict(type='GANValLoop')
    return {**settings, 'val_cfg': loop if validate else None}


def _fill_networks(settings: dict, request: Request, saved: SavedRun | None,
                   pretrained: Pretrained | None) -> dict[str, list[str]]:
    """From the run, ``load_from`` and the preset, in place. Returns notes for the log."""
    model, preset, notes = settings['model'], settings.pop('preset', None), {}

    def fill_each(lower: dict) -> Chosen:
        ours = networks_of(model)
        found = [fill(ours[name], lower[name], network_key(name)) for name in lower if name in ours]
        return {key: value for chosen in found for key, value in chosen.items()}

    if saved:
        fill_each(saved.checkpoint['networks'])
        fill(get_at(settings, DATASET), saved.data.preparation, DATASET)
        settings['randomness'] = settings.get('randomness') or {}
        if settings['randomness'].get('seed') is None:
            settings['randomness']['seed'] = saved.checkpoint['meta']['seed']
    elif pretrained:
        stored = pretrained.networks
        chosen = fill_each({name: without_data_settings(stored[name]) for name in stored})
        notes['As in load_from'] = _lines(_unusual(chosen, model))
    if saved or pretrained:
        settings['model'] = model = trusted(model, request.settings.get('model'), ('model', ))
    if settings.get('model_size') and preset is None and not saved:
        raise UserError('--model (model_size) is for custom and the configs that inherit it. This '
                        'config sets its own widths.')
    if isinstance(model.get('augment'), dict) and settings.get('model_size'):
        model['augment'].setdefault('type', 'ADA')  # The recipe has no augmentation yet to change.
    if preset is not None and not saved:
        check_choice('preset', preset, PRESETS)
        notes['From the preset'] = [
            line for layer in preset_layers(preset) for line in _lines(fill_each(layer))
        ]
    return notes


def _unusual(chosen: Chosen, model: dict) -> Chosen:
    """Those choices that are not a network's defaults."""
    usual: dict = {}
    for name, network in networks_of(model).items():
        usual = replaced(usual, network_key(name), describe(dict(type=network.get('type'))))
    return {
        key: value
        for key, value in chosen.items()
        if key[-1] == 'type' or not same(value, get_at(usual, key))
    }


def _plan_without_data(launch: Launch, request: Request, settings: dict,
                       preset: str | None) -> Plan:
    """The images are taken to be many, and as the config says: RGB without classes by default."""
    model, source = settings['model'], get_at(settings, DATASET)
    generator = model['generator']
    size = source.get('size') or generator.get('size')
    resolutions(size)
    channels = source.get('channels') or generator.get('out_channels', 3)
    classes = [str(index) for index in range(generator.get('num_classes', 0))]
    data = DataDescription(*shape_of(size), channels, classes, preparation={}, images=MANY_IMAGES)
    has_recipe = settings.get('model_size') is not None and preset is not None
    if has_recipe:
        fit_recipe(settings, data, preset, is_loaded=False)
    fit_networks(model, data, may_add_norm=True)
    fit_training(settings, data.size, fine_tuning=False)
    if has_recipe:
        fit_rates(settings)
    return Plan(launch, request, settings, _described(model), data)


def _described(model: dict) -> dict[str, dict]:
    return {name: describe(network) for name, network in networks_of(model).items()}


def _lines(chosen: Chosen) -> list[str]:
    return [f'{dotted(key)}={value}' for key, value in chosen.items()]
