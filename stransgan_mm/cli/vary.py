"""Make variations of a picture."""
from argparse import ArgumentParser, Namespace

from .arguments import add_generator, add_latents, generator_of, latents_of
from .results import add_results, check_results, write_preview


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0')
    parser.add_argument(
        '--strength',
        type=float,
        default=0.3,
        help='from 0, the picture itself, to 1, unrelated ones; by default 0.3')
    parser.add_argument('--count', type=int, default=8, help='of each picture; by default 8')
    parser.add_argument('--variation-seed', type=int, default=0, help='another gives other ones')
    add_results(parser, 'the latents; FILE.preview.png shows each picture and then its variations')


def run(args: Namespace) -> None:
    from ..apis import sample_latents, save_latents, vary

    generator = generator_of(args)
    latents = latents_of(args, generator)
    check_results(args, generator, len(latents.noise) * (1 + args.count))
    varied = vary(generator, latents, args.strength, args.count, args.variation_seed)
    save_latents(varied, args.out)
    write_preview(args,
                  sample_latents(generator, latents)[:, None],
                  sample_latents(generator, varied).unflatten(0, (-1, args.count)))
