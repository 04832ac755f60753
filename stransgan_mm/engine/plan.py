"""What a run is about to do, in a few lines."""
from typing import Any

from torch import nn

from ..errors import abridge
from ..ops.batch_groups import usable_group


def _network(network: nn.Module) -> str:
    return f'{type(network).__name__}, {sum(p.numel() for p in network.parameters()):,} parameters'


def log_plan(runner: Any) -> None:
    model, data, loop = runner.model, runner.dataset, runner.train_loop
    colour = 'grey' if data.channels == 1 else 'RGB'
    why_none = data.store.label_error or data.store.label_note
    classes = 'not used' if data.classes else f'none ({why_none})'
    if runner.classes:
        classes = f'{len(runner.classes)}, from {data.store.label_note}: {abridge(runner.classes)}'
    scores = 'none'
    if runner.val_loop is not None:
        evaluator = runner.val_loop.evaluator
        scores = (f'{", ".join(evaluator.names)} on {evaluator.num_samples:,} samples, every '
                  f'{loop.val_interval:,} iterations and at the end')
    limit = f', or {loop.max_minutes:g} minutes' if loop.max_minutes else ''
    lines = {
        'Data': [f'{len(data):,} {colour} images at {data.size}x{data.size} from {data.path}'],
        'Not images': [data.store.ignored] if data.store.ignored else [],
        'Skipped': [abridge(data.store.unreadable)] if data.store.unreadable else [],
        'Classes': [classes],
        'Generator': [_network(model.generator)],
        'Discriminator': [_network(model.discriminator)],
        'Batch': [str(loop.layout)],
        'Device':
        [f'{model.device.type}, {"bf16" if model.uses_bf16 else "fp32"}, seed {runner.seed}'],
        'Length': [f'{loop.max_iters:,} iterations{limit}'],
        'Scores': [scores],
        'Results': [runner.work_dir],
        'Resumed': [f'{runner.resumed.path}, iteration {loop.iter:,}'] if runner.resumed else [],
        **runner.notes
    }
    rows = [
        f'  {"" if i else title:22}{line}' for title, group in lines.items()
        for i, line in enumerate(group)
    ]
    runner.logger.info('\n'.join(['Plan', *rows]))

    if runner.cfg.get('resume') and not runner.resumed:
        runner.logger.warning(f'There is no checkpoint to resume in {runner.work_dir}: this run '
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
