"""An optimiser for each player."""
import inspect
import pkgutil
from importlib.util import find_spec

import torch
from mmengine.dist import all_reduce, get_world_size
from mmengine.optim import (
    DefaultOptimWrapperConstructor,
    OptimWrapper,
    OptimWrapperDict,
)
from mmengine.utils import digit_version
from torch import Tensor, nn

from ..models.gans.gan import GAN
from ..registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS
from ..utils.settings import ABSENT, leaves, replaced
from .soap import SOAP

# MMEngine calls this for a paramwise_cfg, and Python 3.14 has removed it.
vars(pkgutil).setdefault('find_loader', find_spec)


@OPTIM_WRAPPERS.register_module()
class GANOptimWrapper(OptimWrapper):
    """Averages gradients over the ranks, and skips a step whose gradient is not finite.

    It takes the place of DistributedDataParallel, whose reducer suits neither R1's
    second derivatives nor a network that is run several times for one loss. A NaN on one
    rank reaches all of them in the average, so they skip together.
    """

    def step(self, weights: list[Tensor], gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Step by this rank's ``gradient``, which is that of all ``weights`` as one vector.

        Returns its norm, and 1 if the step was skipped or 0, both on the device.
        """
        if get_world_size() > 1:
            all_reduce(gradient, 'mean')
        for weight, grad in zip(weights, gradient.split([w.numel() for w in weights]), strict=True):
            weight.grad = grad.view_as(weight)

        # Adam squares the gradient, so the squares must be finite too.
        norm = gradient.dot(gradient).sqrt()
        is_bad = ~norm.isfinite()
        skipped = is_bad.float()
        if self.clip_grad_kwargs:  # MMEngine's own step would read the norm from the device.
            self.clip_func(weights, **self.clip_grad_kwargs)
        is_soap_on_a_gpu = isinstance(self.optimizer, SOAP) and not gradient.is_cpu
        if is_soap_on_a_gpu:
            gradient.masked_fill_(is_bad, 0)
        if is_soap_on_a_gpu or self.optimizer.defaults.get('fused'):
            self.optimizer.found_inf = skipped  # The step reads this on the device.
            self.optimizer.step()
        elif not is_bad:
            self.optimizer.step()
        self.optimizer.zero_grad()
        return norm, skipped


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GANOptimWrapperConstructor:
    """Builds ``optim_wrapper``: ``generator``, ``discriminator``, and each extra one by name."""

    def __init__(self, optim_wrapper_cfg: dict, paramwise_cfg: None = None) -> None:
        self.cfg = optim_wrapper_cfg

    def __call__(self, model: GAN) -> OptimWrapperDict:
        wrappers = dict(generator=_build(model.generator, self.cfg['generator'], 1.0))
        for name, adversary in model.adversaries.items():
            # Lazy regularisers add steps. As StyleGAN2 does, shrink the rate and lengthen
            # Adam's memory to match: by 16 / 17 for an interval of 16.
            ratio = 1 / (1 + sum(1 / interval for interval in adversary.lazy_intervals))
            wrappers[name] = _build(adversary.discriminator, self.cfg[name], ratio)
        return OptimWrapperDict(**wrappers)


def _build(player: nn.Module, cfg: dict, ratio: float) -> OptimWrapper:
    cfg = {'type': 'stransgan_mm.GANOptimWrapper', **cfg, 'optimizer': dict(cfg['optimizer'])}
    options = cfg['optimizer']
    if isinstance(options['type'], str):  # MMEngine's constructor would not look in our registry.
        options['type'] = OPTIMIZERS.get(options['type'])
    accepted = inspect.signature(options['type']).parameters
    can_fuse = next(player.parameters()).is_cuda or digit_version(torch.__version__) >= (2, 4)
    if 'fused' in accepted and can_fuse and not options.get('foreach'):
        options.setdefault('fused', True)
    if 'betas' in options:
        options['betas'] = tuple(float(beta) for beta in options['betas'])
    paramwise = cfg.pop('paramwise_cfg', None)
    if paramwise and 'weight_decay' in accepted:  # MMEngine's constructor wants it written out.
        options.setdefault('weight_decay', accepted['weight_decay'].default)
    elif paramwise:  # Any multiple of no decay is none.
        for key in [key for key, _ in leaves(paramwise) if key[-1].endswith('decay_mult')]:
            paramwise = replaced(paramwise, key, ABSENT)
    wrapper = DefaultOptimWrapperConstructor(cfg, paramwise)(player)
    for group in wrapper.param_groups:
        group['lr'] *= ratio
        if 'betas' in group:
            group['betas'] = tuple(beta**ratio for beta in group['betas'])
    return wrapper
