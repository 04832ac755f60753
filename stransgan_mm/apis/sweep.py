"""Several configs on several seeds, in one directory that a later call goes on with."""
import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import get_world_size, is_main_process
from torch import Tensor

from ..analysis.comparison import (
    FILES,
    mean_norm_ratio,
    score_curve,
    training_minutes,
    write_comparison,
)
from ..config import load_config, with_options
from ..config.shipped import find_config
from ..engine import GANRunner
from ..errors import ChangedRunError, UserError
from ..models import STransDiscriminator
from ..planning import Launch, Plan, resolve
from ..storage import sweep_dir
from ..storage.checkpoint import find_checkpoint, iteration_of
from ..storage.history import read_history
from ..storage.outputs import check_outputs, made_by_us
from ..utils.images import from_bytes
from ..utils.ranks import broadcast_object
from ..utils.settings import describe_change, is_under
from ..utils.sizes import Size
from .generator import load_generator
from .sample import sample
from .train import run

# What may differ between the launches and the seeds of a variant, without making it another.
FREE = (
    'train_cfg.max_iters',
    'train_cfg.max_minutes',
    'train_cfg.budget_minutes',
    'log_level',
    'default_hooks',
    'visualizer',
    'randomness.seed',
    'val_dataloader.batch_size',
    'train_dataloader.batch_size',
    'train_dataloader.num_workers',
)
# The same images may have moved. Their fingerprint is what counts.
PLACES = ('train_dataloader.dataset.path', 'train_dataloader.dataset.data_root')
MAX_RUNS = 1000


def _check_runs(count: int) -> None:
    if count > MAX_RUNS:
        raise UserError(f'A sweep of {count:,} runs is past the limit of {MAX_RUNS:,}.')


def variants(configs: Sequence[str | Path],
             data: str | Path | None = None,
             size: Size | None = None,
             options: dict[str, Any] | None = None,
             vary: dict[str, Sequence] | None = None) -> dict[str, Config]:
    """Each config, by name, with each combination of the values in ``vary``."""
    vary, found = vary or {}, {}
    for key, values in vary.items():
        if not isinstance(values, list | tuple) or not values:
            raise UserError(f'{key} needs a list of values to vary over, such as [1,2].')
    _check_runs(len(configs) * math.prod(map(len, vary.values())))
    for path, values in product(map(find_config, configs), product(*vary.values())):
        chosen = dict(zip(vary, values, strict=True))
        name = ' '.join([path.stem, *(f'{key.rpartition(".")[2]}={chosen[key]}' for key in vary)])
        if name in found:
            raise UserError(f'Two runs would be called {name!r}. Rename a config, or drop a value.')
        found[name] = load_config(path, data, size, {**(options or {}), **chosen})
    return found


def sweep(configs: dict[str, Config], seeds: Sequence[int], work_dir: str | Path) -> str:
    """Train what is left to train, and return the table on the first rank.

    The comparison has every finished run in ``work_dir``, and is rewritten after each run.
    ``train_cfg.max_minutes`` holds for a whole run.
    """
    work_dir = Path(work_dir)
    _check_runs(len(configs) * len(seeds))
    if len({sweep_dir.variant_dir(work_dir, name) for name in configs}) < len(configs):
        raise UserError(f'Two of {list(configs)} would share a directory. Rename a config.')
    for name, cfg in configs.items():
        _check_variant(name, cfg, seeds[0], work_dir)
    earlier = [
        name for name in sweep_dir.last_comparison(work_dir) or ()
        if sweep_dir.started_runs(sweep_dir.variant_dir(work_dir, name))
    ]
    names = list(dict.fromkeys([*earlier, *configs]))
    samples_of, failures, table = cache(_samples), [], ''
    for seed, (name, cfg) in product(dict.fromkeys(seeds), configs.items()):
        try:
            _finish(cfg, seed, sweep_dir.variant_dir(work_dir, name))
        except UserError as error:
            # A variant that diverges must not hold up the rest. Ranks may not all have failed.
            if get_world_size() > 1:
                raise
            failures.append(f'{name}, seed {seed}: {error}')
            continue
        if is_main_process():
            table = _compare(names, samples_of, work_dir)
    if failures:
        raise UserError('\n'.join(
            [f'These runs failed, and are not in {work_dir}/results.md:', *failures]))
    return table


def _plan(cfg: Config, seed: int, variant: Path) -> Plan:
    """A seed goes on from its checkpoint. A new one takes the settings of the variant's first."""
    folder = variant / f'seed{seed}'
    started = list(sweep_dir.started_runs(variant).values())
    has_started = folder in started
    options = {
        'work_dir': str(folder),
        'resume': 'auto' if has_started else False,
        'randomness.seed': seed,
        'train_cfg.allow_new_data': False
    }
    like = None if has_started else next(iter(started), None)
    spent = 0.0
    if has_started:
        saved = iteration_of(find_checkpoint(folder))
        spent = training_minutes([row for row in read_history(folder) if row['iter'] <= saved])
    try:
        plan = resolve(with_options(cfg, options), Launch(like=like, minutes_spent=spent))
        _check_unchanged(plan)
    except ChangedRunError as error:
        raise UserError(f'{like or folder} belongs to another sweep. {error.change}. Repeat its '
                        'options, or choose another --work-dir.') from error
    return plan


def _check_unchanged(plan: Plan) -> None:
    """Leaving a flag out is a change too: the table's row would not be what its name says."""
    changes = {key: both for key, both in plan.changes.items() if not is_under(key, *PLACES)}
    changes |= {key: plan.kept[key] for key in plan.omitted_flags}
    started_from, asked = plan.config.get('load_from'), plan.request.settings.get('load_from')
    if not _is_same_start(started_from, asked):
        changes[
            'load_from',
        ] = started_from, asked
    for key, values in changes.items():
        if not is_under(key, *FREE):
            raise ChangedRunError(describe_change(key, *values), '')


def _is_same_start(stored: str | None, asked: str | None) -> bool:
    """A run may have stored the checkpoint that it found in the directory that was asked for."""
    if not (stored and asked):
        return not (stored or asked)
    return Path(stored).resolve().is_relative_to(Path(asked).expanduser().resolve())


def _check_variant(name: str, cfg: Config, new_seed: int, work_dir: Path) -> None:
    """Before any work, and for every seed that is there, whether it is asked for or not."""
    variant = sweep_dir.variant_dir(work_dir, name)
    for seed in sweep_dir.started_runs(variant) or [new_seed]:
        plan = _plan(cfg, seed, variant)
    config = plan.config
    if not (config.get('val_evaluator') and config.get('val_cfg')
            and config['default_hooks'].get('checkpoint')):
        raise UserError(f'{name} needs a val_evaluator and a checkpoint hook to be in a sweep.')
    has_compared = sweep_dir.last_comparison(work_dir) is not None
    check_outputs([work_dir], [work_dir / file for file in FILES],
                  plan.request.inputs(config),
                  is_ours=lambda path: has_compared or made_by_us(path))


def _finish(cfg: Config, seed: int, variant: Path) -> None:
    plan = _plan(cfg, seed, variant)
    folder, length = plan.request.work_dir, sweep_dir.length_of(plan.config)
    result = sweep_dir.read_result(folder) if plan.resumed else None
    if broadcast_object(result is not None and result['length'] == length):
        return
    if is_main_process():
        sweep_dir.forget_result(folder)
    runner = run(plan)
    if is_main_process():
        sweep_dir.write_result(folder, dict(length=length, **_measure(runner)))


def _measure(runner: GANRunner) -> dict:
    discriminator, data = runner.model.discriminator, runner.dataset
    if not isinstance(discriminator, STransDiscriminator):
        return {}
    images = from_bytes(data.read(range(0, len(data), -(-len(data) // 64))))
    return dict(norm_ratio=mean_norm_ratio(discriminator.eval(), images.to(runner.model.device)))


def _compare(names: list[str], samples_of: Callable[[Path], Tensor | None], work_dir: Path) -> str:
    results: dict[str, list[dict]] = {name: [] for name in names}
    pictures = {}
    for name in names:
        for seed, folder in sweep_dir.started_runs(sweep_dir.variant_dir(work_dir, name)).items():
            if (result := sweep_dir.read_result(folder)) is None:
                continue
            results[name].append(dict(seed=seed, curve=score_curve(read_history(folder)), **result))
            if name not in pictures and (images := samples_of(find_checkpoint(folder))) is not None:
                pictures[name] = images
    return write_comparison(results, pictures, work_dir)


def _samples(checkpoint: Path) -> Tensor | None:
    try:
        return sample(load_generator(checkpoint), range(16))
    except UserError:  # An earlier variant may need a module that this call has not imported.
        return None
