"""Scores of a checkpoint, or of one set of images against another."""
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import is_main_process

from ..analysis.score_table import plot_scores
from ..datasets import ImageDataset
from ..engine import GANRunner
from ..engine.eval_loops import images_of
from ..errors import UserError
from ..evaluation import GANEvaluator, Report
from ..evaluation.statistics import arrays_in
from ..planning import Launch, resolve
from ..storage.checkpoint import list_checkpoints
from ..storage.hub import locate
from ..storage.outputs import check_outputs
from ..utils.files import with_suffix, write_json
from ..utils.hardware import best_device
from ..utils.sizes import Size, parse_size
from .generator import Checkpoint, as_generator


def evaluate(cfg: Config, checkpoint: Checkpoint, out: Path | None = None) -> Report:
    """Score a checkpoint's EMA generator with the config's data and metrics.

    The generator's architecture comes from the checkpoint. ``test_*`` settings default to their
    ``val_*`` twins.

    Args:
        out: A JSON file for the scores and their protocol.
    """
    report = _evaluate(cfg, checkpoint, out)
    if out and is_main_process():
        write_json(Path(out), report.to_dict())
    return report


def _evaluate(cfg: Config, checkpoint: Checkpoint, out: Path | None) -> Report:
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
    return report


def evaluate_many(cfg: Config,
                  checkpoints: Sequence[str | Path],
                  out: Path | None = None,
                  whole_runs: bool = False) -> dict[str, Report]:
    """:func:`evaluate` for each, by file name.

    Args:
        out: A JSON file for them all. A PNG of the same name plots them.
        whole_runs: Whether a work directory stands for all its checkpoints, or for its newest.
    """
    paths: list[Path] = []
    for place in checkpoints:
        by_iteration = dict(list_checkpoints(Path(place))) if whole_runs else {}
        paths += [by_iteration[at] for at in sorted(by_iteration)] or [locate(place)]
    plot = out and with_suffix(out, '.json').with_suffix('.png')
    check_outputs([out], [plot] if plot else [], paths)
    reports = {}
    for path in dict.fromkeys(paths):
        reports[str(path)] = _evaluate(cfg, path, out)
        if out and plot and is_main_process():
            write_json(out, {name: report.to_dict() for name, report in reports.items()})
            plot_scores(reports, plot)
    return reports


def compare(generated: str | Path,
            reference: str | Path,
            size: Size,
            evaluator: dict | None = None,
            batch_size: int = 64,
            **options: Any) -> Report:
    """Score one set of images against another, or against an ``.npz`` of mu and sigma.

    Args:
        evaluator: Arguments of :class:`GANEvaluator`. The default is FID.
        options: Further arguments of :class:`ImageDataset`, for both sets.
    """
    first = ImageDataset(generated, size, **options)
    if len(first) < 2:
        raise UserError(f'A score needs at least 2 images, and {generated} has {len(first)}.')
    scorer = GANEvaluator(**{'num_samples': len(first), **(evaluator or {})})
    if scorer.left_out:
        raise UserError(' '.join(scorer.left_out))
    real = None
    if _serves_as_statistics(reference, scorer):
        scorer.use_statistics(str(reference))
        scorer.check_size(parse_size(size))
    else:
        real = images_of(ImageDataset(reference, size, **options))
    return scorer.evaluate(images_of(first), real, batch_size, best_device())


def _serves_as_statistics(path: str | Path, scorer: GANEvaluator) -> bool:
    """ADM's reference batches hold FID's statistics, and also some images for other scores."""
    arrays = arrays_in(path)
    is_fid = not scorer.needs_real_images and all(extractor.is_fid_network
                                                  for extractor in scorer.extractors.values())
    return 'mu' in arrays and (is_fid or 'arr_0' not in arrays)
