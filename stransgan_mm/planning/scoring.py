"""The plan of a test: a stored generator, with a config's data and metrics."""
from ..config.origin import DATASET
from ..datasets import build_dataset
from ..datasets.description import location_key
from ..errors import UserError
from ..models.description import network_changes
from ..storage.outputs import check_outputs
from ..storage.trained_generator import TrainedGenerator
from ..storage.trust import trusted
from ..utils.mmagic import is_mmagic
from ..utils.settings import dotted, get_at, replaced
from .choices import GENERATOR
from .plan import Launch, Plan
from .request import Request

RUNTIME = ('default_scope', 'env_cfg', 'log_level', 'log_processor', 'randomness',
           'experiment_name')


def with_test_sections(settings: dict) -> dict:
    """``test_dataloader`` and ``test_evaluator`` default to their ``val_`` twins, key by key."""
    twins = {
        f'test_{name}': (settings.get(f'val_{name}') or {}) | (settings.get(f'test_{name}') or {})
        for name in ('dataloader', 'evaluator')
    }
    return settings | twins | dict(test_cfg=settings.get('test_cfg') or dict(type='GANTestLoop'))


def scoring_plan(launch: Launch, request: Request, settings: dict) -> Plan:
    generator = launch.generator
    assert generator is not None
    _check_overrides(request, generator)
    settings = with_test_sections(settings)
    if not settings['test_evaluator']:
        raise UserError('The config has no val_evaluator or test_evaluator to score with.')
    source = settings['test_dataloader'].pop('dataset', None) or _training_data(settings, generator)
    config = {
        name: value
        for name, value in settings.items()
        if name in RUNTIME or name.startswith('test_')
    }
    config |= dict(model=dict(type='GAN'), visualizer=dict(type='Visualizer', vis_backends=[]))
    config['default_hooks'] = dict(logger=(settings.get('default_hooks') or {}).get('logger'))
    inputs = [*request.inputs(config | dict(reference=source)), *generator.inputs]
    outputs = [launch.out, settings['test_evaluator'].get('save_statistics')]
    check_outputs([request.work_dir if request.names_work_dir else None, *outputs], inputs=inputs)
    dataset = build_dataset(source)
    generator.data.share_classes(dataset)
    return Plan(launch, request, config, dict(generator=trusted(generator.description)),
                generator.data, dataset)


def _check_overrides(request: Request, generator: TrainedGenerator) -> None:
    """The architecture is the checkpoint's: its weights would load into another without a word."""
    wanted = generator.description
    for option in request.origin.options:
        key = tuple(option.split('.'))
        if key[:2] == GENERATOR and len(key) > 2:
            key = next((key[:n] for n, part in enumerate(key) if part.isdecimal()), key)
            wanted = replaced(wanted, key[2:], get_at(request.settings, key))
    for key, (old, new) in network_changes(generator.description, wanted, 'generator').items():
        raise UserError(f'{dotted(key)} is {old!r} in the checkpoint, and cannot be tested as '
                        f'{new!r}.')


def _training_data(settings: dict, generator: TrainedGenerator) -> dict:
    """The config's data. What the config leaves open is as the generator was trained."""
    given = {name: value for name, value in get_at(settings, DATASET).items() if value is not None}
    if is_mmagic(given):
        return given
    trained = generator.data.dataset_config(generator.data_path)
    if trained['type'] != given['type']:
        trained = {location_key(given): generator.data_path}
    return trusted(trained | given, given, DATASET) | dict(size=generator.size)
