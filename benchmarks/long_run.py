"""Train a tiny model for long, and print its memory, iteration time and checkpoint size."""
import argparse
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook

from stransgan_mm.apis import load_config, train
from stransgan_mm.registry import HOOKS
from stransgan_mm.storage.checkpoint import find_checkpoint

CONFIG = Path(__file__).parents[1] / 'tests/tiny.py'


@HOOKS.register_module()
class Gauge(Hook):
    priority = 'LOWEST'

    def before_train(self, runner: Any) -> None:
        self.start = time.process_time()

    def after_val(self, runner: Any) -> None:
        elapsed, self.start = time.process_time() - self.start, time.process_time()
        print(
            f'iteration {runner.iter:6}  '
            f'{1000 * elapsed / runner.train_loop.val_interval:.1f} CPU ms an iteration  '
            f'peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB  '
            f'checkpoint {find_checkpoint(runner.work_dir).stat().st_size:,} bytes',
            flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--iterations', type=int, default=50_000)
    iterations = parser.parse_args().iterations
    with tempfile.TemporaryDirectory() as folder:
        train(
            load_config(
                CONFIG,
                size=8,
                options={
                    'work_dir': folder,
                    'log_level': 'ERROR',
                    'model.generator.depths': [0, 1],
                    'model.generator.local_from': 8,
                    'model.regularizers.r1.interval': 16,
                    'train_cfg.total_batch': 2,
                    'train_cfg.max_iters': iterations,
                    'train_cfg.val_interval': iterations // 10,
                    'default_hooks.logger.interval': 100,
                    'default_hooks.samples.interval': 1000,
                    'default_hooks.checkpoint.interval': 1000,
                    'default_hooks.curves': dict(type='CurvesHook', interval=1000),
                    'visualizer.vis_backends': [dict(type='TensorboardVisBackend')],
                    'custom_hooks': [dict(type='Gauge')],
                }))


if __name__ == '__main__':
    main()
