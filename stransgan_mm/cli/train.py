"""Train a GAN from a config."""
from argparse import ArgumentParser, Namespace

from .arguments import add_run_options, config_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('config', help='a file, or the name of a shipped config such as quickstart')
    parser.add_argument('--size', type=int, help='side of the images, a power of two')
    parser.add_argument('--work-dir', help='by default, work_dirs/ and the name of the config')
    parser.add_argument(
        '--resume',
        nargs='?',
        const=True,
        metavar='CKPT',
        help="go on from the work directory's newest checkpoint, or from this one")
    parser.add_argument(
        '--amp', action='store_true', help='use bf16 even where the hardware lacks it')
    parser.add_argument('--no-validate', action='store_true', help='do not score')
    parser.add_argument(
        '--dry-run',
        action='store_true',
        help='check the config, data and weights, time an iteration, and stop')
    add_run_options(parser)


def run(args: Namespace) -> None:
    from ..apis import train

    cfg = config_of(args)
    if args.amp:
        cfg.model.precision = 'bf16'
    if args.resume is True:
        cfg.resume = 'auto'
    elif args.resume:
        cfg.resume, cfg.load_from = True, args.resume
    train(cfg, validate=not args.no_validate, dry_run=args.dry_run)
