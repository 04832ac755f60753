"""Kill a run at random moments, resume it each time, and compare it with an unbroken one."""
import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from stransgan_mm.storage.checkpoint import list_checkpoints, read_checkpoint

CONFIG = Path(__file__).parents[1] / 'tests/tiny.py'


def launch(folder: Path, iterations: int) -> subprocess.Popen:
    options = [
        f'train_cfg.max_iters={iterations}', 'train_cfg.val_interval=10',
        'default_hooks.checkpoint.interval=3', 'train_dataloader.num_workers=1'
    ]
    return subprocess.Popen([
        sys.executable, '-m', 'stransgan_mm', 'train', CONFIG, '--resume', '--work-dir', folder,
        '--cfg-options', *options
    ],
                            stdout=subprocess.PIPE,
                            text=True)


def finish(job: subprocess.Popen) -> None:
    job.communicate()
    if job.returncode:
        sys.exit(f'The run failed with status {job.returncode}.')


def kill(job: subprocess.Popen, folder: Path, delay: float, in_a_save: bool) -> bool:
    """Send SIGKILL, and say whether it left half a checkpoint behind."""
    assert job.stdout is not None
    any('Plan' in line for line in job.stdout)
    time.sleep(delay)
    while in_a_save and job.poll() is None and not any(folder.glob('.*.pth.*.partial')):
        time.sleep(0.001)
    if job.poll() is not None:
        sys.exit(f'The run ended, with status {job.returncode}, before it could be killed.')
    job.kill()
    job.wait()
    return any(folder.glob('.*.pth.*.partial'))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--kills', type=int, default=50)
    parser.add_argument('--seed', type=int, default=0)
    args = parser.parse_args()
    chance = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        broken, unbroken = Path(scratch) / 'broken', Path(scratch) / 'unbroken'
        torn = sum(
            kill(launch(broken, 10**6), broken, chance.uniform(0, 1.5), i % 3 == 0)
            for i in range(args.kills))
        iterations = max([0, *(at for at, _ in list_checkpoints(broken))]) + 5
        for folder in broken, unbroken:
            finish(launch(folder, iterations))
        ours, theirs = read_checkpoint(broken), read_checkpoint(unbroken)
        for part in 'state_dict', 'optimizer':
            torch.testing.assert_close(ours[part], theirs[part], rtol=0, atol=0)
        assert ours['meta'] == theirs['meta'], (ours['meta'], theirs['meta'])
    print(f'{args.kills} kills, {torn} of them inside a save: after {iterations} iterations the '
          "weights, optimisers and best score equal the unbroken run's, bit for bit.")


if __name__ == '__main__':
    main()
