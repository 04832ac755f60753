"""The ``stransgan`` command, which the scripts in tools/ share."""
import argparse
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from ..errors import UserError
from ..version import __version__
from . import (
    analyze,
    cache,
    compare,
    directions,
    doctor,
    edit,
    export,
    interpolate,
    launch,
    mix,
    nearest,
    prepare_data,
    project,
    sample,
    studio,
    sweep,
    test,
    train,
    vary,
)

VERBS: dict[str, ModuleType] = {
    module.__name__.rpartition('.')[2]: module
    for module in (train, test, sweep, launch, studio, sample, interpolate, vary, mix, directions,
                   edit, project, nearest, export, prepare_data, cache, compare, analyze, doctor)
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser('stransgan', description='Train, score and sample STransGAN.')
    parser.add_argument('--version', action='version', version=__version__)
    verbs = parser.add_subparsers(dest='verb', required=True)
    for name, module in VERBS.items():
        module.add_arguments(
            verbs.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)
    run = VERBS[args.verb].run
    try:
        if 'TORCHELASTIC_ERROR_FILE' in os.environ:  # The launcher reports the first failure.
            from torch.distributed.elastic.multiprocessing.errors import record
            run = record(run)
        run(args)
    except (UserError, OSError) as error:
        sys.exit(1 if launch.reports_errors() else f'error: {error}')
    except KeyboardInterrupt:
        sys.exit(130)
