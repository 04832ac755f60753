"""Problems that the user can mend. The tools print them without a traceback."""
from collections.abc import Iterable
from difflib import get_close_matches

FEW = 12  # So many names fit in a message.


class UserError(ValueError):
    """A bad setting, file or run; the message names the cause and the remedy."""


class ChangedRunError(UserError):
    """A run cannot go on with a ``change`` of its settings or its data."""

    def __init__(self, change: str, remedy: str) -> None:
        super().__init__(f'{change}. {remedy}')
        self.change = change


def suggest(name: str, known: Iterable[str]) -> str:
    """Offer the nearest of the ``known`` names, and list them if they are few or none is near."""
    names = sorted(known)
    listed = f'Choose from: {abridge(names)}.'
    if nearest := get_close_matches(name, names, n=1, cutoff=0.5):
        guess = f'Did you mean {nearest[0]!r}?'
        return f'{guess} {listed}' if 1 < len(names) <= FEW else guess
    return listed


def abridge(items: Iterable[object], limit: int = FEW) -> str:
    """Join the first ``limit`` items, and count the rest."""
    names = [str(item) for item in items]
    rest = f' and {len(names) - limit} more' if len(names) > limit else ''
    return ', '.join(names[:limit]) + rest


def check_choice(setting: str, value: str, known: Iterable[str]) -> None:
    names = list(known)
    if value not in names:
        raise UserError(f'Unknown {setting} {value!r}. {suggest(str(value), names)}')


def check_range(setting: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise UserError(f'{setting} must be from {least} to {most}, not {value}.')


def check_count(setting: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise UserError(f'{setting} must be a whole number, {least} or more, not {value!r}.')
