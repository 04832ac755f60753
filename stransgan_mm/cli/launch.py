"""Run train, test or sweep on N devices through torchrun."""
import logging
import os
import signal
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..errors import UserError, check_count

LAUNCHED = 'STRANSGAN_LAUNCHED'
GRACE_SECONDS = '600'  # For the ranks to finish an iteration and save, after a signal.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'devices', type=int, metavar='N', help='GPUs on this node, or CPU processes')
    parser.add_argument('command', choices=['train', 'test', 'sweep'])
    parser.add_argument('arguments', nargs=REMAINDER, help="the command's own arguments")
    parser.epilog = (
        'For several nodes, set NNODES, NODE_RANK, MASTER_ADDR and PORT (29500) on each. '
        'One node picks a free port unless PORT is set.')


def reports_errors() -> bool:
    """Whether this process is a rank whose error the launcher will print."""
    return LAUNCHED in os.environ and 'TORCHELASTIC_ERROR_FILE' in os.environ


def _rendezvous() -> list[str]:
    env = os.environ
    if env.get('NNODES', '1') == '1' and 'PORT' not in env:
        return ['--rdzv-backend=c10d', '--rdzv-endpoint=127.0.0.1:0', '--local-addr=127.0.0.1']
    return [
        f'--nnodes={env.get("NNODES", 1)}', f'--node-rank={env.get("NODE_RANK", 0)}',
        f'--master-addr={env.get("MASTER_ADDR", "127.0.0.1")}',
        f'--master-port={env.get("PORT", 29500)}'
    ]


def run(args: Namespace) -> None:
    import torch
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from ..utils.cuda import check_gpu_count

    check_count('The number of devices', args.devices)
    check_gpu_count(args.devices)
    if not torch.cuda.device_count():
        print(f'No GPU was found, so {args.devices} CPU processes will run.', flush=True)
    env = os.environ
    env[LAUNCHED] = '1'
    env['PYTHONPATH'] = os.pathsep.join(
        filter(None, [env.get('PYTHONPATH'), str(Path(__file__).parents[2])]))
    cores = len(os.sched_getaffinity(0)) if sys.platform == 'linux' else os.cpu_count() or 1
    for name in 'OMP_NUM_THREADS', 'MKL_NUM_THREADS':
        env.setdefault(name, env.get('OMP_NUM_THREADS', str(max(1, cores // args.devices))))
    env.setdefault('TORCH_ELASTIC_SHUTDOWN_TIMEOUT', GRACE_SECONDS)
    logging.disable(logging.ERROR)  # torchrun's account of a failure buries the cause.
    try:
        torchrun.main([
            f'--nproc-per-node={args.devices}', *_rendezvous(), '--module', 'stransgan_mm',
            args.command, *args.arguments, '--launcher=pytorch'
        ])
    except SignalException as stop:
        sys.exit(128 + stop.sigval)
    except ChildFailedError as error:
        _report(error.failures)


def _report(failures: dict[int, Any]) -> None:
    """Name the cause. The other ranks fail only because they have lost a peer."""

    def rank_of_blame(item: tuple[int, Any]) -> tuple:
        failure = item[1]
        killed = failure.exitcode < 0 and failure.exitcode != -signal.SIGTERM
        detail = failure.error_file_data.get('message')
        text = detail['message'] if isinstance(detail, dict) else ''
        return not text.startswith('UserError'), not killed, not text, failure.timestamp

    rank, failure = min(failures.items(), key=rank_of_blame)
    if isinstance(detail := failure.error_file_data.get('message'), dict):
        raise UserError(f'{detail["message"].removeprefix("UserError: ")} (rank {rank})')
    if failure.exitcode < 0:
        advice = (' If the system ran out of memory, lower train_dataloader.batch_size.'
                  if failure.exitcode == -signal.SIGKILL else '')
        raise UserError(f'Rank {rank} was killed by {failure.signal_name()}.{advice}')
    sys.exit(failure.exitcode)
