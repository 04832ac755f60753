"""The one rule on where a command may write.

Never over an input or a run's own files, never into the data, and never over a file that the
user did not name and we did not make. Each command asks before it does any work.
"""
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from PIL import Image

from ..datasets.sources import BUILTIN
from ..errors import UserError
from ..utils.files import atomic_write, digest, write_json
from ..utils.images import SIGNATURE, write_png
from .checkpoint import LAST, NAME
from .history import FILE as HISTORY
from .run_record import FILE as RECORD
from .run_record import read_record

Place = str | Path


def notes_of(png: Path) -> dict:
    try:
        with Image.open(png, formats=['PNG']) as picture:
            return picture.info
    except (OSError, Image.DecompressionBombError):
        return {}


def made_by_us(path: Path) -> bool:
    """A PNG of ours is signed, and also holds a digest of the JSON that we put beside it."""
    notes = notes_of(path.with_suffix('.png'))
    if path.suffix.lower() == '.json':
        return notes.get('Numbers') == digest(path.read_text(errors='replace'))
    return path.suffix.lower() == '.png' and SIGNATURE.items() <= notes.items()


def check_outputs(named: Iterable[Place | None] = (),
                  unnamed: Iterable[Path] = (),
                  inputs: Iterable[Place | None] = (),
                  is_ours: Callable[[Path], bool] = made_by_us) -> None:
    """Refuse to go on unless all these files or folders may be written.

    Args:
        named: Those that the user gave. Such a file may be replaced.
        unnamed: Those whose names we chose, in or beside a named one.
        inputs: The files that the command reads, and the folders of data.
    """
    sources = [Path(BUILTIN.get(str(place), place)).expanduser() for place in inputs if place]
    sources = [source for source in sources if source.exists()]
    for path in (Path(place) for place in named if place):
        for source in sources:
            if source.is_dir() and _is_inside(path, source):
                raise UserError(f'{path} lies inside the data, {source}, so it would change what '
                                'is trained on and scored against. Choose another place.')
        _check_replaceable(path, sources)
    for path in filter(os.path.lexists, unnamed):
        if not (path.is_file() and is_ours(path)):
            raise UserError(f'{path} is in the way, and stransgan_mm cannot tell that it made that '
                            'file. Move it, or choose another place.')
        _check_replaceable(path, sources, of_a_run=False)


def _is_inside(path: Path, folder: Path) -> bool:
    """By either spelling, since a folder of data may hold links to other folders."""
    return any(
        Path(spell(path)).is_relative_to(spell(folder))
        for spell in (os.path.abspath, os.path.realpath))


def _check_replaceable(path: Path, sources: list[Path], of_a_run: bool = True) -> None:
    if not path.is_file():
        return
    if any(path.samefile(source) for source in sources):
        raise UserError(f'{path} is an input of this command, and would be lost. Choose another '
                        'name for the output.')
    if of_a_run and _belongs_to_a_run(path):
        raise UserError(f'{path} is part of a run, and would be lost. Choose another name for '
                        'the output.')


def _belongs_to_a_run(path: Path) -> bool:
    record = read_record(path.parent)
    own = (HISTORY, LAST, *((RECORD, record.copy) if record else ()))
    return bool(NAME.fullmatch(path.name)) or path.name in own


def numbers_beside(picture: Path) -> Path:
    return picture.with_suffix('.json')


def write_numbers(picture: Path, numbers: object) -> None:
    """Put JSON beside a PNG that was just written, and sign for it there."""
    path = numbers_beside(picture)
    write_json(path, numbers)
    with Image.open(picture) as opened, atomic_write(picture) as file:
        write_png(opened, file, Numbers=digest(path.read_text()))
