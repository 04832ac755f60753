"""The GAN: a generator against one or more discriminators, and one iteration of training."""
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from mmengine.dist import get_world_size
from mmengine.model import BaseModel
from mmengine.optim import OptimWrapperDict
from torch import Tensor, nn

from ...errors import UserError, check_choice
from ...registry import MODELS
from ...utils.hardware import has_bf16
from ..networks import build_generator
from .adversary import Adversary, Log
from .preprocessor import Batch

LAZY = 'lazy '  # Begins the name of a phase of lazy regularisers.
Losses = tuple[dict[str, Tensor], Log]  # What each player minimises, and what to log.
Gradients = tuple[dict[str, Tensor], Log]  # Each player's as one vector, and what to log.


class Phase(NamedTuple):
    """A step of the players in ``objective``, on every ``interval``-th iteration."""
    objective: Callable[[Batch], Losses]
    interval: int = 1


def short_name(player: str) -> str:
    """What the log calls a player."""
    return dict(generator='g', discriminator='d').get(player, player)


def _combined(terms: Iterable[tuple[str, tuple[Tensor, Log]]]) -> Losses:
    """Add up each player's terms."""
    losses: dict[str, Tensor] = {}
    log: Log = {}
    for player, (loss, values) in terms:
        losses[player] = losses[player] + loss if player in losses else loss
        log |= values
    return losses, log


def trained_weights(network: nn.Module) -> list[Tensor]:
    return [weight for weight in network.parameters() if weight.requires_grad]


@contextmanager
def _frozen(weights: list[Tensor]) -> Iterator[None]:
    try:
        for weight in weights:
            weight.requires_grad_(False)
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


def _freeze_first(network: Any, count: int) -> None:
    layers = [layer for layer in network.modules() if list(layer.parameters(recurse=False))]
    if not 0 <= count < len(layers):
        raise UserError(
            f'model.freeze_layers is {count}, and the discriminator has {len(layers)} layers.')
    for layer in layers[:count]:
        for weight in layer.parameters(recurse=False):
            weight.requires_grad_(False)


@MODELS.register_module()
class GAN(BaseModel):
    """Trains any registered generator against any registered discriminators.

    Args:
        discriminator: The main one. It, ``loss``, ``regularizers`` and ``augment`` are the
            arguments of an :class:`Adversary` of weight 1.
        extra_discriminators: Further adversaries, each under the name of its ``optim_wrapper``.
            None switches an inherited one off.
        ema: The arguments of :class:`GeneratorEMA`.
        fake_labels: 'data' draws classes as often as the data has them; or 'uniform'.
        updates: 'alternating' shows the discriminator new fakes from the updated generator.
            'simultaneous' takes both gradients from one set of fakes, which spares a forward
            pass of each network.
        precision: 'fp32', 'bf16', or 'auto' for bf16 where the hardware has it.
        compile: Whether the networks run through ``torch.compile``. Like ``triton``, this is a fast
            path: training uses it only if it agrees with the plain path, and with 'auto' only on
            a GPU, if it is also the quicker there.
        triton: Whether the generator's windows and narrow MLPs use our Triton kernels on a GPU.
        freeze_layers: How many of the discriminator's first layers are not trained.
    """
    class_weights: Tensor

    def __init__(self,
                 generator: dict,
                 discriminator: dict | None = None,
                 loss: dict | None = None,
                 regularizers: dict[str, dict | None] | None = None,
                 augment: dict | list[dict] | None = None,
                 ema: dict | None = None,
                 fake_labels: str = 'data',
                 precision: str = 'auto',
                 compile: bool | str = 'auto',
                 triton: bool | str = 'auto',
                 freeze_layers: int = 0,
                 data_preprocessor: dict | None = None,
                 updates: str = 'alternating',
                 extra_discriminators: dict[str, dict | None] | None = None) -> None:
        super().__init__(MODELS.build({'type': 'GANDataPreprocessor', **(data_preprocessor or {})}))
        check_choice('fake_labels', fake_labels, ('data', 'uniform'))
        check_choice('precision', precision, ('auto', 'bf16', 'fp32'))
        check_choice('updates', updates, ('alternating', 'simultaneous'))
        self.fake_labels, self.precision, self.updates = fake_labels, precision, updates

        self.generator: Any = build_generator(generator)
        self.generator_ema = deepcopy(self.generator).requires_grad_(False).eval()
        main = Adversary(discriminator, loss, 1.0, augment, regularizers)
        self.discriminator, self.loss = main.discriminator, main.loss
        self.regularizers, self.augment = main.regularizers, main.augment
        extras = {
            name: MODELS.build({
                'type': 'Adversary',
                **cfg
            })
            for name, cfg in (extra_discriminators or {}).items()
            if cfg
        }
        self.extra_discriminators = nn.ModuleDict(extras)
        self.adversaries: dict[str, Adversary] = dict(discriminator=main, **extras)
        for name, adversary in self.adversaries.items():
            adversary.autocast = self.autocast
            adversary.suffix = '' if adversary is main else f'_{name}'
        if freeze_layers:
            _freeze_first(self.discriminator, freeze_layers)
        self.fast_paths = dict(triton=triton, compile=compile)
        for name, setting in self.fast_paths.items():
            if not isinstance(setting, bool):
                check_choice(name, setting, ('auto', ))
        # What they put in the place of some layers' methods, and of the generator.
        self.overrides: dict[nn.Module, tuple[str, Callable]] = {}
        self.compiled: dict[str, Callable] = {}
        self.ema = MODELS.build({'type': 'GeneratorEMA', **(ema or {})})

        self.num_classes = getattr(self.generator, 'num_classes', 0)
        self.register_buffer('class_weights', torch.ones(self.num_classes), persistent=False)
        self.iteration = self.images_seen = 0
        self._ema_settled = True

    # One iteration.

    def train_step(self, data: Sequence[dict], optim_wrapper: OptimWrapperDict) -> Log:
        """Update every player once, on this rank's micro-batches of the total batch.

        The values to log are left on the device.
        """
        batches = [self.prepare(part) for part in data]
        total = sum(len(batch.images) for batch in batches) * get_world_size()
        log: Log = {}
        for name, phase in self.phases.items():
            if self.iteration % phase.interval == 0:
                log |= self._update(optim_wrapper, batches, name)

        self.ema.update(
            list(self.generator_ema.parameters()), list(self.generator.parameters()), total,
            self.images_seen)
        self._ema_settled = False
        for adversary in self.adversaries.values():
            log |= adversary.adapt(log, total, self.iteration)
        self.iteration += 1
        self.images_seen += total
        return log

    def prepare(self, data: dict) -> Batch:
        batch = self.data_preprocessor(data, training=True)
        return batch if self.num_classes else batch._replace(labels=None)

    @property
    def phases(self) -> dict[str, Phase]:
        if self.updates == 'simultaneous':
            found = dict(both=Phase(self.both_losses))
        else:
            found = dict(g=Phase(self.generator_loss), d=Phase(self.discriminator_loss))
        for player, adversary in self.adversaries.items():
            for interval in adversary.lazy_intervals:
                name = '+'.join(adversary.regularizers_at(interval)) + adversary.suffix
                found[LAZY + name] = Phase(partial(self.lazy_loss, player, interval), interval)
        return found

    def generator_loss(self, real: Batch) -> Losses:
        fake, terms = self._generate(real), []
        for adversary in self.adversaries.values():
            # A compiled backward pass would find the gradient of every weight that takes one.
            with _frozen(trained_weights(adversary.discriminator) if adversary.compiled else []):
                fake_logits = adversary(fake).logits
                real_logits = adversary(real).logits if adversary.loss.paired else None
            terms.append(('generator', adversary.generator_loss(fake_logits, real_logits)))
        return _combined(terms)

    def discriminator_loss(self, real: Batch) -> Losses:
        fake, terms = cache(partial(torch.no_grad()(self._generate), real)), []
        for name, adversary in self.adversaries.items():
            on_real = adversary.detached_pass('real', real)
            on_fake = adversary.detached_pass('fake', fake())
            terms.append((name, adversary.discriminator_loss(dict(real=on_real, fake=on_fake))))
        return _combined(terms)

    def both_losses(self, real: Batch) -> Losses:
        fake, terms = cache(partial(self._generate, real)), []
        for name, adversary in self.adversaries.items():
            on_real = adversary.detached_pass('real', real)
            on_fake = adversary(fake(), adversary.gradient_penalties('fake'))
            terms.append((name, adversary.discriminator_loss(dict(real=on_real, fake=on_fake))))
            terms.append(('generator', adversary.generator_loss(on_fake.logits, on_real.logits)))
        return _combined(terms)

    def lazy_loss(self, name: str, interval: int, real: Batch) -> Losses:
        adversary, passes = self.adversaries[name], {}
        for side in adversary.sides_at(interval):
            with torch.no_grad():
                batch = real if side == 'real' else self._generate(real)
            passes[side] = adversary.detached_pass(side, batch, interval)
        penalties = adversary.penalties(passes, interval)
        return {name: interval * torch.stack(list(penalties.values())).sum()}, penalties

    def gradients(self, phase: str, batch: Batch) -> Gradients:
        """Of one micro-batch. They come from autograd, and no weight's ``grad`` is set."""
        losses, log = self.phases[phase].objective(batch)
        vectors = {}
        for done, (player, loss) in enumerate(losses.items(), 1):
            weights = trained_weights(self.players[player])
            found = torch.autograd.grad(
                loss, weights, retain_graph=done < len(losses), allow_unused=True)
            vectors[player] = torch.cat([
                (torch.zeros_like(weight) if grad is None else grad).flatten()
                for weight, grad in zip(weights, found, strict=True)
            ])
        return vectors, {name: value.detach() for name, value in log.items()}

    def _update(self, optimizers: OptimWrapperDict, batches: list[Batch], phase: str) -> Log:
        """One step for each player in the phase, on its mean over the micro-batches."""
        vectors, log = self.gradients(phase, batches[0])
        for batch in batches[1:]:
            more_vectors, more_log = self.gradients(phase, batch)
            for player, vector in more_vectors.items():
                vectors[player] += vector
            log = {name: value + more_log[name] for name, value in log.items()}
        if len(batches) > 1:
            torch._foreach_div_(list(vectors.values()), len(batches))
            log = {name: value / len(batches) for name, value in log.items()}
        for player, vector in vectors.items():
            name = phase.removeprefix(LAZY) if phase.startswith(LAZY) else short_name(player)
            outcome = optimizers[player].step(trained_weights(self.players[player]), vector)
            log[f'grad_norm_{name}'], log[f'skipped_{name}'] = outcome
        return log

    def _generate(self, real: Batch) -> Batch:
        noise, labels = self.draw_inputs(len(real.images))
        if self.num_classes and any(each.loss.paired for each in self.adversaries.values()):
            labels = real.labels
        return Batch(self.generate(noise, labels), labels)

    def generate(self, noise: Tensor, labels: Tensor | None) -> Tensor:
        """Images from the generator in training, by the fast paths that are in use."""
        with self.autocast():
            return self.compiled.get('generator', self.generator)(noise, labels)

    def autocast(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, torch.bfloat16) if self.uses_bf16 else nullcontext()

    # What the engine asks for.

    @property
    def players(self) -> dict[str, nn.Module]:
        discriminators = {name: each.discriminator for name, each in self.adversaries.items()}
        return dict(generator=self.generator, **discriminators)

    @property
    def device(self) -> torch.device:
        return self.class_weights.device

    @property
    def uses_bf16(self) -> bool:
        if self.precision == 'auto':
            return has_bf16(self.device)
        return self.precision == 'bf16'

    @property
    def lazy_intervals(self) -> list[int]:
        return sorted({n for each in self.adversaries.values() for n in each.lazy_intervals})

    def draw_inputs(self,
                    count: int,
                    stream: torch.Generator | None = None) -> tuple[Tensor, Tensor | None]:
        """Noise and labels for the generator."""
        weights = self.class_weights
        noise = weights.new_empty(count, self.generator.noise_size).normal_(generator=stream)
        if not self.num_classes:
            return noise, None
        # A weighted draw that, unlike torch.multinomial, never reads from the device.
        race = weights.new_empty(count, self.num_classes).exponential_(generator=stream)
        return noise, (race / weights if self.fake_labels == 'data' else race).argmin(1)

    def averaged_generator(self) -> nn.Module:
        """The EMA generator, ready to sample or to save."""
        if not self._ema_settled:
            self.ema.settle(self.generator_ema, self.generator, self.draw_inputs)
            self._ema_settled = True
        return self.generator_ema

    def init_weights(self) -> None:
        """Nothing to do: the networks initialise themselves when they are built."""

    def train(self, mode: bool = True) -> 'GAN':
        super().train(mode)
        self.generator_ema.eval()
        return self

    @torch.no_grad()
    def forward(self,
                inputs: Tensor,
                data_samples: Tensor | None = None,
                mode: str = 'predict') -> Tensor:
        """Images from the averaged generator, for noise and optional labels."""
        return self.averaged_generator()(inputs, data_samples)
