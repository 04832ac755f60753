"""Score one folder or archive of images against another."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..utils.files import write_json
from .arguments import add_extractor, add_preparation, extractor_of, preparation

METRICS = dict(
    fd='FrechetDistance', kd='KernelDistance', pr='PrecisionRecall') | {
        'is': 'InceptionScore'
    }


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
    add_extractor(parser, 'inception')
    parser.add_argument('--batch-size', type=int, default=64)
    parser.add_argument(
        '--out', type=Path, metavar='FILE.json', help='write the scores and their protocol')


def run(args: Namespace) -> None:
    from ..apis import compare
    from ..storage.outputs import check_outputs

    check_outputs([args.out], inputs=[args.generated, args.reference, args.weights])
    evaluator = dict(
        metrics=[METRICS[metric] for metric in args.metrics], extractor=extractor_of(args))
    report = compare(
        args.generated,
        args.reference,
        evaluator=evaluator,
        batch_size=args.batch_size,
        **preparation(args))
    print(report)
    if args.out:
        write_json(args.out, report.to_dict())
