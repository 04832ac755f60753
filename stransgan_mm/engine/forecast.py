"""How long a run will take, or how far its budget will go, in plain words."""
from datetime import timedelta

from .train_loop import GANTrainLoop

TOO_LONG = timedelta(days=7)
FEWEST_IMAGES = 10_000  # Seen in all. Even small pictures are only blots before that.


def forecast(loop: GANTrainLoop, done: int, seconds_each: float) -> tuple[str, str | None]:
    """What to expect after ``done`` iterations, and a warning if that is of little use."""
    schedule = loop.schedule
    if schedule.budget_minutes:
        left = max(0.0, 60 * schedule.budget_minutes - schedule.seconds)
        length = done + round(left / seconds_each)
        images = length * loop.layout.total
        warning = (f'The run will see only about {images:,} images, too few for good pictures. '
                   'Give it more --minutes, or a smaller --size or --model.')
        return (f'{timedelta(seconds=round(left))} more will bring it to about {length:,} '
                'iterations'), warning if images < FEWEST_IMAGES else None
    needed = timedelta(seconds=round(seconds_each * max(0, loop.max_iters - done)))
    gpu = '' if loop.runner.model.device.type == 'cuda' else 'a GPU, '
    warning = (f'This run will take about {needed.days / 7:.0f} week(s). For less, use {gpu}a '
               'smaller --size, or the config custom with --minutes.')
    is_too_long = needed > TOO_LONG and not loop.max_minutes
    return f'{needed} in all without scoring', warning if is_too_long else None
