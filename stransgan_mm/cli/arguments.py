"""Arguments that several verbs take."""
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

from ..errors import UserError

if TYPE_CHECKING:
    from ..apis import Latents, TrainedGenerator

CHECKPOINT_HELP = 'a checkpoint, a work directory for its newest, an export, or a Hub id'
MAX_SEEDS = 1_000_000


def add_config_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action='extend',
        default=[],
        metavar='KEY=VALUE',
        help='change settings, as in train_cfg.max_iters=1000')


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--data', metavar='PATH', help='a folder, an archive, an array, a table or a video')
    add_value_range(parser)
    add_skip_unreadable(parser)
    add_config_options(parser)
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm'], default='none')
    parser.add_argument(
        '--local-rank', '--local_rank', type=int, help='ignored: LOCAL_RANK is read')


def add_skip_unreadable(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--skip-unreadable', action='store_true', help='leave out images that cannot be read')


def add_size(parser: ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        '--size', required=required, help="the images' side, or WIDTHxHEIGHT, as in 128 or 128x64")


def add_value_range(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--value-range',
        type=float,
        nargs=2,
        metavar=('BLACK', 'WHITE'),
        help='for images of more than 8 bits; by default, that of the bits that they use')


def add_save_statistics(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--save-statistics', metavar='FILE.npz', help="write the reference set's mu and sigma")


def add_preparation(parser: ArgumentParser) -> None:
    add_size(parser, required=True)
    add_value_range(parser)
    parser.add_argument(
        '--crop',
        default='center',
        help='center (the default), pad, squash, short_side, adm, or celeba128, 140 or 108')
    parser.add_argument(
        '--resample',
        default='lanczos',
        help='lanczos (the default), box, bicubic, bilinear or nearest')
    parser.add_argument(
        '--as-stored', action='store_true', help='ignore orientation tags and colour profiles')
    add_skip_unreadable(parser)


def preparation(args: Namespace) -> dict[str, Any]:
    return {
        key: getattr(args, key)
        for key in ('size', 'crop', 'resample', 'as_stored', 'skip_unreadable', 'value_range')
    }


def add_imports(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--import',
        dest='imports',
        action='append',
        default=[],
        metavar='MODULE',
        help='a module of yours that registers components')


def run_options(args: Namespace) -> dict[str, Any]:
    """The settings that :func:`add_run_options` changes."""
    from ..config import parse_options

    options: dict[str, Any] = dict(launcher=args.launcher)
    if args.skip_unreadable:
        options['train_dataloader.dataset.skip_unreadable'] = True
    if args.value_range:
        options['train_dataloader.dataset.value_range'] = args.value_range
    return options | parse_options(args.cfg_options)


def config_of(args: Namespace, options: dict[str, Any] | None = None) -> Any:
    """The config of a train or test command, whose own flags have given ``options``."""
    from ..config.load import import_modules, load_config

    import_modules(args.imports)
    options = run_options(args) | (options or {})
    if args.work_dir:
        options['work_dir'] = args.work_dir
    return load_config(args.config, args.data, getattr(args, 'size', None), options)


def seed_list(text: str) -> list[int]:
    """'0-3,10' is 0, 1, 2, 3 and 10."""
    seeds: list[int] = []
    for part in text.split(','):
        match = re.fullmatch(r'\s*(\d+)\s*(?:-\s*(\d+)\s*)?', part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ArgumentTypeError(f'{part!r} is not a seed or a rising range, such as 7 or 0-63')
        first, last = int(match[1]), int(match[2] or match[1])
        if last >= 2**32 or len(seeds) + last - first >= MAX_SEEDS:
            raise ArgumentTypeError(f'at most {MAX_SEEDS:,} seeds, each below 2 ** 32')
        seeds += range(first, last + 1)
    return seeds


def generator_of(args: Namespace) -> 'TrainedGenerator':
    """The generator that a command names, on the best device."""
    from ..apis import load_generator
    from ..config.load import import_modules
    from ..utils.hardware import best_device, keep_freed_memory

    keep_freed_memory()
    import_modules(args.imports)
    return load_generator(args.checkpoint, best_device())


def add_generator(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help=CHECKPOINT_HELP)
    add_imports(parser)


def add_sources(parser: Any, seeds: str, prefix: str = '') -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        f'--{prefix}seeds',
        type=seed_list,
        default=seeds,
        metavar='SEEDS',
        help=f'such as 7 or 1,5,10-12; by default {seeds}')
    source.add_argument(
        f'--{prefix}latents',
        nargs='+',
        metavar='FILE.npz',
        help='saved, edited or projected latents')
    parser.add_argument(
        f'--{prefix}label',
        nargs='+',
        action='extend',
        default=[],
        metavar='NAME_OR_INDEX',
        help='the class; with several, every seed is drawn in each in turn')


def add_latents(parser: ArgumentParser, seeds: str) -> None:
    add_sources(parser, seeds)
    parser.add_argument(
        '--psi',
        type=float,
        help="StyleGAN's truncation, towards the mean style: 1 is off, and 0 the mean picture")
    parser.add_argument(
        '--truncation',
        type=float,
        metavar='T',
        help="BigGAN's truncation, which is not --psi: restrict the seeds' noise to [-T, T]")


def latents_of(args: Namespace, generator: 'TrainedGenerator', for_grid: bool = True) -> 'Latents':
    """The latents that a command names, once for each label."""
    from ..apis import join_latents, latents_for, load_latents, relabel, truncate
    from ..apis.sample import check_grid

    if args.latents and args.truncation is not None:
        raise UserError('--truncation applies to seeds, not to saved latents. --psi suits both.')
    saved = [load_latents(path) for path in args.latents or ()]
    if for_grid:
        count = sum(len(part.noise) for part in saved) or len(args.seeds)
        check_grid(count * max(1, len(args.label)), generator)
    parts = saved or [latents_for(generator, args.seeds, None, args.truncation)]
    if args.label:
        parts = [relabel(generator, part, label) for label in args.label for part in parts]
    latents = join_latents(generator, parts)
    return latents if args.psi is None else truncate(generator, latents, args.psi)


def add_scale(parser: ArgumentParser, default: int | None = 1) -> None:
    parser.add_argument(
        '--scale', type=int, default=default, metavar='N', help='enlarge the pictures N times')
    parser.add_argument(
        '--smooth', action='store_true', help='enlarge by Lanczos, in place of square pixels')


def add_split(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--split',
        type=int,
        metavar='RESOLUTION',
        help='where the fine stages begin, such as 16; by default, in the middle')


def pair(text: str, last: bool = False) -> tuple[str, str]:
    """'a=b', split at the first or the ``last`` equals sign."""
    left, _, right = text.rpartition('=') if last else text.partition('=')
    if not (left and right):
        raise ArgumentTypeError(f'{text!r} needs something on both sides of an equals sign')
    return left, right


def add_extractor(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        '--extractor',
        default=default,
        help=f'inception (for FID), dinov2, pixels or a timm model; by default {default}')
    parser.add_argument('--weights', help="a local file of the extractor's weights")


def extractor_of(args: Namespace) -> dict:
    name = dict(inception='FIDInception', pixels='Pixels', dinov2='DINOv2').get(args.extractor)
    extractor = dict(type=name) if name else dict(type='Timm', model=args.extractor)
    if args.weights and name == 'Pixels':
        raise UserError('The extractor "pixels" has no weights.')
    return {**extractor, 'weights': args.weights} if args.weights else extractor
