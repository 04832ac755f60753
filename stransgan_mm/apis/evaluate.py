"""Scores of a checkpoint, or of one set of images against another."""
import copy
import tempfile
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..config import check_config
from ..datasets import ImageDataset, build_dataset
from ..engine import GANRunner
from ..engine.eval_loops import images_of
from ..engine.runner import TRAINING
from ..errors import UserError
from ..evaluation import GANEvaluator, Report
from ..models import GAN
from ..storage.stored_generator import StoredGenerator, read_generator
from ..storage.stored_model import load_exactly, trusted
from ..utils.hardware import best_device
from ..utils.mmagic import is_mmagic

NOT_FOR_TESTS = (*TRAINING, 'model', 'val_dataloader', 'val_cfg', 'val_evaluator', 'custom_hooks',
                 'load_from', 'visualizer')


def evaluate(cfg: Config, checkpoint: str | Path) -> Report:
    """Score a checkpoint's EMA generator with the config's data and metrics.

    The generator's architecture comes from the checkpoint, since weights trained with one
    attention would load into another without complaint. ``test_*`` settings default to
    their ``val_*`` twins.
    """
    cfg, stored = copy.deepcopy(cfg), read_generator(checkpoint)
    for name in 'dataloader', 'evaluator':
        cfg[f'test_{name}'] = {**(cfg.get(f'val_{name}') or {}), **(cfg.get(f'test_{name}') or {})}
    cfg.test_cfg = cfg.get('test_cfg') or dict(type='GANTestLoop')
    check_config(cfg)
    dataset = build_dataset(cfg.test_dataloader.pop('dataset', None) or _training_data(cfg, stored))

    model = GAN(trusted(stored.config))
    load_exactly(model.generator_ema, stored.state)
    model.iteration = stored.iteration
    for key in NOT_FOR_TESTS:
        cfg[key] = None
    cfg.default_hooks.checkpoint = None

    with tempfile.TemporaryDirectory() as scratch:
        cfg.work_dir = cfg.get('work_dir') or scratch
        runner = GANRunner.assemble(cfg, model=model, dataset=dataset, classes=stored.classes)
        if dataset.fingerprint != stored.fingerprint:
            runner.logger.warning(f'The reference images, {dataset.path}, are not those that the '
                                  'generator trained on.')
        runner.test()
    report = runner.test_loop.report
    report.protocol['generated']['checkpoint'] = str(stored.path)
    return report


def _training_data(cfg: Config, stored: StoredGenerator) -> dict:
    """The config's data. What the config leaves open follows the checkpoint."""
    data = cfg.train_dataloader.dataset
    if is_mmagic(data):
        return data
    given = {key: value for key, value in data.items() if value is not None}
    return {'path': None, **stored.data, **given, 'size': stored.data['size']}


def compare(generated: str | Path,
            reference: str | Path,
            size: int,
            evaluator: dict | None = None,
            batch_size: int = 64,
            **options: Any) -> Report:
    """Score one folder or archive of images against another.

    Args:
        evaluator: Arguments of :class:`GANEvaluator`. The default is FID.
        options: Further arguments of :class:`ImageDataset`, for both sets.
    """
    first, second = (ImageDataset(path, size, **options) for path in (generated, reference))
    if len(first) < 2:
        raise UserError(f'A score needs at least 2 images, and {generated} has {len(first)}.')
    scorer = GANEvaluator(**{'num_samples': len(first), **(evaluator or {})})
    if scorer.left_out:
        raise UserError(' '.join(scorer.left_out))
    return scorer.evaluate(images_of(first), images_of(second), batch_size, best_device())
