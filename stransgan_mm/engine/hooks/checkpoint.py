"""When to save, which checkpoint is the best, and which to let go."""
import math
from pathlib import Path
from typing import Any

from mmengine.dist import master_only

from ...errors import UserError, check_choice, check_count
from ...evaluation.protocol import protocol_id
from ...registry import HOOKS
from ...storage.checkpoint import is_best, list_checkpoints, mark_last, read_checkpoint
from ...storage.schema import Best
from ..runner import GANRunner
from .periodic import PeriodicHook

COLLAPSE_FACTOR = 2.0


@HOOKS.register_module()
class GANCheckpointHook(PeriodicHook):
    """Saves every ``interval`` iterations, before each score, and when a launch ends.

    A file is deleted only once a newer one is safely on the disk.

    Args:
        max_keep_ckpts: How many ``iter_N.pth`` to keep; -1 keeps all.
        save_best: The score that picks the best checkpoint; 'auto' for the first one.
        rule: 'less' or 'greater' is better. By default the metric says which. If it does not,
            the checkpoints at both ends are kept.
    """
    priority = 'VERY_LOW'

    def __init__(self,
                 interval: int = 1000,
                 max_keep_ckpts: int = 3,
                 save_best: str | None = 'auto',
                 rule: str | None = None) -> None:
        super().__init__(interval)
        if max_keep_ckpts != -1:
            check_count('max_keep_ckpts', max_keep_ckpts)
        if rule is not None:
            check_choice('rule', rule, ('less', 'greater'))
        self.max_keep_ckpts, self.save_best, self.rule = max_keep_ckpts, save_best, rule
        self.directions: dict[str, bool] = {}  # Whether higher is better, by entry in the meta.
        self.records: dict[str, Best | None] = dict(best=None, best_if_higher=None)

    def before_run(self, runner: GANRunner) -> None:
        if not (runner.is_training and runner.val_loop is not None and self.save_best):
            return
        evaluator = runner.val_loop.evaluator
        self.save_best = evaluator.names[0] if self.save_best == 'auto' else self.save_best
        check_choice('score for save_best', self.save_best, evaluator.names)
        higher = self.rule == 'greater' if self.rule else evaluator.higher_is_better(self.save_best)
        self.directions = dict(best=bool(higher))
        if higher is None:
            self.directions['best_if_higher'] = True
            runner.logger.warning(
                f'The metric of {self.save_best} does not say which way is better, so the '
                'checkpoints with its lowest and its highest score are both kept. Give it '
                'higher_is_better, or set default_hooks.checkpoint.rule to less or greater.')

    def before_save_checkpoint(self, runner: GANRunner, checkpoint: dict) -> None:
        checkpoint['meta'].update(self.records)

    @master_only
    def after_load_checkpoint(self, runner: GANRunner, checkpoint: dict) -> None:
        """The best is the best that is on the disk. It may be newer than this checkpoint."""
        folder, meta = Path(runner.work_dir), checkpoint['meta']
        newer = [
            path for at, path in list_checkpoints(folder) if is_best(path) and at > meta['iter']
        ]
        for each in [meta, *filter(None, map(_meta_of, newer))]:
            for entry in self.records:
                found, best = each.get(entry), self.records[entry]
                is_there = found and (folder / Path(found['file']).name).is_file()
                if is_there and (best is None or _beats(found, best)):
                    self.records[entry] = found

    def after_train_iter(self,
                         runner: GANRunner,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        if self.is_due(runner) or runner.train_loop.scores_after(runner.model.iteration):
            self._save(runner)
            self._prune(runner)

    def after_hook_failure(self, runner: GANRunner) -> None:
        if runner.model.iteration:
            self._save(runner)

    @master_only
    def after_val_epoch(self, runner: GANRunner, metrics: Any = None) -> None:
        if not runner.is_training:
            return
        beaten = [self._update_best(runner, entry, metrics) for entry in self.directions]
        self._save(runner)  # Again, now with the score, so that a resume need not repeat it.
        for name in filter(None, beaten):
            (Path(runner.work_dir) / name).unlink(missing_ok=True)

    def _update_best(self, runner: GANRunner, entry: str, metrics: dict[str, float]) -> str | None:
        """Save a new best, and return the name of the file that it beats."""
        assert self.save_best and runner.val_loop is not None
        name, higher, best = self.save_best, self.directions[entry], self.records[entry]
        end = '' if len(self.directions) == 1 else '_if_higher' if higher else '_if_lower'
        file = f'best_{name.replace("/", "_")}{end}_iter_{runner.model.iteration}.pth'
        score, protocol = float(metrics[name]), protocol_id(name, runner.val_loop.report.protocol)
        found = Best(score=score, protocol=protocol, higher_is_better=higher, file=file)
        if best and not _are_comparable(found, best):
            runner.logger.warning(f"The scoring has changed, so {best['file']} is kept and "
                                  'the search for the best starts again.')
            best = None
        if best and not _beats(found, best):
            is_distance = not higher and len(self.directions) == 1
            if is_distance and score > COLLAPSE_FACTOR * best['score'] > 0:
                runner.logger.warning(
                    f"Possible collapse: {name} is {score:.4g}, far above "
                    f"its best, {best['score']:.4g}. The best checkpoint is {best['file']}.")
            return None
        self.records[entry] = found
        runner.save_checkpoint(runner.work_dir, file)
        beaten = best and Path(best['file']).name
        return beaten if beaten and beaten != file and is_best(Path(beaten)) else None

    @master_only
    def _save(self, runner: GANRunner) -> None:
        name = f'iter_{runner.model.iteration}.pth'
        runner.save_checkpoint(runner.work_dir, name)
        mark_last(Path(runner.work_dir) / name)

    @master_only
    def _prune(self, runner: GANRunner) -> None:
        regular = [path for _, path in list_checkpoints(Path(runner.work_dir)) if not is_best(path)]
        for path in regular[:-self.max_keep_ckpts] if self.max_keep_ckpts > 0 else ():
            path.unlink()


def _are_comparable(first: Best, second: Best) -> bool:
    return (first['protocol'] == second['protocol']
            and first['higher_is_better'] == second['higher_is_better'])


def _beats(first: Best, second: Best) -> bool:
    """Any number beats a score that is not one."""
    lead = (first['score'] - second['score']) * (1 if first['higher_is_better'] else -1)
    return _are_comparable(first, second) and (lead > 0 or math.isnan(second['score']))


def _meta_of(path: Path) -> Any:
    try:
        return read_checkpoint(path)['meta']
    except UserError:  # A damaged file is no one's best.
        return None
