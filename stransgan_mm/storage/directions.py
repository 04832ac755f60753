"""Named edit directions, as a NumPy .npz."""
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from ..errors import UserError
from ..utils.files import File, name_of
from .arrays import read_arrays, write_arrays

FORMAT_VERSION = 1


def save_directions(directions: Mapping[str, Tensor], path: File) -> None:
    vectors = np.array([vector.cpu().numpy() for vector in directions.values()], np.float32)
    write_arrays(path, FORMAT_VERSION, names=np.array(list(directions), str), vectors=vectors)


def load_directions(path: File) -> dict[str, Tensor]:
    kind = 'a file of directions: it needs format_version, names and a vector for each name'
    with read_arrays(path, FORMAT_VERSION, 'vectors', kind) as arrays:
        vectors = torch.from_numpy(arrays['vectors'].astype(np.float32))
        directions = dict(zip(map(str, arrays['names']), vectors, strict=True))
    if not vectors.isfinite().all():
        raise UserError(f'{name_of(path)} holds directions that are not finite.')
    return directions
