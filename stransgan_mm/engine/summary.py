"""What a run is about to do, in a few lines."""
from __future__ import annotations

from typing import TYPE_CHECKING

from torch import nn

from ..datasets.report import describe_data
from ..errors import abridge
from ..models import GroupedAttention
from ..models.layers.backbone import FrozenBackbone
from ..ops.batch_groups import usable_group
from ..utils.sizes import spelled

if TYPE_CHECKING:
    from .runner import GANRunner


def _network(network: nn.Module) -> list[str]:
    """Its size, and then the attention at each resolution."""
    size = sum(weight.numel() for weight in network.parameters())
    layers = [module for module in network.modules() if isinstance(module, GroupedAttention)]
    stages = dict.fromkeys(f'  {spelled(layer.side)}: {_attention(layer)}' for layer in layers)
    frozen = [
        f'  on a frozen {each.model}' for each in network.modules()
        if isinstance(each, FrozenBackbone)
    ]
    return [f'{type(network).__name__}, {size:,} parameters', *stages, *frozen]


def _attention(layer: GroupedAttention) -> str:
    window = getattr(layer, 'window', None)
    reach = f'window {window}' if window else f'{layer.groupings[0].index.shape[1]:,} tokens'
    return f'{type(layer).__name__}, {reach}'


def log_plan(runner: GANRunner) -> None:
    model, data, loop, plan = runner.model, runner.dataset, runner.train_loop, runner.plan
    why_none = data.store.label_error or data.store.label_note
    classes = 'not used' if data.classes else f'none ({why_none})'
    if runner.classes:
        classes = f'{len(runner.classes)}, from {data.store.label_note}: {abridge(runner.classes)}'
    scores = 'none; --validate switches them on' if plan.config.get('val_evaluator') else 'none'
    if runner.val_loop is not None:
        evaluator = runner.val_loop.evaluator
        scores = (f'{", ".join(evaluator.names)} on {evaluator.num_samples:,} samples, every '
                  f'{loop.val_interval:,} iterations and at the end')
    limit = f', or {loop.max_minutes:g} minutes' if loop.max_minutes else ''
    budget = loop.schedule.budget_minutes
    length = f'{budget:g} minutes in all' if budget else f'{loop.max_iters:,} iterations'
    lines = {
        **describe_data(data, bool(runner.classes)), 'Classes': [classes],
        'Generator':
        _network(model.generator),
        'Discriminator':
        [line for each in model.adversaries.values() for line in _network(each.discriminator)],
        'Batch': [str(loop.layout)],
        'Device':
        [f'{model.device.type}, {"bf16" if model.uses_bf16 else "fp32"}, seed {runner.seed}'],
        'Length': [length + limit],
        'Scores': [scores],
        'Results': [str(plan.request.work_dir.absolute())],
        'Resumed': [f'{plan.resumed.path}, iteration {loop.iter:,}'] if plan.resumed else [],
        **runner.notes
    }
    rows = [
        f'  {"" if i else title:22}{line}' for title, group in lines.items()
        for i, line in enumerate(group)
    ]
    runner.logger.info('\n'.join(['Plan', *rows]))

    if plan.request.resume and not plan.resumed:
        runner.logger.warning(
            f'There is no checkpoint to resume in {plan.request.work_dir}: this run '
            'starts from iteration 0.')
    at_once = loop.layout.micro * loop.layout.ranks
    groups = {(type(module).__name__, module.group_size)
              for module in model.modules()
              if hasattr(module, 'group_size')}
    for name, size in sorted(groups):
        if at_once % size:
            runner.logger.warning(f'{name} should have groups of {size} images, but has '
                                  f'{usable_group(size, at_once)}: the devices hold {at_once} at a '
                                  'time. Raise train_dataloader.batch_size to keep the recipe.')
