"""The GAN: two players, their losses, and one iteration of training."""
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from mmengine.dist import all_reduce, get_world_size
from mmengine.model import BaseModel
from mmengine.optim import OptimWrapperDict
from torch import Tensor, nn

from ...errors import UserError, check_choice
from ...registry import MODELS
from ...utils.hardware import has_bf16
from ..losses import DiscriminatorPass, Regularizer
from ..networks import build_discriminator, build_generator
from .accelerate import compile_blocks, use_triton
from .preprocessor import Batch

Log = dict[str, Tensor]
Losses = tuple[dict[str, Tensor], Log]  # What each player minimises, and what to log.
Passes = dict[str, DiscriminatorPass]  # Over 'real' and 'fake' images.
Regularizers = dict[str, Regularizer]


def trained_weights(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    held = (weight for group in optimizer.param_groups for weight in group['params'])
    return [weight for weight in held if weight.requires_grad]


def _backward(optimizers: OptimWrapperDict, losses: dict[str, Tensor], log: Log,
              parts: int) -> tuple[list[str], Log]:
    """Add one micro-batch's gradients. The players and the log come back, and no graph."""
    for done, (player, loss) in enumerate(losses.items(), 1):
        weights = trained_weights(optimizers[player].optimizer)
        optimizers[player].backward(loss / parts, inputs=weights, retain_graph=done < len(losses))
    return list(losses), {name: value.detach() / parts for name, value in log.items()}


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
    """Trains any registered generator against any registered discriminator.

    Args:
        discriminator: May be left out of a model that only samples.
        loss: The non-saturating loss by default.
        regularizers: Penalties on the discriminator, by the name to log them under.
            None switches an inherited one off.
        augment: One augmentation or a list, applied to all that the discriminator sees.
        ema: The arguments of :class:`GeneratorEMA`.
        fake_labels: 'data' draws classes as often as the data has them; or 'uniform'.
        updates: 'alternating' shows the discriminator new fakes from the updated generator.
            'simultaneous' takes both gradients from one set of fakes, which spares a forward
            pass of each network.
        precision: 'fp32', 'bf16', or 'auto' for bf16 where the hardware has it.
        compile: Whether to run the generator's blocks through ``torch.compile``. 'auto'
            does so on a GPU, unless ``triton`` is set.
        triton: Whether the generator's window attention uses our Triton kernel on a GPU.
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
                 triton: bool = False,
                 freeze_layers: int = 0,
                 data_preprocessor: dict | None = None,
                 updates: str = 'alternating') -> None:
        super().__init__(MODELS.build({'type': 'GANDataPreprocessor', **(data_preprocessor or {})}))
        check_choice('fake_labels', fake_labels, ('data', 'uniform'))
        check_choice('precision', precision, ('auto', 'bf16', 'fp32'))
        check_choice('updates', updates, ('alternating', 'simultaneous'))
        self.fake_labels, self.precision, self.updates = fake_labels, precision, updates

        self.generator: Any = build_generator(generator)
        self.generator_ema = deepcopy(self.generator).requires_grad_(False).eval()
        self.discriminator: Any = build_discriminator(discriminator) if discriminator else None
        if freeze_layers:
            _freeze_first(self.discriminator, freeze_layers)
        if triton:
            use_triton(self.generator)
        if not isinstance(compile, bool):
            check_choice('compile', compile, ('auto', ))
        self._to_compile = False if triton and compile == 'auto' else compile
        self.loss = MODELS.build(loss or dict(type='NonSaturatingLoss'))
        self.regularizers: Any = nn.ModuleDict({
            name: MODELS.build(cfg)
            for name, cfg in (regularizers or {}).items()
            if cfg
        })
        augments = [augment] if isinstance(augment, dict) else augment or []
        self.augment: Any = nn.Sequential(*map(MODELS.build, augments))
        self.ema = MODELS.build({'type': 'GeneratorEMA', **(ema or {})})

        self.num_classes = getattr(self.generator, 'num_classes', 0)
        self.register_buffer('class_weights', torch.ones(self.num_classes), persistent=False)
        self.iteration = self.images_seen = 0
        self._ema_settled = True

    # One iteration.

    def train_step(self, data: Sequence[dict], optim_wrapper: OptimWrapperDict) -> Log:
        """Update both players once, on this rank's micro-batches of the total batch.

        The values to log are left on the device.
        """
        self.accelerate()
        batches = [self.data_preprocessor(part, training=True) for part in data]
        total = sum(len(batch.images) for batch in batches) * get_world_size()
        update = partial(self._update, optim_wrapper, batches)

        if self.updates == 'simultaneous':
            log = update(self.both_losses)
        else:
            log = update(self.generator_loss) | update(self.discriminator_loss)
        for interval in self.lazy_intervals:
            if self.iteration % interval == 0:
                log |= update(partial(self.lazy_loss, interval), '+'.join(self._every(interval)))

        self.ema.update(
            list(self.generator_ema.parameters()), list(self.generator.parameters()), total,
            self.images_seen)
        self._ema_settled = False
        all_reduce(log['ada_r'], 'mean')
        for augment in self.augment:
            if hasattr(augment, 'adapt'):
                log |= augment.adapt(log['ada_r'], total, self.iteration)
        self.iteration += 1
        self.images_seen += total
        return log

    def generator_loss(self, real: Batch) -> Losses:
        fake_logits = self._discriminate(self._generate(real)).logits
        real_logits = self._discriminate(real).logits if self.loss.paired else None
        loss = self.loss.generator(fake_logits, real_logits)
        return dict(generator=loss), dict(loss_g=loss)

    def discriminator_loss(self, real: Batch) -> Losses:
        passes = self._detached_passes(real, ('real', 'fake'), self._every(1))
        return self._discriminator_loss_of(passes)

    def both_losses(self, real: Batch) -> Losses:
        passes = self._detached_passes(real, ('real', ), self._every(1))
        passes['fake'] = self._discriminate(self._generate(real))
        losses, log = self._discriminator_loss_of(passes)
        loss = self.loss.generator(passes['fake'].logits, passes['real'].logits)
        return dict(losses, generator=loss), dict(loss_g=loss, **log)

    def lazy_loss(self, interval: int, real: Batch) -> Losses:
        regularizers = self._every(interval)
        sides = sorted({side for each in regularizers.values() for side in each.sides})
        penalties = self._penalties(self._detached_passes(real, sides, regularizers), regularizers)
        return dict(discriminator=interval * torch.stack(list(penalties.values())).sum()), penalties

    def _discriminator_loss_of(self, passes: Passes) -> Losses:
        fake, real = passes['fake'].logits, passes['real'].logits
        loss = self.loss.discriminator(fake, real)
        penalties = self._penalties(passes, self._every(1))
        r = self.loss.real_margin(fake, real).nan_to_num().sign().mean()
        total = sum(penalties.values(), loss)
        return dict(discriminator=total), dict(loss_d=loss, ada_r=r, **penalties)

    def _update(self,
                optimizers: OptimWrapperDict,
                batches: list[Batch],
                objective: Callable[[Batch], Losses],
                phase: str | None = None) -> Log:
        """One step for each player in ``objective``, on its mean over the micro-batches."""
        log: Log = {}
        for batch in batches:
            players, values = _backward(optimizers, *objective(batch), parts=len(batches))
            for name, value in values.items():
                log[name] = log.get(name, 0) + value
        for player in players:
            name = phase or player[0]
            log[f'grad_norm_{name}'], log[f'skipped_{name}'] = optimizers[player].step()
            optimizers[player].zero_grad()
        return log

    # Passes through the networks.

    def _generate(self, real: Batch) -> Batch:
        noise, labels = self.draw_inputs(len(real.images))
        if self.loss.paired and self.num_classes:
            labels = real.labels
        with self.autocast():
            return Batch(self.generator(noise, labels), labels)

    def _logits(self, images: Tensor, labels: Tensor | None) -> Tensor:
        with self.autocast():
            return self.discriminator(images, labels if self.num_classes else None)

    def _discriminate(self, batch: Batch) -> DiscriminatorPass:
        augmented = self.augment(batch.images)
        return DiscriminatorPass(*batch, augmented, self._logits(augmented, batch.labels))

    def _detached_passes(self, real: Batch, sides: Sequence[str],
                         regularizers: Regularizers) -> Passes:
        """Passes over 'real' and 'fake' images, from which no gradient reaches the generator."""
        passes = {}
        for side in sides:
            with torch.no_grad():
                images, labels = real if side == 'real' else self._generate(real)
            tracked = any(each.needs_image_gradient and side in each.sides
                          for each in regularizers.values())
            images = images.detach().requires_grad_(tracked)
            passes[side] = self._discriminate(Batch(images, labels))
        return passes

    def _penalties(self, passes: Passes, regularizers: Regularizers) -> dict:
        return {
            f'loss_{name}': sum(each(passes[side], self._logits)
                                for side in each.sides)
            for name, each in regularizers.items()
        }

    def accelerate(self) -> None:
        """Compile, once, at the first step.

        By then the device is known, and fine-tuning has removed its forward hooks.
        """
        if self._to_compile is True or (self._to_compile and self.device.type == 'cuda'):
            compile_blocks(self.generator)
        self._to_compile = False

    def autocast(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, torch.bfloat16) if self.uses_bf16 else nullcontext()

    # What the engine asks for.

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
        return sorted({each.interval for each in self.regularizers.values()} - {1})

    def _every(self, interval: int) -> Regularizers:
        return {name: each for name, each in self.regularizers.items() if each.interval == interval}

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
