"""Score one folder or archive of images against another."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..utils.files import write_json
from .arguments import add_preparation, preparation

METRICS = dict(
    fd='FrechetDistance', kd='KernelDistance', pr='PrecisionRecall') | {
        'is': 'InceptionScore'
    }
EXTRACTORS = dict(inception='FIDInception', pixels='Pixels', dinov2='DINOv2')


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('generated')
    parser.add_argument('reference')
    add_preparation(parser)
    parser.add_argument(
        '--metrics',
        nargs='+',
        choices=METRICS,
        default=['fd'],
        help='Frechet or kernel distance, precision and recall, Inception Score')
    parser.add_argument(
        '--extractor',
        default='inception',
        help='inception (the default, for FID), dinov2, pixels or a timm model')
    parser.add_argument('--weights', help="a local file of the extractor's weights")
    parser.add_argument('--batch-size', type=int, default=64)
    parser.add_argument(
        '--out', type=Path, metavar='FILE.json', help='write the scores and their protocol')


def run(args: Namespace) -> None:
    from ..apis import compare

    name = EXTRACTORS.get(args.extractor)
    extractor = dict(type=name) if name else dict(type='Timm', model=args.extractor)
    if args.weights and name != 'Pixels':
        extractor['weights'] = args.weights
    evaluator = dict(metrics=[METRICS[metric] for metric in args.metrics], extractor=extractor)
    report = compare(
        args.generated,
        args.reference,
        evaluator=evaluator,
        batch_size=args.batch_size,
        **preparation(args))
    print(report)
    if args.out:
        write_json(args.out, report.to_dict())
