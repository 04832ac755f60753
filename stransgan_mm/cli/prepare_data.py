"""Crop and resize any source of images into one StyleGAN zip."""
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import abridge
from .arguments import add_preparation, preparation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('source', help='anything that --data takes')
    parser.add_argument('out', metavar='OUT.zip')
    add_preparation(parser)
    parser.add_argument(
        '--channels',
        type=int,
        choices=[1, 3, 4],
        help='4 keeps alpha; by default 1 if all images are grey, else 3')
    parser.add_argument('--no-labels', action='store_true', help='leave the classes out')


@contextmanager
def _exiting_on(stop: signal.Signals) -> Iterator[None]:
    """By an exception, so that the unfinished files are removed."""
    before = signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(stop, before)


def run(args: Namespace) -> None:
    from ..apis import prepare_data
    from ..datasets.report import describe_data

    with _exiting_on(signal.SIGTERM), _exiting_on(signal.SIGHUP):
        dataset = prepare_data(
            args.source,
            args.out,
            labels=not args.no_labels,
            channels=args.channels,
            **preparation(args))
    print(f'Wrote {len(dataset):,} images to {args.out}')
    if not args.no_labels:
        print(f'Classes: {abridge(dataset.classes) or "none"} ({dataset.store.label_note})')
    for title, (line, ) in describe_data(dataset, bool(dataset.classes)).items():
        if title != 'Skipped':
            print(f'{title}: {line}')
    for line in dataset.store.unreadable:
        print(f'Skipped {line}')
