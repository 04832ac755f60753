"""Versioned .npz files, which latents and edit directions are kept in."""
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import UserError
from ..utils.files import File, name_of, writing
from .versions import check_version

MAX_BYTES = 2**32


def write_arrays(file: File, version: int, **arrays: Any) -> None:
    with writing(file, '.npz') as opened:
        np.savez(opened, format_version=version, **arrays)


@contextmanager
def read_arrays(file: File, newest: int, main: str, kind: str) -> Iterator[Any]:
    """The file's arrays by name. One that is missing or unfit means that it is not of ``kind``.

    Args:
        main: An array that every version of this kind of file has.
    """
    try:
        with np.load(file, allow_pickle=False) as arrays:
            arrays.zip.getinfo(f'{main}.npy')
            if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
                raise UserError(f'{name_of(file)} is past the limit of {MAX_BYTES >> 30} GiB.')
            check_version(name_of(file), int(arrays['format_version']), newest)
            yield arrays
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, MemoryError,
            zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f'{name_of(file)} is not {kind}.') from error
