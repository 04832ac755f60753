"""Times the components and commands that speed.py does not."""
import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import Any

import torch
from baseline.gauges import seconds

from stransgan_mm.apis import load_config
from stransgan_mm.engine import GANRunner
from stransgan_mm.evaluation import Features
from stransgan_mm.registry import METRICS, MODELS
from stransgan_mm.utils.hardware import keep_freed_memory

CPU = torch.device('cpu')
BATCH = 4
NETWORKS = [('celeba64', 'generator'), ('celeba64_attn-grid', 'generator'),
            ('celeba64_attn-multiaxis', 'generator'), ('celeba64_attn-trans', 'generator'),
            ('cifar10_config-c_ln', 'generator'), ('cifar10', 'generator'),
            ('cifar10_config-c_bn', 'generator'), ('celeba64', 'discriminator'),
            ('celeba64_strans-d', 'discriminator'), ('imagenet128', 'discriminator')]
COMMANDS = {
    '--help': 'train --help',
    'sample 64 images': 'sample {run} --out pictures',
    'train one iteration': 'train quickstart --no-validate --cfg-options train_cfg.max_iters=1'
}


def forward_and_backward(config: str, part: str) -> float:
    cfg = load_config(config).model[part]
    network, labels = MODELS.build(cfg), torch.zeros(BATCH, dtype=torch.long)
    x = torch.randn(BATCH, 256) if part == 'generator' else torch.randn(
        BATCH, 3, cfg.size, cfg.size)
    return seconds(lambda: network(x, labels).sum().backward(), CPU, 2)


def runner_share(folder: str) -> float:
    """The part of the quickstart's loop that is not the step, scoring aside."""
    runner: Any = GANRunner.from_cfg(
        load_config(
            'quickstart',
            options={
                'work_dir': folder,
                'log_level': 'ERROR',
                'val_evaluator.num_samples': 2
            }))
    inside, whole = [0.0], [0.0]

    def timed(total: list[float], function: Any, *args: Any) -> Any:
        start = time.perf_counter()
        result = function(*args)
        total[0] += time.perf_counter() - start
        return result

    runner.model.train_step = partial(timed, inside, runner.model.train_step)
    runner.train_loop.run = partial(timed, whole, runner.train_loop.run)
    runner.train()
    return 1 - inside[0] / whole[0]


def run_afresh(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as place:
        command = [sys.executable, '-m', 'stransgan_mm', *arguments]
        subprocess.run(command, cwd=place, check=True, capture_output=True)


def main() -> None:
    keep_freed_memory()
    for config, part in NETWORKS:
        print(f'{config} {part}: {BATCH / forward_and_backward(config, part):.2f} images/s')
    fake, real = (
        Features(x.mean(0).double(),
                 x.T.cov().double(), x, x[:, :1008]) for x in torch.rand(2, 10_000, 2048))
    for name in 'FrechetDistance', 'InceptionScore', 'KernelDistance', 'PrecisionRecall':
        metric = METRICS.build(dict(type=name))
        taken = seconds(partial(metric.compute, fake, real), CPU, 0.1)
        print(f'{name} of 10,000 features: {taken:.2f} s')
    with tempfile.TemporaryDirectory() as folder:
        print(f'Runner, loader and hooks: {runner_share(folder):.1%} of the quickstart')
        for title, line in COMMANDS.items():
            command = partial(run_afresh, line.format(run=folder).split())
            print(f'{title}: {seconds(command, CPU, 0):.2f} s')


if __name__ == '__main__':
    main()
