"""Write a checkpoint's pictures for some seeds."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import CHECKPOINT_HELP, add_imports, generator_of, seed_list


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help=CHECKPOINT_HELP)
    parser.add_argument('--seeds', type=seed_list, default='0-63', help='such as 0-63 or 1,5,10-12')
    parser.add_argument(
        '--label',
        metavar='NAME_OR_INDEX',
        help='the class to draw; by default seed n draws class n modulo their number')
    parser.add_argument(
        '--truncation', type=float, metavar='T', help='restrict the noise to [-T, T]')
    parser.add_argument(
        '--out', type=Path, required=True, metavar='DIR', help='gets seed0000.png, ...')
    add_imports(parser)


def run(args: Namespace) -> None:
    from itertools import chain

    from ..apis.sample import sample_batches
    from ..utils.images import to_picture
    from ..utils.progress import progress

    generator = generator_of(args)
    images = chain.from_iterable(sample_batches(generator, args.seeds, args.label, args.truncation))
    for seed, image in zip(progress(args.seeds, 'Sampling'), images, strict=True):
        args.out.mkdir(parents=True, exist_ok=True)
        to_picture(image).save(args.out / f'seed{seed:04d}.png')
    print(f'Wrote {len(args.seeds)} images to {args.out}')
