"""Children of MMEngine's registries, in the scope ``stransgan_mm``."""
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from mmengine import registry as root
from mmengine.registry import Registry

SCOPE = 'stransgan_mm'


class _Registry(Registry):

    def switch_scope_and_registry(self, scope: str | None) -> AbstractContextManager:
        """Look names up here, even while another project's scope is the default."""
        return super().switch_scope_and_registry(scope) if scope else nullcontext(self)


def _child(parent: Registry, *packages: str) -> Registry:
    return _Registry(parent.name, parent=parent, scope=SCOPE, locations=list(packages))


MODELS = _child(root.MODELS, 'stransgan_mm.models')

DATASETS = _child(root.DATASETS, 'stransgan_mm.datasets')
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, 'stransgan_mm.datasets')
TRANSFORMS = _child(root.TRANSFORMS, 'mmcv.transforms')

EVALUATOR = _child(root.EVALUATOR, 'stransgan_mm.evaluation')
METRICS = _child(root.METRICS, 'stransgan_mm.evaluation')
EXTRACTORS = _Registry('extractor', scope=SCOPE, locations=['stransgan_mm.evaluation'])

RUNNERS = _child(root.RUNNERS, 'stransgan_mm.engine')
LOOPS = _child(root.LOOPS, 'stransgan_mm.engine')
HOOKS = _child(root.HOOKS, 'stransgan_mm.engine')
OPTIMIZERS = _child(root.OPTIMIZERS, 'mmengine.optim', 'stransgan_mm.engine')
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, 'stransgan_mm.engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, 'stransgan_mm.engine')
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, 'mmengine.optim')
VISUALIZERS = _child(root.VISUALIZERS, 'mmengine.visualization')
VISBACKENDS = _child(root.VISBACKENDS, 'mmengine.visualization', 'stransgan_mm.engine')
LOG_PROCESSORS = _child(root.LOG_PROCESSORS, 'mmengine.runner')

# The registry of the components that a config names at and below a key.
BY_KEY = dict(
    model=MODELS,
    dataset=DATASETS,
    preparation=DATASETS,
    pipeline=TRANSFORMS,
    sampler=DATA_SAMPLERS,
    train_cfg=LOOPS,
    val_cfg=LOOPS,
    test_cfg=LOOPS,
    val_evaluator=EVALUATOR,
    test_evaluator=EVALUATOR,
    metrics=METRICS,
    extractor=EXTRACTORS,
    optim_wrapper=OPTIM_WRAPPERS,
    constructor=OPTIM_WRAPPER_CONSTRUCTORS,
    optimizer=OPTIMIZERS,
    param_scheduler=PARAM_SCHEDULERS,
    default_hooks=HOOKS,
    custom_hooks=HOOKS,
    visualizer=VISUALIZERS,
    vis_backends=VISBACKENDS,
    log_processor=LOG_PROCESSORS,
    runner_type=RUNNERS)


def registry_at(key: Sequence) -> Registry:
    """The registry of the component that a config has at ``key``."""
    names = [name for name in key if isinstance(name, str)]
    if names[0] == 'default_hooks':  # The next name is the user's choice.
        names = [names[0], *names[2:]]
    return next((BY_KEY[name] for name in reversed(names) if name in BY_KEY), MODELS)


def registered(registry: Registry) -> dict[str, type]:
    """The components that a plain name finds in ``registry``, with no import of its own."""
    registry.import_from_location()
    return {**(registry.parent.module_dict if registry.parent else {}), **registry.module_dict}
