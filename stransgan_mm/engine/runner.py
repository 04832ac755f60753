"""MMEngine's Runner, made safe for GANs. It carries out a plan, and decides no setting."""
import logging
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.hooks import IterTimerHook, LoggerHook
from mmengine.logging import MMLogger
from mmengine.runner import Runner
from mmengine.visualization import Visualizer
from torch import nn

from ..datasets import ImageDataset
from ..errors import UserError, check_count
from ..models import GAN
from ..models.description import network_key
from ..planning import Launch, Plan, resolve
from ..planning.recording import record_launch
from ..planning.scoring import with_test_sections
from ..registry import RUNNERS
from ..storage import work_dir as folders
from ..storage.checkpoint import newest_checkpoint, write_checkpoint
from ..storage.history import rewind_history
from ..storage.weights import load_exactly
from ..utils.hardware import best_device, keep_freed_memory
from ..utils.ranks import all_reduce_max
from ..utils.seeds import reseed
from ..utils.settings import replaced
from ..utils.signatures import parameters
from .eval_loops import GANValLoop
from .failsafe import guard_backends
from .fine_tune import load_networks
from .message_hub import LazyMessageHub
from .process import join_ranks
from .state import restore, snapshot
from .summary import log_plan
from .train_loop import GANTrainLoop

_RUNS = count()


@RUNNERS.register_module()
class GANRunner(Runner):
    """Build it from a plan, or with ``RUNNERS.build(cfg)``, which makes one.

    Args:
        scratch: A directory for the log, in place of the work directory, which then stays
            untouched.
    """
    model: GAN
    train_loop: GANTrainLoop
    val_loop: GANValLoop | None
    test_loop: GANValLoop
    message_hub: LazyMessageHub
    _has_loaded: bool

    def __init__(self, plan: Plan, scratch: str | None = None) -> None:
        assert plan.dataset is not None
        self.plan, self.keeps_results = plan, scratch is None
        self.dataset: ImageDataset = plan.dataset
        self.classes, self.notes = plan.data.classes, dict(plan.notes)
        self.is_training = False
        self.stored_settings: dict = {}  # What checkpoints say about the settings.
        self._lock: Any = None
        super().__init__(**_arguments(plan, scratch))
        self.logger.handlers[0].setLevel(self._console_level)
        if self.classes and self.classes == self.dataset.classes:
            counts = self.dataset.labels.bincount(minlength=len(self.classes))
            self.model.class_weights.copy_(counts)

    @classmethod
    def from_cfg(cls, cfg: Config | dict) -> 'GANRunner':
        return cls(resolve(cfg if isinstance(cfg, Config) else Config(cfg), Launch('runner')))

    # Set-up.

    def setup_env(self, env_cfg: dict) -> None:
        if self.distributed and not is_distributed():
            join_ranks(self.launcher, **env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)
        if best_device().type == 'cpu':
            keep_freed_memory()

    def set_randomness(self,
                       seed: int | None = None,
                       diff_rank_seed: bool = True,
                       deterministic: bool = False) -> None:
        """One seed for the run. The loop derives each rank's streams from it."""
        if not diff_rank_seed:
            raise UserError('randomness.diff_rank_seed=False would give every rank the same noise.')
        check_count('randomness.seed', 0 if seed is None else seed, least=0)
        super().set_randomness(seed, False, deterministic)
        self.cfg.setdefault('randomness', {})['seed'] = self.seed

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        """MMEngine's long account of the set-up goes to the log file only."""
        logger = super().build_logger(*args, **kwargs)
        self._console_level = logger.handlers[0].level
        logger.handlers[0].setLevel(max(self._console_level, logging.WARNING))
        return logger

    def build_message_hub(self, message_hub: None = None) -> LazyMessageHub:
        return LazyMessageHub.get_instance(self.experiment_name)

    def build_visualizer(self, visualizer: dict | None = None) -> Visualizer:
        built = super().build_visualizer(visualizer)
        guard_backends(built, self.logger)
        return built

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        """No wrapper: :class:`GANOptimWrapper` keeps the ranks in step."""
        return model.to('cpu' if get_device() == 'mps' else get_device())

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        """The config's, and two that feed whichever logger it has. None switches one off."""
        hooks = dict(hooks or {})
        hooks['runtime_info'] = dict(type='GANRuntimeInfoHook')
        interval = (hooks.get('logger') or {}).get('interval', 100)
        for hook in filter(None, [dict(type='RecordHook', interval=interval), *hooks.values()]):
            self.register_hook(hook)

    def register_custom_hooks(self, hooks: list) -> None:
        """MMEngine's logger also needs its timer, and must count in iterations."""
        super().register_custom_hooks(hooks)
        loggers = [hook for hook in self.hooks if isinstance(hook, LoggerHook)]
        for hook in loggers:
            hook.log_metric_by_epoch = False
        if loggers and not any(isinstance(hook, IterTimerHook) for hook in self.hooks):
            self.register_hook(IterTimerHook())

    def build_param_scheduler(self, scheduler: Any) -> dict:
        built = super().build_param_scheduler(scheduler)
        if any(each.by_epoch for group in built.values() for each in group):
            raise UserError('A GAN trains by iteration: give each param_scheduler by_epoch=False.')
        return built

    def dump_config(self) -> None:
        """Left to :meth:`train`, so that a refused launch changes nothing."""

    # Running.

    def train(self) -> nn.Module:
        self.is_training = True
        try:
            if self.rank == 0 and self.keeps_results:
                self._take_work_dir()
            return super().train()
        finally:
            self.is_training = False
            self.visualizer.close()
            if self._lock:
                self._lock.close()

    def _take_work_dir(self) -> None:
        """The plan was made without the lock, so what it found is checked again."""
        folder, request = Path(self.work_dir), self.plan.request
        self.plan.check_work_dir()
        self._lock = folders.lock(folder)
        newest = newest_checkpoint(folder)
        if newest and not request.names_checkpoint and not (request.checkpoint and newest.samefile(
                request.checkpoint)):
            raise UserError(f'Another job has just saved {newest}. Go on from it with --resume.')

    def load_or_resume(self) -> None:
        """MMEngine calls this before training, and before a score that is asked for directly."""
        plan = self.plan
        if generator := plan.launch.generator:
            load_exactly(self.model.generator_ema, generator.state_dict())
            self.model.iteration = generator.iteration
        elif plan.resumed and (self.is_training or not self._has_loaded):
            restore(self, plan.resumed.checkpoint)
        elif plan.pretrained and not self._has_loaded:
            reseed(self.seed)
            self.notes['Started from'] = load_networks(self.model, plan,
                                                       self.train_loop.imitation_steps,
                                                       self.train_loop.layout.micro)
        self._has_loaded = True
        if self.is_training:
            self._check_ranks_agree()
            self.notes['Self-check'] = self.train_loop.choose_fast_paths()
            if self.rank == 0 and self.keeps_results:
                self._start_work_dir()
            log_plan(self)

    def _check_ranks_agree(self) -> None:
        """Every rank has also read the work directory by now, so the first may change it."""
        latest, minus_earliest = all_reduce_max(self.iter, -self.iter)
        if latest != -minus_earliest:
            raise UserError(f'One node would start at iteration {-minus_earliest} and another at '
                            f'{latest}. Nodes must share the work directory.')

    def _start_work_dir(self) -> None:
        folder, resumed = Path(self.work_dir), self.plan.resumed
        is_here = resumed and resumed.path.parent.samefile(folder)
        if resumed and is_here and (kept := folders.go_back_to(resumed.path, self.iter,
                                                               self.timestamp)):
            self.logger.warning(f'Later checkpoints were moved to {kept}.')
        rewind_history(folder, self.iter)
        self.stored_settings = record_launch(self.plan, self.seed)

    # Checkpoints.

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        write_checkpoint(snapshot(self), Path(out_dir) / filename)

    def load_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        raise UserError('Set cfg.load_from before building the Runner.')

    def resume(self, *args: Any, **kwargs: Any) -> None:
        raise UserError('Set cfg.resume, and cfg.load_from if need be, before building the Runner.')


def _arguments(plan: Plan, scratch: str | None) -> dict:
    """The plan in the terms of MMEngine's constructor."""
    settings = deepcopy(plan.config)
    for name, description in plan.networks.items():
        settings = replaced(settings, network_key(name), deepcopy(description))
    settings['work_dir'] = scratch or str(plan.request.work_dir)
    cfg = Config(deepcopy(settings), format_python_code=False)
    if settings.get('val_evaluator') or settings.get('test_evaluator'):
        settings = deepcopy(with_test_sections(settings))
    settings['val_dataloader'] = settings.get('val_dataloader') or {}
    if not (settings.get('val_cfg') and settings.get('val_evaluator')):
        settings |= dict(val_cfg=None, val_dataloader=None, val_evaluator=None)
    if scratch:
        settings['visualizer'] = dict(type='Visualizer', vis_backends=[])
    # MMEngine keeps one logger and visualiser for each name, and tells names apart by the second
    # only, so a quick second run would write into the first one's directory.
    name = settings.get('experiment_name') or plan.request.name
    settings |= dict(
        cfg=cfg,
        launcher=plan.request.launcher,
        experiment_name=f'{name}_{next(_RUNS)}',
        custom_hooks=settings.get('custom_hooks') or [],
        log_processor={
            'by_epoch': False,
            **(settings.get('log_processor') or {})
        })
    accepted = parameters(Runner) or {}
    return {
        name: value
        for name, value in settings.items()
        if name in accepted and value is not None
    }
