"""What one step computes, in a form that compares across devices, precisions and fast paths."""
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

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
Errors = dict[str, dict[str, float]]  # Relative ones, for each of those.
ADA_P = 0.6  # A new run's is 0, which would leave the augmentation untested.
# The relative error of a vector that is next to nothing, or of very few values, is mostly chance.
NEGLIGIBLE, FEWEST_VALUES = 1e-3, 16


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


def errors_of(found: Evidence, expected: Evidence) -> Errors:
    """A value that is not finite gives an infinite error, unless it is expected."""
    errors: Errors = {}
    for part, vectors in expected.items():
        norms = {name: float(x.norm()) for name, x in vectors.items() if x.isfinite().all()}
        floor = NEGLIGIBLE * max(norms.values(), default=0) + torch.finfo().tiny
        for name, norm in norms.items():
            distance = (found[part][name] - vectors[name]).norm().nan_to_num(math.inf, math.inf)
            errors.setdefault(part, {})[name] = float(distance) / (norm + floor)
    return errors


def largest(errors: Errors) -> float:
    return max((error for part in errors.values() for error in part.values()), default=0)


def first_fault(errors: Errors, tolerance: Callable[[str, str], float]) -> str | None:
    """In words. ``tolerance`` takes a part and a vector's name."""
    for part, each in errors.items():
        if faults := [name for name, error in each.items() if error > tolerance(part, name)]:
            name = max(faults, key=each.__getitem__)
            return f'in {part}, {name} is off by {each[name]:.0%}'
    return None


def rounding_of(model: GAN, batch: Batch, expected: Evidence) -> Errors:
    """How far each vector moves when the weights and the images change by a rounding's worth."""
    size, stream = 2**-9 if model.uses_bf16 else 2**-12, torch.Generator().manual_seed(0)

    def nudged(x: Tensor) -> Tensor:
        return x * (1 + size * torch.randn(x.shape, generator=stream).to(x))

    weights = [weight.data for player in model.players.values() for weight in player.parameters()]
    with kept(weights):
        for weight in weights:
            weight.copy_(nudged(weight))
        return errors_of(collect(model, batch._replace(images=nudged(batch.images))), expected)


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
    with kept(model.buffers()):
        for module in model.modules():
            if isinstance(module, ADA):
                module.p.fill_(ADA_P)
        yield


@contextmanager
def kept(tensors: Iterable[Tensor]) -> Iterator[None]:
    """They get their values back when the context ends."""
    before = [(x, x.clone()) for x in tensors if x.is_floating_point()]
    try:
        yield
    finally:
        for x, value in before:
            x.copy_(value)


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
