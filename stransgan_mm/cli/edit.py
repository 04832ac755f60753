"""Move pictures along edit directions."""
from argparse import ArgumentParser, Namespace

from ..errors import check_choice
from .arguments import add_generator, add_latents, generator_of, latents_of, pair
from .results import add_results, check_results, write_preview


def step(text: str) -> tuple[str, float]:
    name, amount = pair(text, last=True)
    return name, float(amount)


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0-7')
    parser.add_argument(
        '--directions',
        metavar='FILE.npz',
        help='from the directions verb or the studio; without it, 1 is the strongest, and so on')
    parser.add_argument(
        '--move',
        type=step,
        nargs='+',
        action='extend',
        required=True,
        metavar='NAME=AMOUNT',
        help='in standard deviations, as in turn=2 3=-1.5')
    add_results(parser, 'the latents; FILE.preview.png shows each picture before and after')


def run(args: Namespace) -> None:
    from ..apis import find_directions, load_directions, move, sample_latents, save_latents

    generator = generator_of(args)
    edited = latents = latents_of(args, generator)
    check_results(args, generator, 2 * len(latents.noise), args.directions)
    if args.directions:
        directions = load_directions(args.directions)
    else:
        directions = find_directions(generator, generator.noise_size)
    for name, amount in args.move:
        check_choice('direction', name, directions)
        edited = move(generator, edited, directions[name], amount)
    save_latents(edited, args.out)
    write_preview(args, *(sample_latents(generator, each)[:, None] for each in (latents, edited)))
