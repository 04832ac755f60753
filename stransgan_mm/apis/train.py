"""Training from a config."""
import tempfile
from dataclasses import replace

from mmengine.config import Config

from ..engine import GANRunner
from ..planning import Launch, Plan, resolve
from ..registry import RUNNERS
from ..utils.settings import replaced


def train(cfg: Config, validate: bool | None = None, dry_run: bool = False) -> GANRunner:
    """Train, and return the Runner that did.

    Args:
        validate: Whether to score. By default, as the config or the resumed run says.
        dry_run: Check everything, time a few iterations, and write nothing.
    """
    plan = resolve(cfg, Launch(validate=validate))
    if not dry_run:
        return run(plan)
    timing = replaced(plan.config, ('train_cfg', 'type'), 'DryRunLoop')
    with tempfile.TemporaryDirectory() as scratch:
        return run(replace(plan, config=timing), scratch)


def run(plan: Plan, scratch: str | None = None) -> GANRunner:
    kind = plan.config.get('runner_type') or GANRunner
    runner = (RUNNERS.get(kind) if isinstance(kind, str) else kind)(plan, scratch)
    runner.train()
    return runner
