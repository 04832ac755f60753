"""How long a run is, and how its rates rise and fall."""
import math
import time

from mmengine.optim import OptimWrapperDict

from ..errors import UserError, check_count
from ..utils.ranks import all_reduce_max

REFIT_INTERVAL = 10  # Iterations between two agreements of the ranks on the length.


class Schedule:
    """The rates are constant, and then fall linearly to zero over the last ``cooldown`` of the run.

    The generator's rate first rises over ``warmup_iters``, while the discriminators adjust.

    With a budget, the length follows the speed until the cooldown starts, and is fixed from then
    on. The clock therefore decides nothing but the length, and the run is the very one that
    ``max_iters`` of that length gives.

    Attributes:
        length: In iterations. Under a budget it is an estimate, until ``is_fixed``.
        seconds: How long the run has taken, over all launches.
    """

    def __init__(self,
                 max_iters: int | None,
                 budget_minutes: float | None,
                 cooldown: float,
                 warmup_iters: int = 0) -> None:
        check_count('train_cfg.warmup_iters', warmup_iters, least=0)
        if max_iters is not None or budget_minutes is None:
            check_count('train_cfg.max_iters', max_iters)
        elif not (isinstance(budget_minutes, int | float) and 0 < budget_minutes < math.inf):
            raise UserError('--minutes (train_cfg.budget_minutes) must be a number above 0, not '
                            f'{budget_minutes!r}.')
        if not (isinstance(cooldown, int | float) and 0 <= cooldown <= 0.5):
            raise UserError(f'train_cfg.cooldown is a share from 0 to 0.5, not {cooldown!r}.')
        self.budget_minutes = None if max_iters else budget_minutes
        self.cooldown, self.length, self.is_fixed = cooldown, max_iters or 1, bool(max_iters)
        self.warmup_iters, self.seconds, self._is_new_budget = warmup_iters, 0.0, False

    def state_dict(self) -> dict:
        return dict(
            seconds=self.seconds,
            budget_minutes=self.budget_minutes,
            length=self.length if self.is_fixed else None)

    def load_state_dict(self, state: dict) -> None:
        self.seconds = state['seconds']
        self._is_new_budget = self.budget_minutes != state['budget_minutes']
        if self.budget_minutes and not self._is_new_budget:
            self.length, self.is_fixed = state['length'] or 1, bool(state['length'])

    def start(self, done: int, optimizers: OptimWrapperDict) -> None:
        """Begin a launch. The optimisers have the config's rates at this point."""
        self._rates = [(player, group, group['lr'])
                       for player, wrapper in optimizers.items()
                       for group in wrapper.param_groups]
        self._clock, self._first = time.monotonic(), done
        self._recent: list[float] = []
        if self.budget_minutes and not self.is_fixed:
            is_spent, = all_reduce_max(int(self.seconds >= 60 * self.budget_minutes))
            self.length, self.is_fixed = done + (not is_spent), bool(is_spent)

    def before_iteration(self, done: int) -> None:
        self._began = time.monotonic()
        falling = 1.0
        if self.cooldown and self.is_fixed:
            falling = min(1.0, (self.length - done) / (self.cooldown * self.length))
        rising = min(1.0, (done + 1) / max(1, self.warmup_iters))
        for player, group, rate in self._rates if self.cooldown or self.warmup_iters else ():
            group['lr'] = rate * falling * (rising if player == 'generator' else 1)

    def after_iteration(self, done: int) -> None:
        now = time.monotonic()
        self.seconds += now - self._clock
        self._clock = now
        if self.is_fixed:
            return
        # The first iteration of a launch is slow with start-up work, such as compiling.
        is_second = done == self._first + 2
        self._recent = [*([] if is_second else self._recent[-199:]), now - self._began]
        is_near = done + REFIT_INTERVAL >= (1 - self.cooldown) * self.length
        if is_near or done % REFIT_INTERVAL == 0 or done <= self._first + REFIT_INTERVAL:
            self._refit(done)

    def _refit(self, done: int) -> None:
        assert self.budget_minutes
        left = max(0.0, 60 * self.budget_minutes - self.seconds)
        fitting = round(left * len(self._recent) / sum(self._recent))
        if left and len(self._recent) < REFIT_INTERVAL:  # Too few timings to end the run by.
            fitting = max(fitting, math.ceil((done + 1) / (1 - self.cooldown)) - done)
        minus_fewest, = all_reduce_max(-fitting)
        # The iterations so far had the full rates, so the cooldown cannot have begun among them.
        # A budget that was changed on a resume may leave time only for the cooldown's last part.
        shortest = 0 if self._is_new_budget else math.ceil((done - 1) / (1 - self.cooldown))
        self.length = max(done - minus_fewest, shortest)
        self.is_fixed = done >= (1 - self.cooldown) * self.length
