"""Score a checkpoint with a config's data and metrics."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import UserError
from ..utils.files import write_json
from .arguments import CHECKPOINT_HELP, add_run_options, config_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('config')
    parser.add_argument('checkpoint', help=CHECKPOINT_HELP)
    parser.add_argument(
        '--out', type=Path, metavar='FILE.json', help='write the scores and their protocol')
    parser.add_argument('--work-dir', help='keep the log here')
    add_run_options(parser)


def run(args: Namespace) -> None:
    from mmengine.dist import is_main_process

    from ..apis import evaluate
    from ..config import parse_options
    from ..config.compare import differences
    from ..storage.stored_generator import read_generator

    cfg = config_of(args)
    asked = [key for key in parse_options(args.cfg_options) if key.startswith('model.generator.')]
    if asked:
        trained = read_generator(args.checkpoint).config
        for key, (old, new) in differences(trained, cfg.model.generator, 'model.generator').items():
            if key in asked:
                raise UserError(
                    f'{key} is {old!r} in the checkpoint, and cannot be tested as {new!r}.')
    report = evaluate(cfg, args.checkpoint)
    if args.out and is_main_process():
        write_json(args.out, report.to_dict())
