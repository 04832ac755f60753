"""Scores of a checkpoint, or of one set of images against another."""
import tempfile
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import is_main_process

from ..datasets import ImageDataset
from ..engine import GANRunner
from ..engine.eval_loops import images_of
from ..errors import UserError
from ..evaluation import GANEvaluator, Report
from ..planning import Launch, resolve
from ..utils.files import write_json
from ..utils.hardware import best_device
from .generator import Checkpoint, as_generator


def evaluate(cfg: Config, checkpoint: Checkpoint, out: Path | None = None) -> Report:
    """Score a checkpoint's EMA generator with the config's data and metrics.

    The generator's architecture comes from the checkpoint. ``test_*`` settings default to their
    ``val_*`` twins.

    Args:
        out: A JSON file for the scores and their protocol.
    """
    generator = as_generator(checkpoint)
    plan = resolve(cfg, Launch('test', generator=generator, out=out))
    with tempfile.TemporaryDirectory() as scratch:
        runner = GANRunner(plan, None if plan.request.names_work_dir else scratch)
        if runner.dataset.fingerprint != generator.data.fingerprint:
            runner.logger.warning(f'The reference images, {runner.dataset.path}, are not those '
                                  'that the generator trained on.')
        runner.test()
    report = runner.test_loop.report
    report.protocol['generated']['checkpoint'] = str(generator.source)
    if out and is_main_process():
        write_json(Path(out), report.to_dict())
    return report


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
