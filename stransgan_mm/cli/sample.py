"""Write a checkpoint's pictures, as files, as a grid or as an array."""
from __future__ import annotations

from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UserError
from .arguments import add_generator, add_latents, add_scale, generator_of, latents_of

if TYPE_CHECKING:
    from ..apis import Latents, TrainedGenerator


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0-63')
    parser.add_argument(
        '--out',
        type=Path,
        required=True,
        metavar='DIR|GRID.png|BATCH.npz',
        help='a folder gets seed0000.png, ...; a grid has a row for each class; a batch is ADM\'s')
    parser.add_argument('--save-latents', metavar='FILE.npz')
    add_scale(parser)


def run(args: Namespace) -> None:
    from ..apis import save_latents
    from ..apis.sample import check_grid
    from ..storage.outputs import check_outputs

    generator = generator_of(args)
    as_grid, as_batch = (args.out.suffix.lower() == suffix for suffix in ('.png', '.npz'))
    if as_grid and not (args.label or args.latents):
        args.label = generator.classes
    if not as_grid and len(args.label) > 1:
        raise UserError('Several labels need a grid: give --out a name that ends in .png.')
    if args.scale != 1 and not as_grid:
        raise UserError('--scale enlarges a grid: give --out a name that ends in .png.')
    latents = latents_of(args, generator, as_grid)
    if as_grid:
        check_grid(len(latents.noise), generator, args.scale)
    inputs = [*generator.inputs, *(args.latents or ())]
    files = {} if as_grid or as_batch else _file_names(args, len(latents.noise))
    check_outputs([args.out, args.save_latents], files, inputs,
                  lambda path: _is_a_sample(path, generator, latents, files[path]))
    if args.save_latents and Path(args.save_latents).resolve() == args.out.resolve():
        raise UserError('--out and --save-latents name the same file.')
    if args.save_latents:
        save_latents(latents, args.save_latents)
    if as_grid:
        _write_grid(args, generator, latents)
    elif as_batch:
        _write_batch(args.out, generator, latents)
    else:
        _write_files(files, generator, latents)
    print(f'Wrote {len(latents.noise)} images to {args.out}')


def _write_grid(args: Namespace, generator: TrainedGenerator, latents: Latents) -> None:
    from ..apis import sample_latents, save_grid

    count, rows = len(latents.noise), len(args.label)
    columns = count // rows if rows > 1 else None
    save_grid(sample_latents(generator, latents), args.out, columns, args.scale, args.smooth)


def _write_batch(path: Path, generator: TrainedGenerator, latents: Latents) -> None:
    from ..apis.sample import inputs_of, render_batches
    from ..storage.sample_batch import write_sample_batch

    noise, labels = inputs_of(generator, latents)
    shape = (len(noise), generator.data.height, generator.data.width)
    write_sample_batch(path, render_batches(generator, noise, labels), shape, labels)


def _file_names(args: Namespace, count: int) -> dict[Path, int]:
    """Each file, and the row of the latents that it shows."""
    stem, numbers = ('latent', range(count)) if args.latents else ('seed', args.seeds)
    return {args.out / f'{stem}{number:04d}.png': row for row, number in enumerate(numbers)}


def _is_a_sample(path: Path, generator: TrainedGenerator, latents: Latents, row: int) -> bool:
    """One of ours; or the very picture that would replace it, so that nothing is lost."""
    import numpy as np
    from PIL import Image

    from ..apis import sample_latents
    from ..storage.outputs import made_by_us
    from ..utils.images import to_picture

    if made_by_us(path):
        return True
    ours = np.asarray(to_picture(sample_latents(generator, latents.rows([row]))[0]), int)
    try:
        theirs = np.asarray(Image.open(path, formats=['PNG']))
    except OSError:
        return False
    return ours.shape == theirs.shape and np.abs(ours - theirs).max() <= 1


def _write_files(files: dict[Path, int], generator: TrainedGenerator, latents: Latents) -> None:
    from ..apis.sample import inputs_of, render_batches
    from ..utils.images import to_picture, write_png
    from ..utils.progress import progress

    batches = render_batches(generator, *inputs_of(generator, latents.rows(list(files.values()))))
    next(iter(files)).parent.mkdir(parents=True, exist_ok=True)
    for path, image in zip(progress(files, 'Sampling'), chain.from_iterable(batches), strict=True):
        path.unlink(missing_ok=True)  # It may be a link to a file elsewhere.
        with path.open('wb') as file:
            write_png(to_picture(image), file)
