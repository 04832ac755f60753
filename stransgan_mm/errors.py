"""Problems that the user can mend. The tools print them without a traceback."""
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A bad setting, file or run; the message names the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the ``known`` names, or lists them."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1, cutoff=0.5):
        return f'Did you mean {nearest[0]!r}?'
    return f'Choose from: {abridge(names)}.'


def abridge(items: Iterable[object], limit: int = 12) -> str:
    """Join the first ``limit`` items, and count the rest."""
    names = [str(item) for item in items]
    rest = f' and {len(names) - limit} more' if len(names) > limit else ''
    return ', '.join(names[:limit]) + rest


def check_choice(setting: str, value: str, known: Iterable[str]) -> None:
    names = list(known)
    if value not in names:
        raise UserError(f'Unknown {setting} {value!r}. {suggest(str(value), names)}')


def check_count(setting: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise UserError(f'{setting} must be a whole number, {least} or more, not {value!r}.')
