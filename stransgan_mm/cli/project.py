"""Find the latents whose pictures are nearest to some images."""
from argparse import ArgumentParser, Namespace

from .arguments import add_generator, generator_of
from .results import add_results, check_results, write_preview


def add_arguments(parser: ArgumentParser) -> None:
    add_generator(parser)
    parser.add_argument('images', nargs='+')
    add_results(parser, 'the latents; FILE.preview.png shows each image beside its projection')
    parser.add_argument(
        '--label', metavar='NAME_OR_INDEX', help='by default, the class that fits best')
    parser.add_argument('--steps', type=int, default=600)
    parser.add_argument(
        '--space',
        choices=['style', 'noise'],
        default='style',
        help='style (the default) fits each stage; noise comes less close, but gives plain noise')
    parser.add_argument(
        '--features',
        metavar='MODEL',
        help='the timm model of the perceptual loss, by default a ResNet-18; or none')
    parser.add_argument('--weights', help="a local file of that model's weights")


def run(args: Namespace) -> None:
    import torch

    from ..apis import join_latents, load_image, project, save_latents
    from ..models.perceptual import NETWORK

    generator = generator_of(args)
    check_results(args, generator, 2 * len(args.images), *args.images, args.weights)
    features = None if args.features == 'none' else args.features or NETWORK
    targets = [load_image(generator, path) for path in args.images]
    latents, pairs = [], []
    for path, target in zip(args.images, targets, strict=True):
        found = project(generator, target, args.label, args.steps, args.space, features,
                        args.weights)
        latents.append(found.latents)
        pairs.append(torch.stack([target, found.image]))
        save_latents(join_latents(generator, latents), args.out)
        label = f', as {found.latents.labels[0]}' if found.latents.labels else ''
        print(f'{path}: {found.error:.2f} grey levels of error{label}')
    write_preview(args, torch.stack(pairs))
