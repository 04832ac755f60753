"""Finds unknown components and mistyped keys before anything is built."""
import inspect
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from mmengine.config import Config
from mmengine.registry import Registry

from .. import registry as r
from ..errors import UserError, suggest
from ..utils.mmagic import PREFIX, is_mmagic

TOP_LEVEL = {
    'model', 'train_dataloader', 'val_dataloader', 'test_dataloader', 'train_cfg', 'val_cfg',
    'test_cfg', 'val_evaluator', 'test_evaluator', 'optim_wrapper', 'param_scheduler',
    'default_hooks', 'custom_hooks', 'custom_imports', 'default_scope', 'runner_type', 'env_cfg',
    'randomness', 'visualizer', 'log_level', 'load_from', 'resume', 'work_dir', 'launcher',
    'experiment_name', 'from_scratch'
}
# The registry of the components at and below a key.
REGISTRIES = dict(
    model=r.MODELS,
    dataset=r.DATASETS,
    pipeline=r.TRANSFORMS,
    sampler=r.DATA_SAMPLERS,
    train_cfg=r.LOOPS,
    val_cfg=r.LOOPS,
    test_cfg=r.LOOPS,
    val_evaluator=r.EVALUATOR,
    test_evaluator=r.EVALUATOR,
    metrics=r.METRICS,
    extractor=r.EXTRACTORS,
    optim_wrapper=r.OPTIM_WRAPPERS,
    optimizer=r.OPTIMIZERS,
    param_scheduler=r.PARAM_SCHEDULERS,
    default_hooks=r.HOOKS,
    custom_hooks=r.HOOKS,
    visualizer=r.VISUALIZERS,
    vis_backends=r.VISBACKENDS)
# Sections that have no type, and their keys.
SECTIONS = {
    'train_dataloader': {'dataset', 'sampler', 'batch_size', 'num_workers', 'prefetch_factor'},
    'val_dataloader': {'dataset', 'batch_size'},
    'test_dataloader': {'dataset', 'batch_size'},
    'optim_wrapper': {'constructor', 'generator', 'discriminator'},
    'randomness': {'seed', 'deterministic', 'diff_rank_seed'},
    'env_cfg': {'cudnn_benchmark', 'mp_cfg', 'dist_cfg', 'resource_limit'},
    'env_cfg.mp_cfg': {'mp_start_method', 'opencv_num_threads'},
    'env_cfg.dist_cfg': {'backend', 'timeout'},
    'custom_imports': {'imports', 'allow_failed_imports'},
}
DEFAULT_TYPES = {
    'model.ema': 'GeneratorEMA',
    'model.data_preprocessor': 'GANDataPreprocessor',
    'optim_wrapper.generator': 'GANOptimWrapper',
    'optim_wrapper.discriminator': 'GANOptimWrapper',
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
# Dictionaries whose every entry is a component.
COLLECTIONS = ('default_hooks', 'model.regularizers')
NEEDS_TYPE = ('generator', 'discriminator', 'attention', 'global_attention', 'norm', 'loss',
              'augment', 'act_cfg', 'dataset', 'extractor', 'optimizer')


def check_config(cfg: Config) -> None:
    for key, value in cfg.items():
        if key in TOP_LEVEL:
            _check(value, key, REGISTRIES.get(key, r.MODELS))
        elif get_close_matches(key, TOP_LEVEL, cutoff=0.85):  # Others are helper variables.
            raise UserError(f'Unknown setting {key!r}. {suggest(key, TOP_LEVEL)}')


def parameters(component: Any) -> dict[str, inspect.Parameter] | None:
    """A constructor's arguments, with those that it passes up; None if they are open."""
    found: dict[str, inspect.Parameter] = {}
    for base in getattr(component, '__mro__', ()):
        if '__init__' not in vars(base) or base.__name__ in ('object', 'Module'):
            continue
        own = list(inspect.signature(base.__init__).parameters.values())[1:]
        found = {p.name: p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)} | found
        if all(p.kind != p.VAR_KEYWORD for p in own):
            return found
    return None if found or not inspect.isclass(component) else {}


def resolve(name: Any, registry: Registry, where: str, scope: str | None = None) -> Any:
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
        known = [*registry.module_dict, *(registry.parent.module_dict if registry.parent else ())]
        raise UserError(f'Unknown component {name!r} in {where}. {suggest(name, known)} '
                        'A component of your own needs its module in `custom_imports`.')
    return found


def _check(node: Any, path: str, registry: Registry, scope: str | None = None) -> None:
    if isinstance(node, list | tuple):
        for i, item in enumerate(node):
            _check(item, f'{path}.{i}', registry, scope)
    elif isinstance(
            node, str) and registry is r.METRICS and path.rstrip('.0123456789').endswith('metrics'):
        resolve(node, registry, path)
    elif isinstance(node, dict):
        scope = node.get('_scope_', scope)
        _check_keys(node, path, registry, scope)
        if is_mmagic(node):  # Its parts are in registries that we do not know.
            return
        for key, value in node.items():
            if path in COLLECTIONS and isinstance(value, dict) and 'type' not in value:
                others = [name for name in node if name != key]
                raise UserError(f'{path}.{key} is new and has no type. {suggest(key, others)}')
            if key != 'clip_grad':
                below = registry if path in COLLECTIONS else REGISTRIES.get(key, registry)
                _check(value, f'{path}.{key}', below, scope)


def _check_keys(node: dict, path: str, registry: Registry, scope: str | None) -> None:
    known: Collection[str] | None = SECTIONS.get(path)
    name = node.get('type', DEFAULT_TYPES.get(path))
    if known is None and name is not None:
        accepted = parameters(resolve(name, registry, path, scope))
        if accepted is not None:
            known = {*accepted, 'type', '_scope_', BUILDER_KEYS.get(registry, 'type')}
    elif known is None and path.rpartition('.')[2] in NEEDS_TYPE and not path.startswith('param_'):
        raise UserError(f'{path} needs a type.')
    for key in node:
        if known is not None and key not in known:
            owner = f' ({name})' if isinstance(name, str) else ''
            raise UserError(f'Unknown setting {key!r} in {path}{owner}. {suggest(key, known)}')
