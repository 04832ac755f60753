"""timm's pretrained models, from the Hugging Face Hub or from a file."""
from pathlib import Path
from typing import Any

from ..errors import UserError

WEIGHTS = 'model.safetensors'


class UnreachableError(UserError):
    """Weights cannot be downloaded."""


def architecture(model: str) -> str:
    """'resnet18' for 'resnet18.a1_in1k'."""
    return model.partition('.')[0]


def pretrained_facts(model: str) -> Any:
    """timm's account of a model: its input size and scaling, and where its weights are."""
    import timm  # Slow to import.

    try:
        return timm.models.get_pretrained_cfg(model, allow_unregistered=False)
    except (RuntimeError, AttributeError) as error:
        raise UserError(f'The timm model {model!r} could not be loaded: timm has no pretrained '
                        'model of that name.') from error


def _blame_the_disk(model: str, error: Exception) -> None:
    """The Hub's cache lies beside ours, so whoever cannot write the one will need both moved."""
    if isinstance(error, OSError) and error.filename:
        raise UserError(f'The timm model {model!r} cannot be downloaded: {error}. Point HF_HOME '
                        'and STRANSGAN_CACHE at folders that you can write to.') from error


def find_weights(model: str, weights: str | Path | None, setting: str = '`weights`') -> str | None:
    """The file that holds a model's weights, or None if they have still to be downloaded.

    The Hub's client retries for most of a minute when there is no network, so it is asked once.
    """
    import huggingface_hub as hub

    repository = pretrained_facts(model).hf_hub_id
    if weights and not Path(weights).expanduser().is_file():
        raise UserError(f'The timm model {model!r} could not be loaded: {weights} is not a file.')
    if weights or not repository:
        return str(Path(weights).expanduser()) if weights else None
    if isinstance(cached := hub.try_to_load_from_cache(repository, WEIGHTS), str):
        return cached
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, 'config.json'), timeout=10)
    except Exception as error:  # The Hub's client has many kinds of failure.
        _blame_the_disk(model, error)
        raise UnreachableError(
            f'The timm model {model!r} could not be loaded, because the Hugging Face Hub does not '
            f'answer for it ({type(error).__name__}). Fetch {WEIGHTS} from '
            f'https://huggingface.co/{repository}, and give it as {setting}.') from error
    return None


def load_pretrained(model: str, weights: str | Path | None, **options: Any) -> Any:
    """``timm.create_model`` with these ``options``, in eval mode."""
    import timm

    if file := find_weights(model, weights):
        options['pretrained_cfg_overlay'] = dict(file=file)
    try:
        return timm.create_model(model, pretrained=True, **options).eval()
    except Exception as error:
        if not file:
            _blame_the_disk(model, error)
        raise UserError(f'The timm model {model!r} could not be loaded ({error}). Check the name, '
                        'or give a local file as its `weights`.') from error
