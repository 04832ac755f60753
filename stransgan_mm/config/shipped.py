"""The configs that come with the package, as against a user's own."""
from pathlib import Path

from ..errors import UserError, suggest

# A wheel carries the configs inside the package, and a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / '.mim/configs' if (_PACKAGE / '.mim').is_dir() else _PACKAGE.parent / 'configs'
MANIFEST = 'shipped.txt'  # Users keep configs of their own among ours.


def find_config(name: str | Path) -> Path:
    """A file; or else the shipped config of that name, such as 'ffhq256'; or else a directory."""
    path = Path(name)
    if path.is_file():
        return path
    shipped = {each.stem: each for each in SHIPPED.glob('[!_]*/*.py')}
    if str(name) in shipped:
        return shipped[str(name)]
    if not path.is_dir():
        hint = '' if path.suffix or len(path.parts) > 1 else f' {suggest(str(name), shipped)}'
        raise UserError(f'The config {name} does not exist.{hint}')
    return path


def shipped_name(path: Path) -> str | None:
    """Such as 'stransgan/custom.py', for one of ours in this package or in any checkout."""
    path = path.resolve()
    for folder in path.parents:
        is_ours = folder == SHIPPED or (folder.parent / _PACKAGE.name).is_dir()
        if is_ours and (folder / MANIFEST).is_file():
            name = path.relative_to(folder).as_posix()
            return name if name in (folder / MANIFEST).read_text().split() else None
    return None
