"""Several configs on several seeds, in one directory that a later call goes on with."""
import copy
import json
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import get_world_size, is_main_process

from ..analysis.comparison import mean_norm_ratio, score_curve, training_minutes, write_comparison
from ..config import check_config, load_config
from ..config.compare import differences, to_plain
from ..config.load import find_config
from ..engine import GANRunner
from ..errors import UserError
from ..models import STransDiscriminator
from ..storage.checkpoint import list_checkpoints
from ..storage.history import read_history
from ..utils.files import write_json
from ..utils.images import from_bytes
from .generator import load_generator
from .sample import sample
from .train import train

SETTINGS, RESULT = 'settings.json', 'result.json'
LENGTHS = ('train_cfg.max_iters', 'train_cfg.max_minutes')
# What may differ between two launches of one run, without making it another run.
FREE = (*LENGTHS, 'launcher', 'work_dir', 'log_level', 'default_hooks.',
        'val_dataloader.batch_size', 'train_dataloader.batch_size', 'train_dataloader.num_workers')


def variants(configs: Sequence[str | Path],
             data: str | Path | None = None,
             size: int | None = None,
             options: dict[str, Any] | None = None,
             vary: dict[str, Sequence] | None = None) -> dict[str, Config]:
    """Each config, by name, with each combination of the values in ``vary``."""
    vary, found = vary or {}, {}
    for key, values in vary.items():
        if not isinstance(values, list | tuple) or not values:
            raise UserError(f'{key} needs a list of values to vary over, such as [1,2].')
    for path, values in product(map(find_config, configs), product(*vary.values())):
        chosen = dict(zip(vary, values, strict=True))
        name = ' '.join([path.stem, *(f'{key.rpartition(".")[2]}={chosen[key]}' for key in vary)])
        if name in found:
            raise UserError(f'Two runs would be called {name!r}. Rename a config, or drop a value.')
        found[name] = load_config(path, data, size, {**(options or {}), **chosen})
    return found


def sweep(configs: dict[str, Config], seeds: Sequence[int], work_dir: str | Path) -> str:
    """Train what is left to train, and return the table on the first rank.

    The comparison is rewritten after every run. ``train_cfg.max_minutes`` holds for a whole run.
    """
    work_dir = Path(work_dir)
    runs = [(name, _run_config(cfg, work_dir, name, seed))
            for seed in dict.fromkeys(seeds)
            for name, cfg in configs.items()]
    if len({cfg.work_dir for _, cfg in runs}) < len(runs):
        raise UserError(f'Two of {list(configs)} would share a directory. Rename a config.')
    finished = [_is_finished(cfg) for _, cfg in runs]  # Refuses a changed run before any work.
    results: dict[str, list[dict]] = {name: [] for name in configs}
    pictures, failures, table = {}, [], ''
    for (name, cfg), done in zip(runs, finished, strict=True):
        folder = Path(cfg.work_dir)
        try:
            if not done:
                _train(cfg)
        except UserError as error:
            # A variant that diverges must not hold up the rest. Ranks may not all have failed.
            if get_world_size() > 1:
                raise
            failures.append(f'{name}, seed {cfg.randomness.seed}: {error}')
            continue
        if is_main_process():
            results[name].append(json.loads((folder / RESULT).read_bytes()))
            if name not in pictures:
                pictures[name] = sample(load_generator(folder), range(16))
            table = write_comparison(results, pictures, work_dir)
    if failures:
        raise UserError('\n'.join(
            [f'These runs failed, and are not in {work_dir}/results.md:', *failures]))
    return table


def _run_config(cfg: Config, work_dir: Path, name: str, seed: int) -> Config:
    cfg = copy.deepcopy(cfg)
    check_config(cfg)
    if not cfg.get('val_evaluator') or not cfg.default_hooks.get('checkpoint'):
        raise UserError(f'{name} needs a val_evaluator and a checkpoint hook to be in a sweep.')
    folder = work_dir / re.sub(r'[^\w.=-]+', '_', name).strip('_.') / f'seed{seed}'
    cfg.merge_from_dict({'work_dir': str(folder), 'randomness.seed': seed})
    return cfg


def _is_finished(cfg: Config) -> bool:
    folder = Path(cfg.work_dir)
    if not list_checkpoints(folder):
        return False
    changes = differences(json.loads((folder / SETTINGS).read_bytes()), cfg.to_dict())
    for key, (old, new) in changes.items():
        if not key.startswith(FREE):
            raise UserError(f'{folder} was trained with {key}={old!r}, which is now {new!r}. '
                            'Repeat the first options, or choose another --work-dir.')
    return (folder / RESULT).exists() and changes.keys().isdisjoint(LENGTHS)


def _train(cfg: Config) -> None:
    cfg, folder = copy.deepcopy(cfg), Path(cfg.work_dir)
    if is_main_process():
        (folder / RESULT).unlink(missing_ok=True)
        write_json(folder / SETTINGS, to_plain(cfg.to_dict()))
    if saved := list_checkpoints(folder):
        cfg.resume = 'auto'
        if limit := cfg.train_cfg.get('max_minutes'):
            kept = [row for row in read_history(folder) if row['iter'] <= saved[-1][0]]
            cfg.train_cfg.max_minutes = max(1e-9, limit - training_minutes(kept))
    runner = train(cfg)
    if is_main_process():
        write_json(folder / RESULT, _result(runner))


def _result(runner: GANRunner) -> dict:
    result = dict(seed=runner.seed, curve=score_curve(read_history(Path(runner.work_dir))))
    discriminator, data = runner.model.discriminator, runner.dataset
    if isinstance(discriminator, STransDiscriminator):
        images = from_bytes(data.read(range(0, len(data), -(-len(data) // 64))))
        result['norm_ratio'] = mean_norm_ratio(discriminator.eval(), images.to(runner.model.device))
    return result
