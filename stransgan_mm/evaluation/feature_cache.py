"""The features of real images, kept under their pixels, the choice of them and the extractor."""
import logging
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from mmengine.dist import is_main_process
from mmengine.logging import print_log

from ..utils.cache import cache_dir, mark_used, prune_cache
from ..utils.files import atomic_write, digest
from ..utils.ranks import broadcast_object
from .features import Features

VERSION = 1  # Raise it when the features of any extractor change.


def cached_features(
        fingerprint: str | None, choice: tuple, extractors: list[str],
        compute: Callable[[list[str]], list[Features | None]]) -> dict[str, Features | None]:
    """For each extractor's fingerprint, on the first rank. All ranks ``compute`` the missing."""
    paths = {
        key: cache_dir('features') / f'{digest(VERSION, fingerprint, choice, key)}.safetensors'
        for key in extractors
    }
    found = {
        key: _load(path) if fingerprint and is_main_process() else None
        for key, path in paths.items()
    }
    if missing := broadcast_object([key for key in found if found[key] is None]):
        for key, features in zip(missing, compute(missing), strict=True):
            found[key] = features
            if features is not None and fingerprint:
                _save(features, paths[key])
    return found


def _save(features: Features, path: Path) -> None:
    tensors = features._replace(logits=torch.empty(0))._asdict()
    try:
        with atomic_write(path) as file:
            file.write(safetensors.torch.save(tensors))
        prune_cache()
    except OSError as error:  # The cache saves time, and is not worth a run.
        print_log(
            f"The real images' features could not be cached ({error}), so every score computes "
            'them again. Make room there, or set STRANSGAN_CACHE.', 'current', logging.WARNING)


def _load(path: Path) -> Features | None:
    mark_used(path)
    try:
        return Features(**safetensors.torch.load_file(path))
    except (OSError, safetensors.SafetensorError):
        return None
