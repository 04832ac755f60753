"""Finds unknown components and mistyped keys before anything is built."""
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from mmengine.registry import Registry

from .. import registry as r
from ..errors import UserError, abridge, suggest
from ..models.description import NETWORKS
from ..utils.mmagic import PREFIX, is_mmagic
from ..utils.settings import get_at
from ..utils.signatures import parameters

TOP_LEVEL = {
    'model', 'train_dataloader', 'val_dataloader', 'test_dataloader', 'train_cfg', 'val_cfg',
    'test_cfg', 'val_evaluator', 'test_evaluator', 'optim_wrapper', 'param_scheduler',
    'default_hooks', 'custom_hooks', 'custom_imports', 'default_scope', 'runner_type', 'env_cfg',
    'randomness', 'visualizer', 'log_level', 'load_from', 'resume', 'work_dir', 'launcher',
    'experiment_name', 'log_processor', 'preset', 'model_size'
}
WORKERS = ('num_workers', 'persistent_workers')
# Sections that have no type, and their keys.
SECTIONS = {
    'train_dataloader':
    {'dataset', 'sampler', 'batch_size', 'prefetch_factor', 'pin_memory', *WORKERS},
    'val_dataloader': {'dataset', 'batch_size', *WORKERS},
    'test_dataloader': {'dataset', 'batch_size', *WORKERS},
    'randomness': {'seed', 'deterministic', 'diff_rank_seed'},
    'env_cfg': {'cudnn_benchmark', 'mp_cfg', 'dist_cfg', 'resource_limit'},
    'env_cfg.mp_cfg': {'mp_start_method', 'opencv_num_threads'},
    'env_cfg.dist_cfg': {'backend', 'timeout'},
    'custom_imports': {'imports', 'allow_failed_imports'},
}
PARAMWISE = ('custom_keys', 'bias_lr_mult', 'bias_decay_mult', 'norm_decay_mult',
             'dwconv_decay_mult', 'flat_decay_mult', 'dcn_offset_lr_mult', 'bypass_duplicate')
DEFAULT_TYPES = {
    'log_processor': 'LogProcessor',
    'model.ema': 'GeneratorEMA',
    'model.data_preprocessor': 'GANDataPreprocessor',
    # These are the types of every entry of a section.
    'model.extra_discriminators.*': 'Adversary',
    'optim_wrapper.*': 'GANOptimWrapper',
}
# Keys that whoever builds a component takes out first.
BUILDER_KEYS = {
    r.DATASETS: 'skip_unreadable',
    r.HOOKS: 'priority',
    r.METRICS: 'extractor',
    r.OPTIM_WRAPPERS: 'paramwise_cfg',
    r.VISBACKENDS: 'name',
    r.PARAM_SCHEDULERS: 'convert_to_iter_based'
}
SUPPLIED = ('runner', 'dataloader', 'evaluator')  # The Runner gives these to a loop.
# The module that defines each kind of model, or its base class.
FAMILIES = dict(
    generator='models.generators',
    discriminator='models.discriminators',
    attention='layers.grouped_attention',
    global_attention='layers.grouped_attention',
    norm='layers.norms',
    act_cfg='.activation',
    loss='losses.adversarial',
    regularizers='losses.regularizers',
    augment='models.augments')
# Dictionaries whose every entry is a component.
COLLECTIONS = ('default_hooks', 'regularizers')
NEEDS_TYPE = ('generator', 'discriminator', 'attention', 'global_attention', 'norm', 'loss',
              'augment', 'act_cfg', 'dataset', 'extractor', 'optimizer')


def check_config(settings: dict) -> None:
    for key, value in settings.items():
        if key in TOP_LEVEL:
            _check(value, key, r.BY_KEY.get(key, r.MODELS))
        elif get_close_matches(key, TOP_LEVEL, cutoff=0.85):  # Others are helper variables.
            raise UserError(f'Unknown setting {key!r}. {suggest(key, TOP_LEVEL)}')


def check_players(settings: dict) -> None:
    """Each extra discriminator has a network, and an optimiser under the same name."""
    model, wrappers = settings['model'], settings.get('optim_wrapper') or {}
    extras = model.get('extra_discriminators', {})
    if not isinstance(extras, dict | None):
        raise UserError('model.extra_discriminators is a dictionary of discriminators by name.')
    for name, cfg in (extras or {}).items():
        where = f'model.extra_discriminators.{name}'
        if name in (*NETWORKS, 'g', 'd', 'constructor', *r.BY_KEY) or not name.isidentifier():
            raise UserError(f'{where} needs another name.')
        if cfg and not isinstance(get_at(cfg, ('discriminator', )), dict):
            raise UserError(f'{where} needs a `discriminator`. {suggest(name, wrappers)}')
        if cfg and not wrappers.get(name):
            raise UserError(f'{where} needs an optimiser, in optim_wrapper.{name}.')
    known = {'constructor', *NETWORKS, *(wrappers if extras is None else extras)}
    for name in wrappers.keys() - known:
        raise UserError(f'Unknown setting {name!r} in optim_wrapper. {suggest(name, known)}')


def find_component(name: Any, registry: Registry, where: str, scope: str | None = None) -> Any:
    """The class that ``name`` stands for."""
    if not isinstance(name, str):
        return name
    try:
        found = registry.get(f'{scope}.{name}' if scope and '.' not in name else name)
    except (RuntimeError, ImportError):
        found = None
    if found is None and name.startswith(PREFIX):
        raise UserError(f'{name} in {where} cannot be imported. mmagic needs an environment of its '
                        'own, which tools/setup_mmagic_env.sh makes.')
    if found is None or not callable(found):
        raise UserError(f'Unknown component {name!r} in {where}. '
                        f'{suggest(name, _choices(registry, where))} '
                        'One of your own needs its module in `custom_imports`.')
    family, own = _family_at(where, registry), _families_of(found)
    if family and own and family not in own and name in registry.module_dict:
        raise UserError(f'{name} cannot stand in {where}. Choose from: '
                        f'{abridge(_choices(registry, where))}.')
    return found


def _family_at(where: str, registry: Registry) -> str | None:
    roles = [part for part in where.split('.') if part in FAMILIES]
    return FAMILIES[roles[-1]] if roles and registry is r.MODELS else None


def _families_of(component: Any) -> set[str]:
    modules = [base.__module__ for base in getattr(component, '__mro__', ())]
    return {family for family in FAMILIES.values() if any(family in name for name in modules)}


def _choices(registry: Registry, where: str) -> list[str]:
    """The components that could stand at ``where``. Of the models, those of the right family."""
    family = _family_at(where, registry)
    return [
        name for name, component in r.registered(registry).items()
        if family is None or family in _families_of(component)
    ]


def _check(node: Any, path: str, registry: Registry, scope: str | None = None) -> None:
    role = path.rstrip('.0123456789').rpartition('.')[2]
    if isinstance(node, list | tuple):
        for i, item in enumerate(node):
            _check(item, f'{path}.{i}', registry, scope)
    elif isinstance(node, str) and role in ('metrics', 'constructor', 'runner_type'):
        find_component(node, registry, path)
    elif isinstance(node, dict):
        scope = node.get('_scope_', scope)
        _check_keys(node, path, registry, scope)
        if is_mmagic(node):  # Its parts are in registries that we do not know.
            return
        for key, value in node.items():
            if role in COLLECTIONS:
                if isinstance(value, dict) and 'type' not in value:
                    others = [name for name in node if name != key]
                    raise UserError(f'{path}.{key} is new and has no type. {suggest(key, others)}')
                _check(value, f'{path}.{key}', registry, scope)
            elif _holds_settings(path, key, registry):
                _check(value, f'{path}.{key}', r.BY_KEY.get(key, registry), scope)


def _holds_settings(path: str, key: str, registry: Registry) -> bool:
    """Other dictionaries, such as a backend's tags or paramwise_cfg's keys, are their owner's."""
    if registry in (r.HOOKS, r.VISBACKENDS) or path.endswith('paramwise_cfg'):
        return False
    return registry is r.MODELS or path == 'optim_wrapper' or key in (*r.BY_KEY, *NEEDS_TYPE,
                                                                      'paramwise_cfg')


def _check_keys(node: dict, path: str, registry: Registry, scope: str | None) -> None:
    role = path.rpartition('.')[2]
    known: Collection[str] | None = PARAMWISE if role == 'paramwise_cfg' else SECTIONS.get(path)
    entries = f'{path.rpartition(".")[0]}.*'
    name = node.get('type', DEFAULT_TYPES.get(path) or DEFAULT_TYPES.get(entries))
    if known is None and name is not None:
        accepted = parameters(find_component(name, registry, path, scope))
        if accepted is not None:
            known = {*accepted, BUILDER_KEYS.get(registry, 'type')} - {'type'}
            known -= set(SUPPLIED if registry is r.LOOPS else ())
    elif known is None and role in NEEDS_TYPE and not path.startswith('param_'):
        raise UserError(f'{path} needs a type.')
    for key in node:
        is_builders = name is not None and key in ('type', '_scope_') and path not in SECTIONS
        if known is not None and key not in known and not is_builders:
            owner = f' ({name})' if isinstance(name, str) else ''
            raise UserError(f'Unknown setting {key!r} in {path}{owner}. {suggest(key, known)}')
