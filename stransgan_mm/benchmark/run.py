"""The contenders, the tasks, and the table."""
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ..analysis.complexity import complexity
from ..config import load_config
from ..engine import GANOptimWrapperConstructor
from ..models.sampling import render
from ..registry import MODELS
from ..utils.hardware import best_device, has_bf16, keep_freed_memory
from ..utils.images import to_bytes
from . import textbook
from .gauges import matrix_peak, memory, seconds

ADA_P, R1_INTERVAL = 0.3, 16
WINDOWS = {16: 8, 32: 8, 64: 8}  # FFHQ's; 4 above.
TASKS = ('sampling', 'generator forward and backward', 'training step')
BATCHES = dict(cpu={32: 8, 64: 4}, cuda={32: 64, 64: 32, 128: 16, 256: 8})


class Contender(NamedTuple):
    sample: Callable[[Tensor], Tensor]
    generate: Callable[[Tensor], Tensor]
    step: Callable[[Tensor, bool], object]


def _textbook(size: int, device: torch.device, bf16: bool) -> Contender:
    trainer = textbook.Trainer(size, WINDOWS, ADA_P, device, bf16)
    # We sample in fp32, so like for like the baseline does too.
    return Contender(torch.no_grad()(lambda noise: to_bytes(trainer.g(noise))), trainer.generate,
                     trainer.step)


def _ours(size: int, device: torch.device, options: dict) -> Contender:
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


def _measure(contender: Contender, size: int, batch: int, device: torch.device, budget: float,
             tasks: Sequence[str]) -> dict:
    noise = torch.randn(batch, 256, device=device)
    pixels = torch.randint(256, (batch, 3, size, size), dtype=torch.uint8)
    works: dict[str, Callable[[], object]] = dict(
        zip(TASKS, (partial(contender.sample,
                            noise), lambda: contender.generate(noise).square().mean().backward(),
                    partial(contender.step, pixels, False)),
            strict=True))
    found: dict = {}
    for task in tasks:
        if device.type == 'cuda':
            works[task]()  # Tunes and compiles. On a CPU, the count of memory is the warm-up.
        peak, _ = memory(works[task], device)
        time = seconds(works[task], device, budget)
        if task == TASKS[2]:
            time += (seconds(partial(contender.step, pixels, True), device, budget) -
                     time) / R1_INTERVAL
        found[task] = dict(images_per_second=batch / time, peak_bytes=peak)
    found['activation_bytes'] = memory(partial(contender.generate, noise), device)[1] / batch
    return found


def _flops(size: int) -> dict[str, float]:
    """What each task must compute for one image; recomputation is not counted."""
    cfg = load_config('ffhq256', size=size).model
    g = complexity(MODELS.build(cfg.generator), torch.zeros(1, 256))['flops']
    d = complexity(MODELS.build(cfg.discriminator), torch.zeros(1, 3, size, size))['flops']
    return dict(zip(TASKS, (g, 3 * g, 4 * g + (8 + 6 / R1_INTERVAL) * d), strict=True))


def benchmark(sizes: Sequence[int] = (32, 64, 256),
              batch: int | None = None,
              budget: float = 3.0,
              tasks: Sequence[str] = TASKS,
              options: dict | None = None) -> dict:
    """Measure the baseline as users run it, the baseline like for like, and us."""
    device, options = best_device(), options or {}
    torch.backends.cudnn.benchmark = True
    precision = options.get('model.precision', 'auto')
    bf16 = has_bf16(device) if precision == 'auto' else precision == 'bf16'
    batches = {size: batch or BATCHES[device.type].get(size, 2) for size in sizes}

    def measure(build: Callable, size: int, last: object) -> dict:
        return _measure(build(size, device, last), size, batches[size], device, budget, tasks)

    # The allocator's setting cannot be taken back, so the plain baseline goes first.
    rows = {
        size: dict(batch=batches[size], flops=_flops(size), as_run=measure(_textbook, size, False))
        for size in sizes
    }
    keep_freed_memory()
    for size, row in rows.items():
        row.update(like=measure(_textbook, size, bf16), ours=measure(_ours, size, options))
    name = torch.cuda.get_device_name(
        device) if device.type == 'cuda' else f'CPU, {torch.get_num_threads()} threads'
    return dict(
        device=name,
        torch=str(torch.__version__),
        precision='bf16' if bf16 else 'fp32',
        peak=dict(sampling=matrix_peak(device, False), training=matrix_peak(device, bf16)),
        sizes=rows)


def table(results: dict) -> str:
    peak = results['peak']
    lines = [
        f"{results['device']}, torch {results['torch']}, training in {results['precision']}, "
        f"matrix-product peak {peak['training'] / 1e9:.0f} GFLOP/s", '',
        '| Size (batch) | Task | Images/s | As users run each | Like for like | Share of peak '
        '| Peak MB, ours and like for like |', '|---' * 7 + '|'
    ]
    for size, row in results['sizes'].items():
        ours, as_run, like = row['ours'], row['as_run'], row['like']
        for task in (task for task in TASKS if task in ours):
            speed, *others = (each[task]['images_per_second'] for each in (ours, as_run, like))
            share = speed * row['flops'][task] / peak['sampling' if task ==
                                                      TASKS[0] else 'training']
            lines.append(
                f"| {size} ({row['batch']}) | {task} | {speed:.3g} | {speed / others[0]:.2f}x "
                f"| {speed / others[1]:.2f}x | {share:.0%} | {ours[task]['peak_bytes'] / 1e6:.0f}, "
                f"{like[task]['peak_bytes'] / 1e6:.0f} |")
        held = ours['activation_bytes']
        lines.append(f"| {size} | generator's activations, {held / 1e6:.0f} MB an image | "
                     f"| {held / as_run['activation_bytes']:.0%} of its "
                     f"| {held / like['activation_bytes']:.0%} of its | | |")
    return '\n'.join(lines)
