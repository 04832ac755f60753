"""Who is timed, and on what."""
import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from stylegan2_peer import PeerGenerator
from torch import Tensor

from stransgan_mm.config import load_config
from stransgan_mm.engine.trial import Trial
from stransgan_mm.models.sampling import render
from stransgan_mm.planning import Launch, resolve
from stransgan_mm.utils.images import to_bytes

from . import textbook
from .gauges import memory, seconds

ADA_P = 0.3
WINDOWS = {16: 8, 32: 8, 64: 8}  # FFHQ's; 4 above.
TASKS = SAMPLING, GENERATOR, STEP = 'sampling', 'generator forward and backward', 'training step'
R1_STEP = 'training step with R1'


class Contender(NamedTuple):
    sample: Callable[[Tensor], Tensor]
    generate: Callable[[Tensor], Tensor]
    step: Callable[[Tensor, bool], object]


def baseline(size: int, device: torch.device, bf16: bool) -> Contender:
    trainer = textbook.Trainer(size, WINDOWS, ADA_P, device, bf16)
    # We sample in fp32, so like for like the baseline does too.
    return Contender(torch.no_grad()(lambda noise: to_bytes(trainer.g(noise))), trainer.generate,
                     trainer.step)


def ours(size: int, device: torch.device, batch: int, options: dict) -> Contender:
    cfg = load_config('ffhq256', size=size, options={'model.augment.fixed_p': ADA_P, **options})
    trial = Trial(resolve(cfg, Launch('describe')), device, batch)
    for line in trial.choose_fast_paths(logging.getLogger(__name__)).lines():
        print(f'{type(trial.model.generator).__name__} at {size}: {line}', file=sys.stderr)
    model = trial.model

    def step(pixels: Tensor, with_r1: bool) -> object:
        model.iteration = 0 if with_r1 else 1
        return model.train_step([dict(img=pixels)], trial.optimizers)

    return Contender(lambda noise: render(model.generator_ema, noise, None),
                     lambda noise: model.generate(noise, None), step)


def peer(size: int, device: torch.device, batch: int, options: dict) -> Contender:
    """StyleGAN2's generator at NVIDIA's `paper256` widths, with all else as in :func:`ours`."""
    widths = [512, 512, 512, 512, 256, 128, 64]
    generator = dict(type=PeerGenerator.__name__, noise_size=256, widths=widths)
    return ours(size, device, batch, {**options, 'model.generator': generator})


class Lane:
    """A contender and its inputs."""

    def __init__(self, build: Callable[[int, torch.device], Contender], size: int, batch: int,
                 device: torch.device) -> None:
        contender, self.device = build(size, device), device
        noise = torch.randn(batch, 256, device=device)
        pixels = torch.randint(256, (batch, 3, size, size), dtype=torch.uint8)
        self.generate = generate = partial(contender.generate, noise)
        self.works: dict[str, Callable[[], object]] = {
            SAMPLING: partial(contender.sample, noise),
            GENERATOR: lambda: generate().square().mean().backward(),
            STEP: partial(contender.step, pixels, False),
            R1_STEP: partial(contender.step, pixels, True)
        }

    def seconds(self, task: str, budget: float) -> float:
        return seconds(self.works[task], self.device, budget, least=1)

    def peak_bytes(self, task: str) -> int:
        return memory(self.works[task], self.device)[0]

    def activation_bytes(self) -> int:
        return memory(self.generate, self.device)[1]
