"""Models on the Hugging Face Hub. Only the .safetensors export is ever fetched."""
import os
import re
from pathlib import Path

from ..errors import UserError
from .checkpoint import find_checkpoint, newest_checkpoint

WEIGHTS, CARD, SAMPLES = 'generator.safetensors', 'README.md', 'samples.png'
SCHEME = 'hf://'
REPOSITORY = re.compile(r'\w[\w.-]*/\w[\w.-]*', re.ASCII)


def locate(source: str | Path) -> Path:
    """The file that a CKPT stands for: a checkpoint, a work directory, a folder that was exported
    for the Hub, or a Hub id."""
    if is_hub_id(source):
        return _download(str(source))
    path = Path(source).expanduser()
    if (path / WEIGHTS).is_file() and not newest_checkpoint(path):
        return path / WEIGHTS
    return find_checkpoint(path)


def is_hub_id(source: str | Path) -> bool:
    """'OWNER/NAME[@REVISION]' is one unless it looks like a path, which may just be mistyped."""
    if not isinstance(source, str) or source.startswith(SCHEME):
        return isinstance(source, str)
    owner = source.partition('/')[0]
    is_local = owner == 'work_dirs' or os.path.lexists(owner)
    is_file = source.lower().endswith(('.pth', '.safetensors', '.onnx'))
    return bool(REPOSITORY.fullmatch(source.partition('@')[0])) and not (is_local or is_file)


def check_repository(repository: str) -> None:
    if not REPOSITORY.fullmatch(repository):
        raise UserError(f'{repository!r} is not a Hub id, which has the form OWNER/NAME.')


def _download(source: str) -> Path:
    import huggingface_hub as hub

    repository, _, revision = source.removeprefix(SCHEME).partition('@')
    check_repository(repository)
    try:
        return Path(hub.hf_hub_download(repository, WEIGHTS, revision=revision or None))
    except Exception as error:  # The Hub's client has many kinds of failure.
        raise UserError(f'The checkpoint {source} does not exist here, and the Hugging Face Hub '
                        f'gave no {WEIGHTS} for it ({type(error).__name__}). For a private model, '
                        'run "hf auth login" first.') from error


def upload(folder: Path, repository: str, public: bool) -> None:
    """Send the three files of an export, and no other that may lie in the folder."""
    import huggingface_hub as hub

    api = hub.HfApi()
    files = [hub.CommitOperationAdd(name, folder / name) for name in (WEIGHTS, CARD, SAMPLES)]
    try:
        api.create_repo(repository, private=not public, exist_ok=True)
        api.create_commit(repository, files, commit_message='Upload the generator')
    except Exception as error:
        raise UserError(f'{folder} was written, but not uploaded to {repository}: {error}\n'
                        'Uploading needs "hf auth login", with a token that may write.') from error
