"""Values of more than 8 bits. Few files say which value is white, so the whole set decides."""
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import UserError

Ranges = dict[str, list[float]]  # Black and white, for each of the KINDS of value in a set.
KINDS = ('integer', 'float')
FULL_RANGES: Ranges = dict(integer=[0, 65535], float=[0, 1])
ROUNDING = 1e-3  # By this much a float may pass the end of its range.
SET_IT = ('Say which values are black and white, with --value-range BLACK WHITE or '
          'train_dataloader.dataset.value_range=[BLACK,WHITE].')


class Extremes(NamedTuple):
    kind: str
    low: float
    high: float


def extremes_of(values: np.ndarray) -> Extremes:
    found = Extremes(KINDS[values.dtype.kind == 'f'], float(values.min()), float(values.max()))
    if not math.isfinite(found.high - found.low):
        raise ValueError('some of its values are NaN or infinite')
    return found


def to_8_bits(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Floats are rounded. Integers keep their highest 8 bits, as in Pillow and OpenCV."""
    if values.dtype == np.uint8 and (black, white) == (0, 255):
        return values
    above = np.subtract(values, black, dtype='f4' if values.itemsize <= 2 else 'f8')
    if values.dtype.kind == 'f' or white - black < 255:
        scaled = np.rint(above * (255 / (white - black)))
    else:
        scaled = above * (256 / (white - black + 1))
    return scaled.clip(0, 255).astype(np.uint8)


def given_ranges(setting: Sequence[float] | Ranges | None) -> Ranges:
    """The ``value_range`` of a config: one pair for all deep values, or a pair for each kind."""
    ranges: dict = setting if isinstance(setting, dict) else dict.fromkeys(
        KINDS if setting is not None else (), setting)
    for kind, pair in ranges.items():
        is_pair = isinstance(pair, list | tuple) and len(pair) == 2 and all(
            isinstance(value, int | float) and math.isfinite(value) for value in pair)
        if kind not in KINDS or not is_pair or pair[0] >= pair[1]:
            raise UserError(f'value_range must be [BLACK, WHITE], lowest first, not {setting!r}.')
    return {kind: list(pair) for kind, pair in ranges.items()}


def fit_ranges(seen: Sequence[Extremes], given: Ranges) -> Ranges:
    """A range for each kind of value that a set has: the given one, or that of the bits in use."""
    return {each.kind: given.get(each.kind) or _range_in_use(*each) for each in seen}


def _range_in_use(kind: str, low: float, high: float) -> list[float]:
    if kind == 'float' and low >= -1 - ROUNDING and high <= 1 + ROUNDING:
        return [0 if low >= -ROUNDING else -1, 1]
    if low < -ROUNDING or (kind == 'float' and high < 128):
        raise UserError(f'The images have {kind} values from {low:g} to {high:g}, so white is '
                        f'unknown. {SET_IT}')
    return [0, 2**max(8, round(high).bit_length()) - 1]
