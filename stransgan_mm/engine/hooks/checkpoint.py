"""When to save, which checkpoint is the best, and which to let go."""
from pathlib import Path
from typing import Any

from ...errors import check_choice, check_count
from ...registry import HOOKS
from ...storage.checkpoint import list_checkpoints
from ...utils.files import atomic_write, digest
from .base import PeriodicHook

HIGHER_IS_BETTER = ('is', 'precision', 'recall')
COLLAPSE_FACTOR = 2.0


@HOOKS.register_module()
class GANCheckpointHook(PeriodicHook):
    """Saves every ``interval`` iterations, before each score, and when a launch ends.

    A file is deleted only once a newer one is safely on the disk.

    Args:
        max_keep_ckpts: How many ``iter_N.pth`` to keep; -1 keeps all.
        save_best: The score that picks the best checkpoint; 'auto' for the first one.
    """
    priority = 'VERY_LOW'

    def __init__(self,
                 interval: int = 1000,
                 max_keep_ckpts: int = 3,
                 save_best: str | None = 'auto') -> None:
        super().__init__(interval)
        if max_keep_ckpts != -1:
            check_count('max_keep_ckpts', max_keep_ckpts)
        self.max_keep_ckpts, self.save_best = max_keep_ckpts, save_best
        self.best: dict | None = None

    def before_run(self, runner: Any) -> None:
        if runner.val_loop is not None and self.save_best:
            names = runner.val_loop.evaluator.names
            self.save_best = names[0] if self.save_best == 'auto' else self.save_best
            check_choice('score for save_best', self.save_best, names)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        checkpoint['meta']['best'] = self.best

    def after_load_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        self.best = checkpoint['meta'].get('best')

    def after_train_iter(self,
                         runner: Any,
                         batch_idx: int,
                         data_batch: Any = None,
                         outputs: Any = None) -> None:
        if self.is_due(runner) or runner.train_loop.scores_after(runner.model.iteration):
            self._save(runner)

    def after_val_epoch(self, runner: Any, metrics: Any = None) -> None:
        beaten = self._weigh(runner, metrics) if self.save_best else None
        self._save(runner)  # Again, now with the score, so that a resume need not repeat it.
        if beaten and runner.rank == 0:
            (Path(runner.work_dir) / Path(beaten).name).unlink(missing_ok=True)

    def _weigh(self, runner: Any, metrics: dict[str, float]) -> str | None:
        """Save a new best, and return the name of the file that it beats."""
        assert self.save_best
        score, facts = metrics[self.save_best], runner.val_loop.report.protocol
        protocol = digest(self.save_best, facts['extractors'], facts['num_samples'],
                          facts['num_real'], facts['seed'], facts['reference']['fingerprint'])
        best = self.best if self.best and self.best['protocol'] == protocol else None
        if self.best and not best:
            runner.logger.warning(f"The scoring has changed, so {self.best['file']} is kept and "
                                  'the search for the best starts again.')
        sign = -1 if self.save_best.split('_')[0] in HIGHER_IS_BETTER else 1
        if best and sign * score >= sign * best['score']:
            if sign * score > COLLAPSE_FACTOR * best['score'] > 0:
                runner.logger.warning(
                    f"Possible collapse: {self.save_best} is {score:.4g}, far above "
                    f"its best, {best['score']:.4g}. The best checkpoint is {best['file']}.")
            return None
        file = f'best_{self.save_best}_iter_{runner.model.iteration}.pth'
        self.best = dict(score=score, protocol=protocol, file=file)
        runner.save_checkpoint(runner.work_dir, file)
        return best['file'] if best and best['file'].startswith(
            f'best_{self.save_best}_iter_') else None

    def _save(self, runner: Any) -> None:
        if runner.rank > 0:
            return
        folder, name = Path(runner.work_dir), f'iter_{runner.model.iteration}.pth'
        runner.save_checkpoint(runner.work_dir, name)
        with atomic_write(folder / 'last_checkpoint') as file:
            file.write(name.encode())
        if self.max_keep_ckpts > 0:
            regular = [
                path for _, path in list_checkpoints(folder) if path.name.startswith('iter_')
            ]
            for path in regular[:-self.max_keep_ckpts]:
                path.unlink()
