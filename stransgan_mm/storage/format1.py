"""Migrations from format 1, which left defaults unwritten and kept locations in checkpoints."""
import re
from pathlib import Path
from typing import Any

from ..utils.mmagic import is_mmagic
from ..utils.settings import ABSENT, replaced
from .history import FILE as HISTORY

# The defaults of the release that wrote format 1. They must never follow today's.
_CONV = dict(
    size=256, in_channels=3, channel_base=16384, max_channels=512, mbstd_group=8, num_classes=0)
DEFAULTS: dict[str, dict] = dict(
    STransGenerator=dict(
        size=256,
        out_channels=3,
        noise_size=256,
        widths=[512, 512, 512, 512, 128],
        depths=2,
        num_heads=4,
        mlp_ratio=2,
        upsamplers=['bilinear', 'bilinear', 'bilinear', 'pixel_shuffle', 'bilinear'],
        local_from=16,
        attention=dict(type='SwinAttention'),
        global_attention=dict(type='GlobalAttention'),
        num_classes=0,
        class_dim=256,
        norm=None,
        placement='config-c',
        init='swin',
        recompute_from=128,
        mapping_depth=0,
        adaptive_rgb=False),
    StyleGAN2Discriminator=dict(_CONV, residual=True, mapping_depth=8),
    StridedDiscriminator=dict(_CONV, mapping_depth=0),
    STransDiscriminator=dict(
        _CONV,
        depth=2,
        num_heads=4,
        mlp_ratio=2,
        attention=dict(type='SwinAttention'),
        tokenizer='conv',
        multiplier=0.1,
        act_cfg=dict(type='LeakyReLU', negative_slope=0.2),
        closing_act=True,
        skip_proj=True,
        mbstd_group=None),
    BigGANDiscriminator=dict(size=128, in_channels=3, channels=96, attention_at=64, num_classes=0),
    SwinAttention=dict(window_size=4, rel_pos=True),
    GridAttention=dict(window_size=16, rel_pos=True),
    MultiAxisAttention=dict(window_size='balanced', rel_pos=False),
    GlobalAttention=dict(rel_pos=False),
    AdaBN=dict(group_size=32))
NONE_MEANT_DEFAULT = ('attention', 'global_attention', 'act_cfg', 'window_size', 'rel_pos')
PREPARATION = dict(
    type='ImageDataset',
    crop='center',
    resample='lanczos',
    pipeline=[],
    as_stored=False,
    skip_unreadable=False,
    value_range=dict(integer=[0, 65535], float=[0, 1]),
    keep_alpha=False)
# These had no effect on a run, or had it once, and today's checks would refuse them.
DROPPED = [('from_scratch', ), ('log_processor', ), ('model_wrapper_cfg', ), ('auto_scale_lr', ),
           ('optim_wrapper', 'generator', 'accumulative_counts'),
           ('optim_wrapper', 'discriminator', 'accumulative_counts')]


def _described(cfg: dict) -> dict:
    given = {
        name: value
        for name, value in cfg.items()
        if value is not None or name not in NONE_MEANT_DEFAULT
    }
    settings = DEFAULTS[cfg['type']] | given if cfg.get('type') in DEFAULTS else cfg
    return {
        name: _described(value) if isinstance(value, dict) else value
        for name, value in settings.items()
    }


def _data(dataset: dict, size: int, generator: dict, classes: list[str], **facts: Any) -> dict:
    steps = dataset if is_mmagic(dataset) else PREPARATION | dataset
    left_out = ('path', 'data_root', 'cache', 'size', 'channels')
    return dict(
        height=size,
        width=size,
        channels=generator.get('out_channels',
                               dataset.get('channels') or 3),
        classes=classes,
        preparation={
            name: value
            for name, value in steps.items()
            if name not in left_out
        },
        **facts)


def migrate_checkpoint(old: dict) -> Any:
    """The result still names its locations, which a format 1 work directory does not record."""
    config, meta = old['config'], dict(old['meta'])
    for key in DROPPED:
        config = replaced(config, key, ABSENT)
    dataset, was = config['train_dataloader']['dataset'], meta['data']
    place = 'data_root' if is_mmagic(dataset) else 'path'
    typed = dataset.get(place)
    if typed and (Path(was['path']).exists() or not Path(typed).expanduser().exists()):
        dataset = {**dataset, place: was['path']}
    config = replaced(config, ('train_dataloader', 'dataset'), dataset)
    networks = {name: _described(config['model'][name]) for name in ('generator', 'discriminator')}
    meta['data'] = _data(
        dataset,
        was['size'],
        networks['generator'],
        meta['classes'],
        fingerprint=was['fingerprint'],
        images=was['images'])
    if best := meta.get('best'):
        higher = best['file'].split('_')[1] in ('is', 'precision', 'recall')
        meta['best'] = dict(best, higher_is_better=higher)
    return dict(old, meta=meta, config=config, origin=None, networks=networks)


def migrate_export(old: dict) -> dict:
    generator, steps = _described(old['config']), old['data']
    data = _data(steps, steps['size'], generator, old['classes'], fingerprint=old['fingerprint'])
    return dict(old, config=generator, data=data)


def config_copies(folder: Path) -> list[Path]:
    """The resolved configs that launches left in a work directory, found without running them."""
    if not ((folder / HISTORY).exists() or any(folder.glob('*iter_*.pth'))):
        return []
    texts = {path: path.read_text(errors='replace') for path in sorted(folder.glob('*.py'))}
    return [
        path for path, text in texts.items()
        if re.search(r'^work_dir ?=', text, re.M) and re.search(r'^runner_type ?=', text, re.M)
    ]


def edited_keys(folder: Path, name: str, own_files: list[Path], snapshot: dict) -> list[tuple]:
    """The keys of a config that count as the user's changes to the run in ``folder``.

    Format 1 did not record what its config said, but each launch left a copy under its name.
    """
    copies = {path.name: path for path in config_copies(folder)}
    copy = copies.get(name)
    if copies and copy is None:  # Another config than the run's.
        return [tuple(key) for key, _ in snapshot['values']]
    if copy and all(file.stat().st_mtime < copy.stat().st_mtime for file in own_files):
        return []
    return [tuple(key) for key in snapshot['own']]
