"""A trained generator on disk: inside a checkpoint, or exported as .safetensors."""
import json
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
from torch import Tensor

from ..errors import UserError
from ..utils.files import atomic_write
from .checkpoint import check_version, find_checkpoint, part_of, read_checkpoint

FORMAT_VERSION = 1
PREPARATION = ('size', 'channels', 'crop', 'resample', 'as_stored')


class StoredGenerator(NamedTuple):
    """``data`` says how the training images were prepared, and where they were if known."""
    path: Path
    config: dict
    state: dict[str, Tensor]
    classes: list[str]
    iteration: int
    data: dict
    fingerprint: str


def is_export(path: Path) -> bool:
    return path.suffix.lower() == '.safetensors'


def read_generator(source: str | Path) -> StoredGenerator:
    path = find_checkpoint(source)
    return _read_export(path) if is_export(path) else generator_in(read_checkpoint(path), path)


def generator_in(checkpoint: dict, path: Path) -> StoredGenerator:
    config, meta = checkpoint['config'], checkpoint['meta']
    dataset = config['train_dataloader']['dataset']
    data = {key: dataset[key] for key in (*PREPARATION, 'skip_unreadable') if key in dataset}
    data.update(path=meta['data']['path'], size=meta['data']['size'])
    return StoredGenerator(path, config['model']['generator'],
                           part_of(checkpoint['state_dict'], 'generator_ema'), meta['classes'],
                           meta['iter'], data, meta['data']['fingerprint'])


def write_export(stored: StoredGenerator, path: Path) -> None:
    """The file is meant to be shared, so it names no path on the author's machine."""
    data = {key: value for key, value in stored.data.items() if key in PREPARATION}
    facts = dict(
        format_version=FORMAT_VERSION,
        config=stored.config,
        classes=stored.classes,
        iteration=stored.iteration,
        data=data,
        fingerprint=stored.fingerprint)
    with atomic_write(path) as file:
        file.write(
            safetensors.torch.save({
                key: value.contiguous()
                for key, value in stored.state.items()
            }, dict(stransgan_mm=json.dumps(facts))))


def _read_export(path: Path) -> StoredGenerator:
    try:
        with safetensors.safe_open(path, 'pt') as file:
            facts = json.loads((file.metadata() or {}).get('stransgan_mm', '{}'))
        state = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, ValueError) as error:
        raise UserError(f'{path} is damaged, or is not a safetensors file.') from error
    check_version(path, facts.pop('format_version', None), FORMAT_VERSION)
    return StoredGenerator(path=path, state=state, **facts)
