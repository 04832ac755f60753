"""Count one iteration's work on a model of an H100, with no GPU. These are counts, not timings.

The real training step runs on fake CUDA tensors, so torch makes its CUDA choices of precision
and kernels, and Inductor writes its CUDA code. Tensors on different devices raise an error.
"""
import json
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from typing import Any

from fake_cuda import runtime

if __name__ == '__main__':
    runtime.enter()

import torch
from fake_cuda.device import CUDA, FakeDevice

from stransgan_mm.cli.arguments import add_config_options
from stransgan_mm.config import load_config, parse_options
from stransgan_mm.engine import GANOptimWrapperConstructor
from stransgan_mm.models.gans.accelerate import accelerate, allowed_paths
from stransgan_mm.planning import Launch, Plan, resolve
from stransgan_mm.registry import MODELS
from stransgan_mm.utils.sizes import parse_size

SETTLED = 1001  # SOAP's steps so far. After this many, the next one refreshes no basis.


def count(device: FakeDevice, plan: Plan, batch: int | None = None, lazy: bool = False) -> dict:
    """One pass of ``batch`` images and the updates, with each fast path that is switched on."""
    settings, data, counter = plan.config, plan.data, device.counter
    batch = batch or min(settings['train_dataloader']['batch_size'],
                         settings['train_cfg']['total_batch'])
    model: Any = MODELS.build(settings['model']).train()
    device.take(model)
    model.data_preprocessor._device = CUDA
    optimizers = GANOptimWrapperConstructor(settings['optim_wrapper'])(model)
    torch._dynamo.reset()
    (events := torch._dynamo.utils.counters).clear()
    accelerate(model, allowed_paths(model))
    for _ in range(2):  # The first compiles, and makes constants and the optimisers' states.
        model.iteration = 0 if lazy else 1
        for state in (state for each in optimizers.values()
                      for state in each.optimizer.state.values()):
            state['step'] = SETTLED if isinstance(state['step'], int) else state['step']
        counter.reset()
        with device.mode, counter:
            images = torch.empty(batch, data.channels, data.height, data.width, dtype=torch.uint8)
            labels = torch.empty(batch, dtype=torch.long)
            model.train_step([dict(img=images, label=labels)], optimizers)
    kinds: dict = defaultdict(lambda: dict(launches=0, bytes_moved=0))
    for launch in counter.launches:
        kinds[launch.name]['launches'] += 1
        kinds[launch.name]['bytes_moved'] += launch.bytes_moved
    return dict(
        images=batch,
        bytes_moved=sum(launch.bytes_moved for launch in counter.launches),
        launches=len(counter.launches),
        flops=sum(launch.flops for launch in counter.launches),
        host_syncs=len(counter.syncs),
        peak_bytes=counter.peak,
        sync_places=sorted(set(counter.syncs)),
        graph_breaks=[*events['graph_break'] | events['unimplemented']],
        kernels=dict(sorted(kinds.items(), key=lambda item: -item[1]['bytes_moved'])))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument('config')
    parser.add_argument('--size', type=parse_size)
    parser.add_argument('--batch', type=int, help="by default, one device's")
    parser.add_argument('--lazy', action='store_true', help='an iteration with the lazy steps')
    parser.add_argument('--out', type=Path, metavar='FILE.json', help='with each kind of kernel')
    add_config_options(parser)
    args = parser.parse_args()
    cfg = load_config(args.config, size=args.size, options=parse_options(args.cfg_options))
    found = count(FakeDevice(), resolve(cfg, Launch('describe')), args.batch, args.lazy)
    print(f"{found['images']} images: {found['bytes_moved'] / 1e9:.1f} GB moved, "
          f"{found['launches']:,} launches, {found['flops'] / 1e12:.2f} TFLOP, "
          f"{found['host_syncs']} host syncs, a peak of {found['peak_bytes'] / 2**30:.1f} GiB")
    print(*found['sync_places'], *found['graph_breaks'], sep='\n', end='')
    if args.out:
        args.out.write_text(json.dumps(found, indent=2))


if __name__ == '__main__':
    main()
