"""Crop and resize any source of images into one StyleGAN zip."""
from argparse import ArgumentParser, Namespace

from ..errors import abridge
from .arguments import add_preparation, preparation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('source', help='a folder, zip, tar, CIFAR-10 archive, IDX file or LMDB')
    parser.add_argument('out', metavar='OUT.zip')
    add_preparation(parser)
    parser.add_argument(
        '--channels', type=int, choices=[1, 3], help='by default 1 if all images are grey')
    parser.add_argument('--no-labels', action='store_true', help='leave the classes out')


def run(args: Namespace) -> None:
    from ..apis import prepare_data

    dataset = prepare_data(
        args.source,
        args.out,
        labels=not args.no_labels,
        channels=args.channels,
        **preparation(args))
    print(f'Wrote {len(dataset):,} images to {args.out}')
    if not args.no_labels:
        print(f'Classes: {abridge(dataset.classes) or "none"} ({dataset.store.label_note})')
    for line in dataset.store.unreadable:
        print(f'Skipped {line}')
