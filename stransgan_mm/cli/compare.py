"""Score one set of images against another, or against its statistics."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..utils.files import write_json
from .arguments import (
    add_extractor,
    add_preparation,
    add_save_statistics,
    extractor_of,
    preparation,
)

METRICS = dict(
    fd='FrechetDistance', kd='KernelDistance', pr='PrecisionRecall', dc='DensityCoverage') | {
        'is': 'InceptionScore'
    }


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('generated')
    parser.add_argument('reference', help='images, or an .npz with their mu and sigma')
    add_save_statistics(parser)
    add_preparation(parser)
    parser.add_argument(
        '--metrics',
        nargs='+',
        choices=METRICS,
        default=['fd'],
        help=
        'Frechet or kernel distance, precision and recall, density and coverage, Inception Score')
    add_extractor(parser, 'inception')
    parser.add_argument('--batch-size', type=int, default=64)
    parser.add_argument(
        '--out', type=Path, metavar='FILE.json', help='write the scores and their protocol')


def run(args: Namespace) -> None:
    from ..apis import compare
    from ..storage.outputs import check_outputs

    check_outputs([args.out, args.save_statistics],
                  inputs=[args.generated, args.reference, args.weights])
    evaluator = dict(
        metrics=[METRICS[metric] for metric in args.metrics],
        extractor=extractor_of(args),
        save_statistics=args.save_statistics)
    report = compare(
        args.generated,
        args.reference,
        evaluator=evaluator,
        batch_size=args.batch_size,
        **preparation(args))
    print(report)
    if args.out:
        write_json(args.out, report.to_dict())
