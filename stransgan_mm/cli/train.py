"""Train a GAN from a config, or go on with a run."""
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from ..errors import UserError
from .arguments import add_imports, add_run_options, add_size, config_of, run_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'config',
        help="a file, a shipped config's name such as quickstart, or a work directory to resume")
    add_size(parser)
    parser.add_argument(
        '--minutes', type=float, help='how long to train in all; the schedule fits itself to it')
    parser.add_argument(
        '--model',
        metavar='SIZE',
        help='for custom: tiny, small, medium or large; by default, what suits the job')
    parser.add_argument('--work-dir', help='by default, work_dirs/ and the name of the config')
    parser.add_argument(
        '--resume',
        nargs='?',
        const=True,
        metavar='CKPT',
        help="go on from the work directory's newest checkpoint, or from this one")
    parser.add_argument(
        '--amp', action='store_true', help='use bf16 even where the hardware lacks it')
    parser.add_argument(
        '--validate',
        action=BooleanOptionalAction,
        help='whether to score; a resumed run remembers')
    parser.add_argument(
        '--dry-run',
        action='store_true',
        help='check the config, data and weights, time an iteration, and stop')
    add_run_options(parser)
    add_imports(parser)


def run(args: Namespace) -> None:
    from ..apis import train

    options: dict = {'model.precision': 'bf16'} if args.amp else {}
    if args.minutes is not None:
        if 'train_cfg.max_iters' in run_options(args):
            raise UserError('Give --minutes or train_cfg.max_iters, not both.')
        options |= {'train_cfg.budget_minutes': args.minutes, 'train_cfg.max_iters': None}
    if args.model:
        options['model_size'] = args.model
    if args.resume is True:
        options.update(resume='auto')
    elif args.resume:
        options.update(resume=True, load_from=args.resume)
    train(config_of(args, options), validate=args.validate, dry_run=args.dry_run)
