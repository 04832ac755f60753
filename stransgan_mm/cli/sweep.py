"""Train several configs on several seeds, and compare them. Run it again to go on."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import add_run_options, add_size, run_options, seed_list


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('configs', nargs='+', metavar='CONFIG', help='files or shipped names')
    add_size(parser)
    parser.add_argument('--seeds', type=seed_list, default='0-1', help='by default 0-1')
    parser.add_argument(
        '--vary',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=[A,B]',
        help='train every config with every combination of these values')
    parser.add_argument('--work-dir', type=Path, default='work_dirs/sweep')
    add_run_options(parser)


def run(args: Namespace) -> None:
    from ..apis.sweep import sweep, variants
    from ..config import parse_options

    configs = variants(args.configs, args.data, args.size, run_options(args),
                       parse_options(args.vary))
    if table := sweep(configs, args.seeds, args.work_dir):
        print(f'{table}\nThe table, its numbers, plots and pictures are in {args.work_dir}.')
