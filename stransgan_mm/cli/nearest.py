"""Show the nearest training images beside samples, as a check on memorisation."""
from argparse import ArgumentParser, Namespace

from ..utils.files import with_suffix
from .arguments import (
    add_extractor,
    add_generator,
    add_latents,
    add_scale,
    extractor_of,
    generator_of,
    latents_of,
)


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0-7')
    parser.add_argument(
        '--data', metavar='PATH', help='by default, where the checkpoint trained from')
    parser.add_argument('-k', type=int, default=5, help='neighbours of each sample')
    add_extractor(parser, 'pixels')
    add_scale(parser)
    parser.add_argument(
        '--out',
        required=True,
        metavar='FILE.png',
        help='a row for each sample; the numbers go beside it as JSON')


def run(args: Namespace) -> None:
    import torch

    from ..apis import load_training_data, nearest, sample_latents, save_grid
    from ..apis.sample import check_grid
    from ..registry import EXTRACTORS
    from ..storage.outputs import check_outputs, numbers_beside, write_numbers

    out = with_suffix(args.out, '.png')
    generator = generator_of(args)
    inputs = [*generator.inputs, args.data, args.weights, *(args.latents or ())]
    check_outputs([out], [numbers_beside(out)], inputs)
    dataset = load_training_data(generator, args.data)
    latents = latents_of(args, generator)
    check_grid(len(latents.noise) * (1 + min(args.k, len(dataset))), generator, args.scale)
    samples = sample_latents(generator, latents)
    cfg = extractor_of(args)
    found = nearest(samples, dataset, args.k,
                    None if cfg['type'] == 'Pixels' else EXTRACTORS.build(cfg))
    rows = torch.cat([samples[:, None].expand_as(found.images[:, :1]), found.images], dim=1)
    save_grid(rows.flatten(0, 1), out, rows.shape[1], args.scale, args.smooth)
    is_own = dataset.fingerprint == generator.data.fingerprint
    numbers = dict(indices=found.indices.tolist(), distances=found.distances.tolist())
    write_numbers(out, dict(numbers, is_training_data=is_own))
    searched = 'training images' if is_own else f'images in {args.data}, not its training images'
    print(f'Wrote {out}: each row is a sample, then its nearest {searched}')
