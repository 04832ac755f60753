"""Training from a config."""
import copy
import tempfile
from pathlib import Path

from mmengine.config import Config

from ..engine import GANRunner
from ..engine.resume import find_resumed
from ..engine.runner import default_work_dir
from ..storage.work_dir import check_free


def train(cfg: Config, validate: bool = True, dry_run: bool = False) -> GANRunner:
    """Train, and return the Runner that did.

    Args:
        dry_run: Check everything, time a few iterations, and write nothing.
    """
    cfg = copy.deepcopy(cfg)
    if not validate:
        cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
    if not dry_run:
        return _run(cfg)
    cfg.work_dir = default_work_dir(cfg)
    resumed = find_resumed(cfg)
    check_free(Path(cfg.work_dir), resumed.path if resumed else None)
    if resumed:
        cfg.resume, cfg.load_from = True, str(resumed.path)
    cfg.train_cfg.type = 'DryRunLoop'
    with tempfile.TemporaryDirectory() as cfg.work_dir:
        return _run(cfg)


def _run(cfg: Config) -> GANRunner:
    runner = GANRunner.from_cfg(cfg)
    runner.train()
    return runner
