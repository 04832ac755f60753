"""Score a checkpoint with a config's data and metrics."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import CHECKPOINT_HELP, add_imports, add_run_options, config_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('config', help="a file, a shipped name, or a work directory for its run's")
    parser.add_argument('checkpoint', help=CHECKPOINT_HELP)
    parser.add_argument(
        '--out', type=Path, metavar='FILE.json', help='write the scores and their protocol')
    parser.add_argument('--work-dir', help='keep the log here')
    add_run_options(parser)
    add_imports(parser)


def run(args: Namespace) -> None:
    from ..apis import evaluate

    evaluate(config_of(args), args.checkpoint, args.out)
