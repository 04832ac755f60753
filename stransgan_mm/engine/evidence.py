"""What one step computes, in a form that compares across devices, precisions and fast paths."""
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ..models import ADA, GAN
from ..models.gans.gan import LAZY, trained_weights
from ..models.gans.preprocessor import Batch
from ..utils.hardware import widen
from ..utils.images import premultiplied
from ..utils.seeds import reseed

Evidence = dict[str, dict[str, Tensor]]  # For each part of the step, vectors by name.
ADA_P = 0.6  # A new run's is 0, which would leave the augmentation untested.
# The relative error of a vector that is next to nothing, or of very few values, is mostly chance.
NEGLIGIBLE, FEWEST_VALUES = 1e-3, 16


class Difference(NamedTuple):
    """The largest relative error in one part, the vector that has it, and the median error."""
    error: float
    name: str
    median: float


def collect(model: GAN, batch: Batch, seed: int = 0) -> Evidence:
    """The outputs and gradients of the generator, each augmentation and each phase.

    The first two have a fixed direction for their gradients. That keeps a discriminator's
    rounding, which is much the larger, out of them.
    """
    evidence = {}
    with _left_as_found(model):
        reseed(seed)
        weights = trained_weights(model.generator)
        images = model.generate(*model.draw_inputs(len(batch.images)))
        gradients = torch.autograd.grad(images, weights, _direction(images), allow_unused=True)
        layers = _by_layer(model.generator, gradients)
        evidence['the generator'] = {'its images': images.detach(), **layers}
        for player, adversary in model.adversaries.items():
            if len(adversary.augment):
                images = premultiplied(batch.images).detach().requires_grad_()
                augmented = adversary.compiled.get('augment', adversary.augment)(images)
                gradient, = torch.autograd.grad(augmented, images, _direction(augmented))
                found = {'its images': augmented.detach(), "the images' gradient": gradient}
                evidence[f'the augmentation for {player!r}'] = found
        for phase in model.phases:
            vectors, log = model.gradients(phase, batch)
            for player, vector in vectors.items():
                sizes = [weight.numel() for weight in trained_weights(model.players[player])]
                loss = phase.removeprefix(LAZY) if phase.startswith(LAZY) else 'the loss'
                evidence[f'{loss} of {player!r}'] = _by_layer(model.players[player],
                                                              vector.split(sizes))
            losses = [value for name, value in log.items() if name.startswith('loss_')]
            # A loss may well be near zero, so its error counts against 1 as well.
            evidence.setdefault('the losses', {})[phase] = 1 + torch.stack(losses).abs()
    return tree_map_only(Tensor, lambda x: x.to('cpu', torch.float32).flatten(), evidence)


def differences(found: Evidence, expected: Evidence) -> dict[str, Difference]:
    """A value that is not finite gives an infinite error, unless it is expected."""
    worst = {}
    for part, vectors in expected.items():
        norms = {name: float(x.norm()) for name, x in vectors.items() if x.isfinite().all()}
        floor = NEGLIGIBLE * max(norms.values(), default=0) + torch.finfo().tiny
        errors = {
            name:
            float((found[part][name] - vectors[name]).norm().nan_to_num(math.inf, math.inf)) /
            (norm + floor)
            for name, norm in norms.items()
        }
        if errors:
            name = max(errors, key=errors.__getitem__)
            worst[part] = Difference(errors[name], name, median(errors.values()))
    return worst


def _direction(like: Tensor) -> Tensor:
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(0)).to(like)


def _by_layer(network: nn.Module, gradients: Any) -> dict[str, Tensor]:
    names = [name for name, weight in network.named_parameters() if weight.requires_grad]
    layers = defaultdict(list)
    for name, gradient in zip(names, gradients, strict=True):
        if gradient is not None:
            layers[name.rpartition('.')[0] or name].append(gradient.flatten())
    joined = {f'the gradient of {name}': torch.cat(parts) for name, parts in layers.items()}
    return {name: vector for name, vector in joined.items() if len(vector) >= FEWEST_VALUES}


@contextmanager
def _left_as_found(model: GAN) -> Iterator[None]:
    """A pass changes some buffers, such as a spectral norm's."""
    with kept_buffers(model):
        for module in model.modules():
            if isinstance(module, ADA):
                module.p.fill_(ADA_P)
        yield


@contextmanager
def kept_buffers(model: nn.Module) -> Iterator[None]:
    before = [(buffer, buffer.clone()) for buffer in model.buffers() if buffer.is_floating_point()]
    try:
        yield
    finally:
        for buffer, value in before:
            buffer.copy_(value)


class DrawsOnTheCPU(TorchDispatchMode):
    """In this context, a seed gives the same random numbers on every device and precision."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # Attention is tagged for its dropout, which is off.
        if torch.Tag.nondeterministic_seeded not in func.tags or 'attention' in func.__name__:
            return func(*args, **kwargs)
        first = next((x for x in args if isinstance(x, Tensor)), None)
        device = kwargs.get('device') or (first.device if first is not None else 'cpu')
        moved = tree_map_only(Tensor, _on_the_cpu, args)
        drawn = func(*moved, **kwargs | ({'device': 'cpu'} if 'device' in kwargs else {}))
        if first is not None and func.overloadpacket.__name__.endswith('_'):
            return first.copy_(drawn)

        def returned(x: Tensor) -> Tensor:
            was_widened = first is not None and first.is_floating_point() and x.is_floating_point()
            return x.to(device, first.dtype if first is not None and was_widened else x.dtype)

        return tree_map_only(Tensor, returned, drawn)


def _on_the_cpu(x: Tensor) -> Tensor:
    return (widen(x) if x.is_floating_point() else x).cpu().contiguous()
