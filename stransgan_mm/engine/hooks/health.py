"""Notices a run that has gone wrong."""
from mmengine.hooks import Hook

from ...errors import UserError
from ...registry import HOOKS
from ..runner import GANRunner
from .checkpoint import GANCheckpointHook


@HOOKS.register_module()
class HealthHook(Hook):
    """Works from the logged values, so it never reads from the device itself.

    Args:
        patience: The run stops once half or more of some phase's steps have been
            skipped, for gradients that are not finite, over this many iterations.
        diversity_drop: Collapse is reported when the spread of the sample grid falls
            below this share of its peak.
    """

    def __init__(self, patience: int = 50, diversity_drop: float = 0.5) -> None:
        self.patience, self.diversity_drop = patience, diversity_drop
        self.peak_diversity = 0.0
        self.failing_since: dict[str, int] = {}

    def before_save_checkpoint(self, runner: GANRunner, checkpoint: dict) -> None:
        checkpoint['meta']['peak_diversity'] = self.peak_diversity

    def after_load_checkpoint(self, runner: GANRunner, checkpoint: dict) -> None:
        self.peak_diversity = checkpoint['meta'].get('peak_diversity', 0.0)

    def after_record(self, runner: GANRunner, values: dict[str, float]) -> None:
        if 'samples/diversity' in values:
            self._check_diversity(runner, values['samples/diversity'])
        skipped = {
            name.partition('skipped_')[2]: share
            for name, share in values.items()
            if name.startswith('train/skipped_')
        }
        if skipped:
            self._check_skips(runner, skipped)

    def _check_skips(self, runner: GANRunner, skipped: dict[str, float]) -> None:
        done = runner.model.iteration
        for phase, share in skipped.items():
            if share:
                runner.logger.warning(
                    f'Iter {done}: {share:.0%} of the recent "{phase}" steps were '
                    'skipped, because their gradients were not finite.')
            if share < 0.5:
                self.failing_since.pop(phase, None)
                continue
            # A lazy phase may have had a single step in the window, so the count starts here.
            since = self.failing_since.setdefault(phase, done)
            if done - since >= self.patience or (done >= runner.max_iters and since < done):
                raise UserError(
                    f'Training has diverged: the gradients of the "{phase}" steps have not been '
                    f'finite since iteration {since}. No such step reached the weights. Resume '
                    'with lower learning rates, a larger R1 gamma or model.precision=fp32. ' +
                    _best_checkpoint(runner))

    def _check_diversity(self, runner: GANRunner, diversity: float) -> None:
        self.peak_diversity = max(self.peak_diversity, diversity)
        if diversity < self.diversity_drop * self.peak_diversity:
            runner.logger.warning(
                f'Possible collapse: the diversity of the samples is {diversity:.3g}, '
                f'down from {self.peak_diversity:.3g}. {_best_checkpoint(runner)}')


def _best_checkpoint(runner: GANRunner) -> str:
    for hook in runner.hooks:
        if isinstance(hook, GANCheckpointHook) and (best := hook.records['best']):
            return f"The best checkpoint is {best['file']}."
    return 'No checkpoint has been scored yet.'
