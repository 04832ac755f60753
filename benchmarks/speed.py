"""Measure our speed and memory against a textbook implementation, in one run."""
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import median

import torch
from baseline.contenders import R1_STEP, SAMPLING, STEP, TASKS, Lane, baseline, ours, peer
from baseline.gauges import matrix_peak
from baseline.remote import remote

from stransgan_mm.analysis.complexity import complexity
from stransgan_mm.cli.arguments import add_config_options
from stransgan_mm.config import load_config, parse_options
from stransgan_mm.errors import check_count
from stransgan_mm.registry import MODELS
from stransgan_mm.utils.files import write_json
from stransgan_mm.utils.hardware import best_device, has_bf16, keep_freed_memory

R1_INTERVAL = 16
BATCHES = dict(cpu={32: 8, 64: 4}, cuda={32: 64, 64: 32, 128: 16, 256: 8})
RIVALS = dict(like='Like for like', as_run='As users run each', peer='StyleGAN2, like for like')
TASK_NAMES = ('sampling', 'generator', 'step')


def _spread(values: list[float]) -> dict[str, float]:
    return dict(median=median(values), low=min(values), high=max(values))


def _race(lanes: dict[str, Lane], task: str, device: torch.device, bf16: bool, budget: float,
          rounds: int) -> dict:
    """The lanes take turns, and ratios are formed within a round: a shared machine drifts."""
    peak_bytes, with_r1 = {}, dict.fromkeys(lanes, 0.0)
    for name, lane in lanes.items():
        if device.type == 'cuda':
            for each in [task, R1_STEP] * 2 if task == STEP else [task]:
                lane.seconds(each, 0)  # Tunes. On a CPU, counting memory is the warm-up.
        peak_bytes[name] = lane.peak_bytes(task)
        if task == STEP:
            with_r1[name] = lane.seconds(R1_STEP, budget) / R1_INTERVAL
    share = 1 - (task == STEP) / R1_INTERVAL
    times, peaks = [], []
    for _ in range(rounds):
        times.append({
            name: share * lane.seconds(task, budget / rounds) + with_r1[name]
            for name, lane in lanes.items()
        })
        peaks.append(matrix_peak(device, bf16 and task != SAMPLING))
    return dict(
        seconds={name: median(each[name]
                              for each in times)
                 for name in lanes},
        speedup={
            name: _spread([each[name] / each['ours']
                           for each in times])
            for name in RIVALS
            if name in lanes
        },
        peak_flops=median(peaks),
        peak_bytes=peak_bytes)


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
              options: dict | None = None,
              rounds: int = 5,
              with_peer: bool = False) -> dict:
    """Measure the baseline as users run it, the baseline like for like, and us."""
    check_count('The number of rounds', rounds)
    device, options = best_device(), options or {}
    torch.backends.cudnn.benchmark = True
    keep_freed_memory()
    precision = options.get('model.precision', 'auto')
    bf16 = has_bf16(device) if precision == 'auto' else precision == 'bf16'

    def measure(size: int) -> dict:
        count = batch or BATCHES[device.type].get(size, 2)
        lane = partial(Lane, size=size, batch=count, device=device)
        plain = partial(lane, partial(baseline, bf16=False))
        with remote(plain) if device.type == 'cpu' else nullcontext(plain()) as as_run:
            lanes = dict(
                ours=lane(partial(ours, batch=count, options=options)),
                like=lane(partial(baseline, bf16=bf16)),
                as_run=as_run)
            if with_peer:
                lanes['peer'] = lane(partial(peer, batch=count, options=options))
            found = {task: _race(lanes, task, device, bf16, budget, rounds) for task in tasks}
            held = {name: each.activation_bytes() / count for name, each in lanes.items()}
        return dict(batch=count, flops=_flops(size), tasks=found, activation_bytes=held)

    rows = {size: measure(size) for size in sizes}
    name = torch.cuda.get_device_name(
        device) if device.type == 'cuda' else f'CPU, {torch.get_num_threads()} threads'
    return dict(
        device=name,
        torch=str(torch.__version__),
        precision='bf16' if bf16 else 'fp32',
        rounds=rounds,
        sizes=rows)


def table(results: dict) -> str:
    first = next(iter(results['sizes'].values()))
    rivals = [name for name in RIVALS if name in first['activation_bytes']]
    titles = [
        'Size (batch)', 'Task', 'Images/s', *map(RIVALS.__getitem__, rivals),
        'Share of peak GFLOP/s', 'Peak MB, ours and like for like'
    ]
    lines = [
        f"{results['device']}, torch {results['torch']}, training in {results['precision']}. "
        f"The median of {results['rounds']} rounds, and their range.", '',
        f"| {' | '.join(titles)} |", '|---' * len(titles) + '|'
    ]
    for size, row in results['sizes'].items():
        for task, found in row['tasks'].items():
            speed, peak = row['batch'] / found['seconds']['ours'], found['peak_flops']
            cells = (f"{size} ({row['batch']})", task, f'{speed:.3g}',
                     *('{median:.2f}x ({low:.2f} to {high:.2f})'.format(**found['speedup'][name])
                       for name in rivals),
                     f"{speed * row['flops'][task] / peak:.0%} of {peak / 1e9:.0f}", ', '.join(
                         f"{found['peak_bytes'][name] / 1e6:.0f}" for name in ('ours', 'like')))
            lines.append(f"| {' | '.join(cells)} |")
        held = row['activation_bytes']
        shares = ' | '.join(f"{held['ours'] / held[name]:.0%} of its" for name in rivals)
        lines.append(f"| {size} | generator's activations, {held['ours'] / 1e6:.0f} MB an image | "
                     f'| {shares} | | |')
    return '\n'.join(lines)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument('--sizes', type=int, nargs='+', default=[32, 64, 256])
    parser.add_argument('--tasks', nargs='+', choices=TASK_NAMES, default=TASK_NAMES)
    parser.add_argument(
        '--batch', type=int, help='by default, one that suits the size and the device')
    parser.add_argument('--seconds', type=float, default=3.0, help='spent on each timing')
    parser.add_argument('--rounds', type=int, default=5, help='turns that each contender takes')
    parser.add_argument('--peer', action='store_true', help="also time StyleGAN2's generator")
    parser.add_argument('--out', type=Path, metavar='FILE.json')
    add_config_options(parser)
    args = parser.parse_args()
    tasks = [TASKS[TASK_NAMES.index(task)] for task in args.tasks]
    results = benchmark(args.sizes, args.batch, args.seconds, tasks,
                        parse_options(args.cfg_options), args.rounds, args.peer)
    print(table(results))
    if args.out:
        write_json(args.out, results)


if __name__ == '__main__':
    main()
