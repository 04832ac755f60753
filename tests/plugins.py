"""Components that tests load through `custom_imports`."""
import os
import signal
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.logging import MessageHub
from mmengine.visualization import LocalVisBackend

from stransgan_mm.evaluation import Metric
from stransgan_mm.registry import HOOKS, METRICS, VISBACKENDS


@HOOKS.register_module()
class Spy(Hook):
    """Saves what each rank saw and drew, and its weights at the end."""

    def before_train(self, runner):
        self.images, self.noise = [], []
        runner.model.generator.register_forward_pre_hook(
            lambda _, inputs: self.noise.append(inputs[0]))

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.images += [batch['img'] for batch in data_batch]

    def after_train(self, runner):
        state = dict(runner.model.named_parameters()) | runner.model.augment.state_dict()
        seen = dict(images=torch.cat(self.images), noise=torch.cat(self.noise), state=state)
        torch.save(seen, Path(runner.work_dir) / f'rank{runner.rank}.pt')


@HOOKS.register_module()
class Fault(Hook):
    """Does `what` on one rank, in the iterations from `start` to before `stop`."""

    def __init__(self, what, start, stop=10**9, rank=0):
        self.what, self.iterations, self.rank = what, range(start, stop), rank
        self.handles = []

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        while self.handles:
            self.handles.pop().remove()
        if runner.rank != self.rank or batch_idx not in self.iterations:
            return
        if self.what == 'nan':
            stem = runner.model.generator.stem
            self.handles.append(stem.register_forward_hook(lambda _, __, out: out * torch.nan))
        elif self.what == 'raise':
            raise RuntimeError('the cause of it all')
        elif self.what == 'oom':
            raise torch.cuda.OutOfMemoryError('CUDA out of memory')
        elif self.what == 'collapse':
            for generator in runner.model.generator, runner.model.generator_ema:
                for parameter in generator.to_rgb.parameters():
                    parameter.data.zero_()
                generator.to_rgb.out.bias.data.fill_(5)
        else:
            os.kill(os.getpid(), signal.Signals[self.what])


@METRICS.register_module()
class Scripted(Metric):
    """A metric of a user's, which gives these scores in turn and says nothing of its direction."""

    def __init__(self, scores):
        self.scores = iter(scores)

    def names(self, extractor):
        return ['mine']

    def compute(self, fake, real):
        return [next(self.scores)]


@METRICS.register_module()
class ScriptedQuality(Scripted):
    higher_is_better = True


@VISBACKENDS.register_module()
class BrokenBackend(LocalVisBackend):

    def fail(self, *args, **kwargs):
        raise ConnectionError('the dashboard is down')

    add_config = add_image = add_scalars = close = fail


@HOOKS.register_module()
class HubReader(Hook):
    """Reads the message hub as the hooks of other OpenMMLab projects do."""

    def before_train(self, runner):
        self.seen = []

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        scalars = MessageHub.get_current_instance().log_scalars
        self.seen.append(({name: each.current() for name, each in scalars.items()}, outputs))


@HOOKS.register_module()
class FailsAfter(Hook):
    priority = 'HIGH'

    def __init__(self, done):
        self.done = done

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        if batch_idx + 1 == self.done:
            raise KeyError('a slip in a hook')
