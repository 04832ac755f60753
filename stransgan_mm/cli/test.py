"""Score checkpoints with a config's data and metrics."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import CHECKPOINT_HELP, add_imports, add_run_options, add_save_statistics, config_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('config', help="a file, a shipped name, or a work directory for its run's")
    parser.add_argument('checkpoints', nargs='+', metavar='checkpoint', help=CHECKPOINT_HELP)
    parser.add_argument(
        '--all', action='store_true', help='score every checkpoint of a work directory')
    parser.add_argument(
        '--out',
        type=Path,
        metavar='FILE.json',
        help='write the scores and their protocol; for several checkpoints, FILE.png plots them')
    parser.add_argument(
        '--statistics', metavar='FILE.npz', help="a reference set's mu and sigma to score against")
    add_save_statistics(parser)
    parser.add_argument('--work-dir', help='keep the log here')
    add_run_options(parser)
    add_imports(parser)


def run(args: Namespace) -> None:
    from mmengine.dist import is_main_process

    from ..analysis.score_table import score_table
    from ..apis import evaluate, evaluate_many

    files = {name: getattr(args, name) for name in ('statistics', 'save_statistics')}
    cfg = config_of(args, {f'test_evaluator.{name}': file for name, file in files.items() if file})
    if len(args.checkpoints) == 1 and not args.all:
        evaluate(cfg, args.checkpoints[0], args.out)
        return
    reports = evaluate_many(cfg, args.checkpoints, args.out, args.all)
    if is_main_process():
        print(score_table(reports))
