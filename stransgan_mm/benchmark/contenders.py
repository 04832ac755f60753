"""Who is timed, and on what."""
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ..config import load_config
from ..engine import GANOptimWrapperConstructor
from ..models.sampling import render
from ..registry import MODELS
from ..utils.images import to_bytes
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


def ours(size: int, device: torch.device, options: dict) -> Contender:
    cfg = load_config('ffhq256', size=size, options={'model.augment.fixed_p': ADA_P, **options})
    model = MODELS.build(cfg.model).to(device)
    model.accelerate()
    optimizers = GANOptimWrapperConstructor(cfg.optim_wrapper)(model)

    def generate(noise: Tensor) -> Tensor:
        with model.autocast():
            return model.generator(noise)

    def step(pixels: Tensor, with_r1: bool) -> object:
        model.iteration = 0 if with_r1 else 1
        return model.train_step([dict(img=pixels)], optimizers)

    return Contender(lambda noise: render(model.generator_ema, noise, None), generate, step)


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
