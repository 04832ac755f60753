"""Run by torchrun: the compiler fails on the second rank only, and both must go without it."""
import os
import sys
from pathlib import Path

import torch

from stransgan_mm.apis import load_config, train
from stransgan_mm.engine import fast_paths


def compile(network, **_):
    if os.environ['RANK'] == '1':
        raise RuntimeError('no compiler here')
    return network


if __name__ == '__main__':
    torch.compile, fast_paths.is_checked = compile, lambda model: True
    options = {
        'work_dir': sys.argv[1],
        'launcher': 'pytorch',
        'train_cfg.max_iters': 1,
        'model.compile': True
    }
    runner = train(load_config(Path(__file__).parents[1] / 'tiny.py', options=options))
    assert not runner.model.compiled and 'no compiler here' in runner.notes['Self-check'][-1]
