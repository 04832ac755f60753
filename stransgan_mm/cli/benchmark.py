"""Measure our speed and memory against a textbook implementation."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..utils.files import write_json
from .arguments import add_config_options

TASKS = ('sampling', 'generator', 'step')


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--sizes', type=int, nargs='+', default=[32, 64, 256])
    parser.add_argument('--tasks', nargs='+', choices=TASKS, default=TASKS)
    parser.add_argument(
        '--batch', type=int, help='by default, one that suits the size and the device')
    parser.add_argument('--seconds', type=float, default=3.0, help='spent on each timing')
    parser.add_argument('--rounds', type=int, default=5, help='turns that each contender takes')
    parser.add_argument('--out', type=Path, metavar='FILE.json')
    add_config_options(parser)


def run(args: Namespace) -> None:
    from ..benchmark import run as bench
    from ..config import parse_options
    from ..storage.outputs import check_outputs

    check_outputs([args.out])
    tasks = [bench.TASKS[TASKS.index(task)] for task in args.tasks]
    results = bench.benchmark(args.sizes, args.batch, args.seconds, tasks,
                              parse_options(args.cfg_options), args.rounds)
    print(bench.table(results))
    if args.out:
        write_json(args.out, results)
