"""A Runner's state as a checkpoint, and back."""
from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.schema import Checkpoint, Meta
from ..storage.weights import load_exactly
from ..version import __version__

if TYPE_CHECKING:
    from .runner import GANRunner

SCHEDULED = ('lr', 'betas', 'momentum', 'weight_decay')


def snapshot(runner: GANRunner) -> Checkpoint:
    """All that the run needs to go on."""
    model, settings = runner.model, runner.stored_settings
    model.averaged_generator()
    wrappers = runner.optim_wrapper
    schedulers = runner.param_schedulers or {}
    checkpoint = Checkpoint(
        meta=Meta(
            iter=model.iteration,
            images_seen=model.images_seen,
            scored_iter=runner.train_loop.scored_iter,
            schedule=runner.train_loop.schedule.state_dict(),
            fast_paths=runner.train_loop.fast_paths,
            trained_against=runner.plan.trained_against,
            seed=runner.seed,
            fine_tuning=runner.plan.fine_tuning,
            classes=runner.classes,
            data=settings['meta']['data'],
            version=__version__),
        config=settings['config'],
        origin=settings['origin'],
        networks=settings['networks'],
        state_dict=dict(model.state_dict()),
        optimizer={
            name: each.optimizer.state_dict()['state']
            for name, each in wrappers.items()
        },
        param_schedulers={
            name: [each.state_dict()
                   for each in group]
            for name, group in schedulers.items()
        },
        scheduled={name: list(map(_rates, wrappers[name].param_groups))
                   for name in schedulers})
    runner.call_hook('before_save_checkpoint', checkpoint=checkpoint)
    return checkpoint


def _rates(group: dict) -> dict:
    return {key: group[key] for key in SCHEDULED if key in group}


def restore(runner: GANRunner, checkpoint: Checkpoint) -> None:
    """The weights, and for training all the rest, after which the tensors are let go."""
    model, meta = runner.model, checkpoint['meta']
    load_exactly(model, checkpoint['state_dict'])
    model.iteration, model.images_seen = meta['iter'], meta['images_seen']
    if not runner.is_training:
        return
    runner.train_loop.iter, runner.train_loop.scored_iter = meta['iter'], meta['scored_iter']
    runner.train_loop.fast_paths = meta.get('fast_paths', {})
    if 'schedule' in meta:
        runner.train_loop.schedule.load_state_dict(meta['schedule'])
    for name, wrapper in runner.optim_wrapper.items():
        # Only the moments are restored. The rates are the plan's.
        state = {**wrapper.optimizer.state_dict(), 'state': checkpoint['optimizer'][name]}
        wrapper.optimizer.load_state_dict(state)
    for name, schedulers in (runner.param_schedulers or {}).items():
        for scheduler, saved in zip(schedulers, checkpoint['param_schedulers'][name], strict=True):
            scheduler.load_state_dict(saved)
        # With paramwise_cfg, a last group holds the base rate. Format 1 did not store that one.
        groups = runner.optim_wrapper[name].param_groups
        for group, rates in zip(groups, checkpoint['scheduled'][name], strict=False):
            group.update(rates)
    runner.call_hook('after_load_checkpoint', checkpoint=checkpoint)
    checkpoint['state_dict'].clear()
    checkpoint['optimizer'].clear()
