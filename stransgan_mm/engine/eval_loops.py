"""Scoring the averaged generator, during training and after it."""
from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from mmengine.runner import BaseLoop

from ..datasets import ImageDataset, build_dataset
from ..errors import UserError, abridge, check_count
from ..evaluation import GANEvaluator, Images, Report
from ..models.sampling import render_seeds, sampling_batch
from ..registry import EVALUATOR, LOOPS
from ..utils.sizes import parse_size
from .process import naming_the_batch

if TYPE_CHECKING:
    from .runner import GANRunner


def images_of(dataset: ImageDataset) -> Images:
    facts = dict(path=dataset.path, images=len(dataset), **dataset.preparation)
    return Images(len(dataset), dataset.read, facts, dataset.fingerprint)


@LOOPS.register_module()
class GANValLoop(BaseLoop):
    """Scores against the training data, unless the loader's config has a ``dataset``."""
    runner: GANRunner
    report: Report  # Of the last run.
    stage = 'val'

    def __init__(self, runner: GANRunner, dataloader: dict, evaluator: dict) -> None:
        self._runner = runner
        own = dataloader.get('dataset')
        self.dataset: ImageDataset = build_dataset(own) if own else runner.dataset
        self.batch_size = dataloader.get('batch_size') or sampling_batch(self.dataset.size)
        check_count(f'{self.stage}_dataloader.batch_size', self.batch_size)
        self.evaluator: GANEvaluator = EVALUATOR.build(evaluator)
        self.evaluator.check_counts(len(self.dataset))
        self.evaluator.check_size(self.dataset.size)
        self.dataloader = range(0, self.evaluator.num_samples, self.batch_size)  # Loggers count it.
        self.labels = self._draw_labels()
        size = getattr(runner.model.generator, 'size', self.dataset.size)
        if parse_size(size) != self.dataset.size:
            raise UserError(f'The generator makes images of size {size}, and the reference data '
                            f'has {self.dataset.size}. Scores need the same size.')
        self.flattered = self.evaluator.scores_by(runner.plan.trained_against)
        if self.flattered and self.stage == 'val':
            raise UserError(
                f'{abridge(self.flattered)} would be measured by a network that the generator '
                f'trains against ({abridge(runner.plan.trained_against)}), which flatters it. '
                'Choose another val_evaluator.extractor.')
        for note in self.evaluator.left_out:
            runner.logger.warning(note)

    def run(self) -> dict[str, float]:
        runner, stage = self.runner, self.stage
        runner.call_hook(f'before_{stage}')
        runner.call_hook(f'before_{stage}_epoch')
        with naming_the_batch(f'{stage}_dataloader.batch_size'):
            self.report = self.evaluator.evaluate(self._generated(), images_of(self.dataset),
                                                  self.batch_size, runner.model.device)
        if self.flattered:
            self.report.protocol['trained_against'] = self.flattered
        runner.call_hook(f'after_{stage}_epoch', metrics=self.report.scores)
        runner.call_hook(f'after_{stage}')
        return self.report.scores

    def _draw_labels(self) -> torch.Tensor | None:
        """Classes as often as the reference data has them."""
        classes, labels = self.runner.model.num_classes, self.dataset.labels
        if not classes:
            return None
        if self.dataset.classes != self.runner.classes:
            raise UserError(f"The reference data must have the generator's {classes} classes, "
                            f'under the same names; it has {len(self.dataset.classes)}.')
        stream = np.random.RandomState(self.evaluator.seed)
        return labels[stream.randint(len(labels), size=self.evaluator.num_samples)]

    def _generated(self) -> Images:
        model, count = self.runner.model, self.evaluator.num_samples
        generator = model.averaged_generator()

        def read(indices: np.ndarray) -> torch.Tensor:
            seeds = (indices + self.evaluator.seed * count) % 2**32
            return render_seeds(generator, seeds.tolist(),
                                None if self.labels is None else self.labels[indices])

        return Images(count, read, dict(iteration=model.iteration, weights='ema'))


@LOOPS.register_module()
class GANTestLoop(GANValLoop):
    stage = 'test'
