"""Find edit directions without labels, show what each does, and name them."""
from argparse import ArgumentParser, Namespace

from ..errors import UserError, check_choice
from .arguments import add_generator, add_latents, add_split, generator_of, latents_of, pair
from .results import add_results, check_results, write_preview

AMOUNTS = (-3, -1.5, 0, 1.5, 3)


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0-1')
    parser.add_argument('--count', type=int, default=8, help='directions to find; by default 8')
    parser.add_argument(
        '--part', choices=['all', 'coarse', 'fine'], default='all', help='the stages to act on')
    add_split(parser)
    parser.add_argument(
        '--name',
        type=pair,
        nargs='+',
        action='extend',
        default=[],
        metavar='NUMBER=NAME',
        help='as in 2=turn; the others keep their numbers')
    add_results(
        parser, 'the directions; FILE.preview.png has a row for each, in which every picture '
        'moves from -3 to 3')


def run(args: Namespace) -> None:
    import torch

    from ..apis import find_directions, move, sample_latents, save_directions

    generator = generator_of(args)
    latents = latents_of(args, generator)
    check_results(args, generator, args.count * len(latents.noise) * len(AMOUNTS))
    found, names = find_directions(generator, args.count, args.part, args.split), dict(args.name)
    for number in names:
        check_choice('direction', number, found)
    named = {names.get(number, number): direction for number, direction in found.items()}
    if len(named) < len(found):
        raise UserError('Each direction needs a name of its own.')
    save_directions(named, args.out)
    rows = []
    for direction in named.values():
        moved = [sample_latents(generator, move(generator, latents, direction, x)) for x in AMOUNTS]
        rows.append(torch.stack(moved, dim=1).flatten(0, 1))
    print(f'The rows are: {", ".join(named)}')
    write_preview(args, torch.stack(rows))
