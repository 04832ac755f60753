"""Mix styles: the coarse ones of some pictures with the fine ones of others."""
from argparse import ArgumentParser, Namespace

from .arguments import add_generator, add_latents, add_sources, add_split, generator_of, latents_of
from .results import add_results, check_results, write_preview


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    add_latents(parser, seeds='0-3')
    add_sources(parser.add_argument_group('the pictures that give the fine styles'), '4-7', 'fine-')
    add_split(parser)
    add_results(
        parser, 'the latents, row by row; FILE.preview.png has the coarse pictures down its left '
        'side and the fine ones along its top')


def run(args: Namespace) -> None:
    import torch

    from ..apis import mix, sample_latents, save_latents

    generator = generator_of(args)
    sources = dict(seeds=args.fine_seeds, latents=args.fine_latents, label=args.fine_label)
    coarse, fine = (
        latents_of(each, generator) for each in (args, Namespace(**vars(args) | sources)))
    rows, columns = len(coarse.noise), len(fine.noise)
    check_results(args, generator, (rows + 1) * (columns + 1), *(args.fine_latents or ()))
    mixed = mix(generator, coarse, fine, args.split)
    save_latents(mixed, args.out)
    left, top, inner = (sample_latents(generator, each) for each in (coarse, fine, mixed))
    write_preview(args,
                  torch.cat([torch.zeros_like(left[:1]), left])[:, None],
                  torch.cat([top, inner]).unflatten(0, (-1, columns)))
