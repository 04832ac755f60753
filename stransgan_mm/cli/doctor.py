"""Check this machine's GPUs on the shipped recipes, and write a report to send us."""
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import UserError
from ..utils.files import write_json
from .arguments import add_config_options

RECIPES = ('custom', 'quickstart', 'cifar10', 'celeba64', 'ffhq256', 'ffhq256_strans-d',
           'imagenet128')


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'configs', nargs='*', metavar='CONFIG', help=f'by default, {", ".join(RECIPES)}')
    parser.add_argument('--out', type=Path, default=Path('doctor.json'), metavar='FILE.json')
    add_config_options(parser)


def run(args: Namespace) -> None:
    from ..apis.doctor import Report, is_report
    from ..config import load_config, parse_options
    from ..storage.outputs import check_outputs

    if args.out == Path('doctor.json'):
        check_outputs(unnamed=[args.out], is_ours=is_report)
    else:
        check_outputs([args.out], inputs=args.configs)
    options = parse_options(args.cfg_options)
    configs = {
        Path(name).stem: load_config(name, options=options)
        for name in args.configs or RECIPES
    }
    report = Report()
    # Without a GPU, the paper's recipes would take an hour to show nothing.
    for line in report.examine(configs if args.configs or report.machine['gpus'] else {}):
        print(line, flush=True)
        write_json(args.out, report.as_dict())  # Whatever comes next may hang.
    print(f'The report is in {args.out}.')
    if report.failures:
        raise UserError(f'These checks failed: {", ".join(report.failures)}.')
