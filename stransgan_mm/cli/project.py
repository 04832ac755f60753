"""Find the latents whose pictures are nearest to some images."""
from argparse import ArgumentParser, Namespace

from ..utils.files import with_suffix
from .arguments import add_generator, generator_of


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    parser.add_argument('images', nargs='+')
    parser.add_argument(
        '--out',
        required=True,
        metavar='FILE.npz',
        help='the latents; FILE.preview.png shows each image beside its projection')
    parser.add_argument(
        '--label', metavar='NAME_OR_INDEX', help='by default, the class that fits best')
    parser.add_argument('--steps', type=int, default=600)


def run(args: Namespace) -> None:
    import torch

    from ..apis import Latents, project, save_grid, save_latents
    from ..apis.generator import load_image
    from ..storage.outputs import check_outputs

    out = with_suffix(args.out, '.npz')
    generator, preview = generator_of(args), out.with_suffix('.preview.png')
    check_outputs([out], [preview], [*generator.inputs, *args.images])
    targets = [load_image(generator, path) for path in args.images]
    noise, labels, pairs = [], [], []
    for path, target in zip(args.images, targets, strict=True):
        found = project(generator, target, args.label, args.steps)
        noise.append(found.latents.noise)
        labels += found.latents.labels or []
        pairs += [target, found.image]
        save_latents(Latents(torch.cat(noise), labels or None), out)
        print(f'{path}: {found.error:.2f} grey levels of error' +
              (f', as {labels[-1]}' if labels else ''))
    save_grid(torch.stack(pairs), preview, columns=2)
    print(f'Wrote {out} and {preview}')
