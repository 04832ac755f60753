"""MMEngine's Runner, made safe for GANs: its devices, checkpoints and work directory."""
import copy
import logging
from itertools import count
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.logging import MMLogger
from mmengine.runner import Runner
from torch import nn

from ..config import check_config, fit_to_data
from ..config.compare import to_plain
from ..config.fit import follow_networks
from ..datasets import ImageDataset, build_dataset
from ..errors import UserError, check_count
from ..models.layers.stage import resolutions
from ..registry import RUNNERS
from ..storage import work_dir as folders
from ..storage.checkpoint import find_checkpoint, write_checkpoint
from ..storage.history import rewind_history
from ..storage.stored_model import load_exactly
from ..utils.files import atomic_write
from ..utils.hardware import keep_freed_memory
from ..utils.ranks import broadcast_object
from ..utils.seeds import reseed
from ..version import __version__
from .fine_tune import load_networks, stored_networks
from .plan import log_plan
from .process import join_ranks
from .resume import Resumed, check_changes, find_resumed

TRAINING = ('train_dataloader', 'train_cfg', 'optim_wrapper', 'param_scheduler')
_RUNS = count()
SCHEDULED = ('lr', 'betas', 'momentum', 'weight_decay')
RUNNER_KEYS = (*TRAINING, 'model', 'work_dir', 'val_dataloader', 'val_cfg', 'val_evaluator',
               'test_dataloader', 'test_cfg', 'test_evaluator', 'default_hooks', 'custom_hooks',
               'load_from', 'launcher', 'env_cfg', 'log_level', 'visualizer', 'default_scope',
               'randomness', 'experiment_name')


def default_work_dir(cfg: Config) -> str:
    return str(cfg.get('work_dir') or Path('work_dirs') / Path(cfg.filename or 'run').stem)


def _is_fine_tuning(cfg: Config, resumed: Resumed | None) -> bool:
    return resumed.meta['fine_tuning'] if resumed else bool(cfg.get('load_from'))


@RUNNERS.register_module()
class GANRunner(Runner):
    """Build it with :meth:`from_cfg`, which checks all that it can before any work.

    Args:
        dataset: The training data, or for a test the reference data.
        resumed: The checkpoint to go on from.
        notes: Lines for the plan.
        classes: The generator's class names, if they are not to be taken from the data.
    """
    _has_loaded: bool

    def __init__(self,
                 *args: Any,
                 dataset: ImageDataset,
                 resumed: Resumed | None = None,
                 notes: dict[str, list[str]] | None = None,
                 classes: list[str] | None = None,
                 **kwargs: Any) -> None:
        self.dataset, self.resumed, self.notes = dataset, resumed, notes or {}
        self._lock: Any = None
        super().__init__(*args, **kwargs)
        self.logger.handlers[0].setLevel(self._console_level)
        self.classes = (classes or dataset.classes) if self.model.num_classes else []
        if self.classes and self.classes == dataset.classes:
            self.model.class_weights.copy_(dataset.labels.bincount(minlength=len(self.classes)))

    @classmethod
    def from_cfg(cls, cfg: Config) -> 'GANRunner':
        cfg = copy.deepcopy(cfg)
        check_config(cfg)
        cfg.work_dir = default_work_dir(cfg)
        resumed = find_resumed(cfg)
        earlier = resumed.config['model'] if resumed else {}
        if cfg.get('load_from') and not resumed:
            cfg.load_from = str(find_checkpoint(cfg.load_from))
            earlier = stored_networks(Path(cfg.load_from))
        folders.check_free(Path(cfg.work_dir), resumed.path if resumed else None)

        if 'size' in cfg.train_dataloader.dataset:
            resolutions(cfg.train_dataloader.dataset.size)  # Refuses a bad size before decoding.
        # Before the ranks meet, so that a long first decoding cannot time them out.
        dataset = build_dataset(cfg.train_dataloader.dataset)
        if Path(cfg.work_dir).resolve().is_relative_to(dataset.source):
            raise UserError(f'The work directory lies inside {dataset.path}, so samples would '
                            'become training data. Choose another --work-dir.')
        source = 'As in the checkpoint' if earlier else 'From scratch'
        notes = {source: follow_networks(cfg, earlier)}
        notes['Chosen from the data'] = fit_to_data(cfg, dataset, _is_fine_tuning(cfg, resumed))
        cfg.randomness = cfg.get('randomness') or {}
        if resumed:
            if cfg.randomness.get('seed') is None:
                cfg.randomness.seed = resumed.meta['seed']
            notes['Changed on resume'] = check_changes(resumed, cfg, dataset)
        return cls.assemble(cfg, dataset=dataset, resumed=resumed, notes=notes)

    @classmethod
    def assemble(cls, cfg: Config, **extra: Any) -> 'GANRunner':
        """The Runner of a config that is already checked and complete."""
        arguments = {
            key: copy.deepcopy(cfg[key])
            for key in RUNNER_KEYS
            if cfg.get(key) is not None
        }
        # MMEngine keeps one logger and visualiser for each name, and tells names apart by
        # the second only, so a quick second run would write into the first one's directory.
        name = cfg.get('experiment_name') or Path(cfg.filename or 'run').stem
        arguments['experiment_name'] = f'{name}_{next(_RUNS)}'
        return cls(**arguments, **extra, cfg=cfg)

    # Set-up.

    def setup_env(self, env_cfg: dict) -> None:
        if self.distributed and not is_distributed():
            join_ranks(self.launcher, **env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)
        if not torch.cuda.is_available():
            keep_freed_memory()
        if self.rank == 0 and self._train_loop is not None:
            self._lock = folders.lock(Path(self.work_dir))
            folders.check_free(Path(self.work_dir), self.resumed.path if self.resumed else None)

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

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        """No wrapper: :class:`GANOptimWrapper` keeps the ranks in step."""
        return model.to('cpu' if get_device() == 'mps' else get_device())

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        """Only those in the config; None switches one off.

        MMEngine's own would read the device every iteration, and keep every value.
        """
        for hook in filter(None, (hooks or {}).values()):
            self.register_hook(hook)

    def build_param_scheduler(self, scheduler: Any) -> dict:
        built = super().build_param_scheduler(scheduler)
        if any(each.by_epoch for group in built.values() for each in group):
            raise UserError('A GAN trains by iteration: give each param_scheduler by_epoch=False.')
        return built

    def dump_config(self) -> None:
        """Left to :meth:`train`, so that a refused launch changes nothing."""

    def train(self) -> nn.Module:
        try:
            return super().train()
        finally:
            self.visualizer.close()
            if self._lock:
                self._lock.close()

    def load_or_resume(self) -> None:
        if self._has_loaded:
            return
        start = self.resumed.meta['iter'] if self.resumed else 0
        if (first := broadcast_object(start)) != start:
            raise UserError(f'This node would start at iteration {start} and the first node at '
                            f'{first}. Nodes must share the work directory.')
        if self.resumed:
            self._restore(self.resumed)
        elif self._load_from:
            self.load_checkpoint(self._load_from)
        self._has_loaded = True
        if self._train_loop is not None:
            self._start_work_dir()
            log_plan(self)

    @master_only
    def _start_work_dir(self) -> None:
        folder = Path(self.work_dir)
        if kept := folders.set_aside_later(folder, self.iter, self.timestamp):
            self.logger.warning(f'Later checkpoints were moved to {kept}.')
        rewind_history(folder, self.iter)
        path = folder / f'{Path(self.cfg.filename or "config").stem}.py'
        if not (self.cfg.filename and path.resolve() == Path(self.cfg.filename).resolve()):
            with atomic_write(path) as file:
                file.write(self.cfg.pretty_text.encode())

    # Checkpoints.

    def snapshot(self) -> dict:
        """All that the run needs to go on, as tensors and plain data."""
        self.model.averaged_generator()
        schedulers = self.param_schedulers or {}
        meta = dict(
            iter=self.model.iteration,
            images_seen=self.model.images_seen,
            scored_iter=self.train_loop.scored_iter,
            seed=self.seed,
            fine_tuning=_is_fine_tuning(self.cfg, self.resumed),
            classes=self.classes,
            data=dict(
                path=self.dataset.path,
                images=len(self.dataset),
                size=self.dataset.size,
                fingerprint=self.dataset.fingerprint),
            version=__version__)
        checkpoint = dict(
            meta=meta,
            config=to_plain(self.cfg.to_dict()),
            state_dict=dict(self.model.state_dict()),
            optimizer={
                name: wrapper.optimizer.state_dict()['state']
                for name, wrapper in self.optim_wrapper.items()
            },
            param_schedulers={
                name: [each.state_dict()
                       for each in group]
                for name, group in schedulers.items()
            },
            scheduled={
                name: [{
                    key: group[key]
                    for key in SCHEDULED
                    if key in group
                }
                       for group in self.optim_wrapper[name].optimizer.param_groups]
                for name in schedulers
            })
        self.call_hook('before_save_checkpoint', checkpoint=checkpoint)
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        write_checkpoint(self.snapshot(), Path(out_dir) / filename)

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> None:
        """Start from another run's networks, with new optimisers and a new ADA."""
        reseed(self.seed)
        self.notes['Started from'] = load_networks(self.model, find_checkpoint(filename),
                                                   self.classes, self.train_loop.imitation_steps,
                                                   self.train_loop.layout.micro)

    def resume(self, *args: Any, **kwargs: Any) -> None:
        raise UserError('Set cfg.resume, and cfg.load_from if need be, before building the Runner.')

    def _restore(self, resumed: Resumed) -> None:
        state, meta = resumed.state, resumed.meta
        load_exactly(self.model, state['state_dict'])
        self.model.iteration = self.train_loop.iter = meta['iter']
        self.model.images_seen = meta['images_seen']
        self.train_loop.scored_iter = meta['scored_iter']
        for name, wrapper in self.optim_wrapper.items():
            # Only the moments are restored. The rates are those of today's config.
            optimizer = wrapper.optimizer
            optimizer.load_state_dict({**optimizer.state_dict(), 'state': state['optimizer'][name]})
        for name, group in (self.param_schedulers or {}).items():
            for scheduler, saved in zip(group, state['param_schedulers'][name], strict=True):
                scheduler.load_state_dict(saved)
            for settings, saved in zip(
                    self.optim_wrapper[name].optimizer.param_groups,
                    state['scheduled'][name],
                    strict=True):
                settings.update(saved)
        self.call_hook('after_load_checkpoint', checkpoint={**state, 'meta': meta})
        state.clear()
