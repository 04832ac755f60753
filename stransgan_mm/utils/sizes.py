"""The size of an image or a token map: a square's side, or 'WIDTHxHEIGHT'."""
import re

from ..errors import UserError

Size = int | str
MAX_SIDE = 4096


def shape_of(size: Size) -> tuple[int, int]:
    """Height and width."""
    found = re.fullmatch(r'([1-9]\d{0,8})(?:x([1-9]\d{0,8}))?', str(size).lower())
    if not found:
        raise UserError(f'The image size must be a side or WIDTHxHEIGHT, such as 128 or 128x64, '
                        f'not {size!r}.')
    width, height = int(found[1]), int(found[2] or found[1])
    if max(width, height) > MAX_SIDE:
        raise UserError(f'The image size {size} is past the limit of {MAX_SIDE:,} pixels a side.')
    return height, width


def size_of(height: int, width: int) -> Size:
    return height if height == width else f'{width}x{height}'


def parse_size(size: Size) -> Size:
    """One spelling for each size."""
    return size_of(*shape_of(size))


def area(size: Size) -> int:
    height, width = shape_of(size)
    return height * width


def spelled(size: Size) -> str:
    height, width = shape_of(size)
    return f'{width}x{height}'
