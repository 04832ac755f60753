"""A recipe's model and optimisers on made-up images, with no Runner: for checks and timings."""
import math
from logging import Logger
from typing import Any

import torch
import torch.nn.functional as F

from ..planning import Plan
from ..registry import MODELS
from .batches import BatchLayout
from .fast_paths import Choice, Chooser
from .optim import GANOptimWrapperConstructor


class Trial:
    """Its iterations have one pass, of as many images as a device takes in the recipe."""

    def __init__(self, plan: Plan, device: torch.device, batch_size: int | None = None) -> None:
        settings, data = plan.config, plan.data
        layout = BatchLayout.of(settings['train_cfg']['total_batch'], 1,
                                settings['train_dataloader']['batch_size'])
        self.batch_size = batch_size or layout.micro
        self.model: Any = MODELS.build(settings['model']).train().to(device)
        self.optimizers = GANOptimWrapperConstructor(settings['optim_wrapper'])(self.model)
        blots = 255 * torch.rand(self.batch_size, data.channels, 8, 8)
        self.data = dict(
            img=F.interpolate(blots, (data.height, data.width), mode='bilinear').byte(),
            label=torch.arange(self.batch_size) % max(1, len(data.classes)))
        if device.type == 'cuda':
            self.data = {name: values.pin_memory() for name, values in self.data.items()}

    def choose_fast_paths(self, logger: Logger) -> Choice:
        """As a long run would."""
        chooser = Chooser(self.model, self.model.prepare(self.data), logger)
        return chooser.choose(math.inf, math.inf, self_check=True)

    def step(self) -> None:
        self.model.train_step([self.data], self.optimizers)
