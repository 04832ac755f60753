"""Finding the checkpoint to go on from, and deciding what may change on the way."""
from pathlib import Path
from typing import NamedTuple

from mmengine.config import Config

from ..config.compare import differences
from ..datasets import ImageDataset
from ..errors import UserError
from ..storage.checkpoint import find_checkpoint, list_checkpoints, read_checkpoint
from ..storage.stored_generator import is_export

# The weights and the optimisers' state mean nothing under other values of these.
FIXED = ('model.generator', 'model.discriminator', 'optim_wrapper.generator.optimizer.type',
         'optim_wrapper.discriminator.optimizer.type', 'optim_wrapper.generator.paramwise_cfg',
         'optim_wrapper.discriminator.paramwise_cfg', 'optim_wrapper.generator.optimizer.amsgrad',
         'optim_wrapper.discriminator.optimizer.amsgrad',
         'optim_wrapper.generator.optimizer.max_side',
         'optim_wrapper.discriminator.optimizer.max_side', 'param_scheduler')
FREE = ('model.generator.recompute_from', )
PER_LAUNCH = ('resume', 'load_from', 'work_dir', 'launcher')


class Resumed(NamedTuple):
    """A checkpoint. Its tensors, in ``state``, are dropped once they are loaded."""
    path: Path
    meta: dict
    config: dict
    state: dict


def find_resumed(cfg: Config) -> Resumed | None:
    """``resume=True`` takes ``load_from`` if it is set; 'auto' always takes the newest."""
    if not cfg.get('resume'):
        return None
    if cfg.resume != 'auto' and cfg.get('load_from'):
        path = find_checkpoint(cfg.load_from)
    elif found := list_checkpoints(Path(cfg.work_dir)):
        path = found[-1][1]
    else:
        return None
    if is_export(path):
        raise UserError(
            f'{path} holds a generator only, and cannot be resumed. Fine-tune it with load_from.')
    state = read_checkpoint(path)
    return Resumed(path, state.pop('meta'), state.pop('config'), state)


def check_changes(resumed: Resumed, cfg: Config, dataset: ImageDataset) -> list[str]:
    """Refuse the changes that cannot be honoured, and describe the others."""
    was = resumed.meta['data']
    if was['fingerprint'] != dataset.fingerprint and not cfg.train_cfg.get('allow_new_data'):
        raise UserError(f"The images in {dataset.path} are not those that this run trained on "
                        f"({was['images']} from {was['path']}). Repeat the first launch's --data "
                        'and --size, or set train_cfg.allow_new_data=True.')
    if resumed.meta['classes'] and resumed.meta['classes'] != dataset.classes:
        raise UserError("The data's classes are not those that this run trained on. Start a new "
                        'run with load_from.')
    # A schedule has its own copy of the rates that it started from.
    fixed = FIXED + (('optim_wrapper', 'model.regularizers') if cfg.get('param_scheduler') else ())
    notes = []
    for key, (old, new) in differences(resumed.config, cfg.to_dict()).items():
        note = f'{key} was {old!r} and is now {new!r}'
        if key not in FREE and any(key == name or key.startswith(f'{name}.') for name in fixed):
            raise UserError(f"{note}, which a resumed run cannot follow. Repeat the first launch's "
                            f'options, or use the config that it left in {resumed.path.parent}, '
                            'or start a new run with load_from.')
        if key not in PER_LAUNCH:
            notes.append(note)
    return notes
