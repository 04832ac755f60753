"""Write a checkpoint's pictures, as files or as a grid."""
from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import UserError
from .arguments import add_generator, add_latents, generator_of, latents_of

MAX_GRID_PIXELS = 150_000_000


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0-63')
    parser.add_argument(
        '--out',
        type=Path,
        required=True,
        metavar='DIR|GRID.png',
        help='a folder gets seed0000.png, ...; a grid has a row for each class')
    parser.add_argument('--save-latents', metavar='FILE.npz')


def run(args: Namespace) -> None:
    from ..apis import save_latents

    generator = generator_of(args)
    as_grid = args.out.suffix.lower() == '.png'
    if as_grid and not (args.label or args.latents):
        args.label = generator.classes
    if not as_grid and len(args.label) > 1:
        raise UserError('Several labels need a grid: give --out a name that ends in .png.')
    latents = latents_of(args, generator)
    if args.save_latents:
        save_latents(latents, args.save_latents)
    (_write_grid if as_grid else _write_files)(args, generator, latents)
    print(f'Wrote {len(latents.noise)} images to {args.out}')


def _write_grid(args: Namespace, generator: Any, latents: Any) -> None:
    from ..apis import sample_latents, save_grid

    count, rows = len(latents.noise), len(args.label)
    if count * generator.size**2 > MAX_GRID_PIXELS:
        raise UserError(
            f'A grid of {count:,} images is past the limit of {MAX_GRID_PIXELS:,} pixels. '
            'Choose fewer with --seeds and --label.')
    save_grid(sample_latents(generator, latents), args.out, count // rows if rows > 1 else None)


def _write_files(args: Namespace, generator: Any, latents: Any) -> None:
    from ..apis.sample import inputs_of, render_batches
    from ..utils.images import to_picture
    from ..utils.progress import progress

    names = [f'seed{seed:04d}.png' for seed in args.seeds]
    if args.latents:
        names = [f'latent{i:04d}.png' for i in range(len(latents.noise))]
    images = chain.from_iterable(render_batches(generator, *inputs_of(generator, latents)))
    args.out.mkdir(parents=True, exist_ok=True)
    for name, image in zip(progress(names, 'Sampling'), images, strict=True):
        to_picture(image).save(args.out / name)
