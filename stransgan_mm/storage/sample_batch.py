"""Samples as one ``.npz``, in the layout that ADM's evaluator reads."""
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from torch import Tensor

from ..utils.files import atomic_write
from ..utils.images import to_rgb


def write_sample_batch(path: Path, batches: Iterable[Tensor], shape: tuple[int, int, int],
                       labels: Tensor | None) -> None:
    """``arr_0`` has ``(N, H, W, 3)`` bytes, and ``arr_1`` the classes. ``shape`` is N, H and W."""
    with atomic_write(path) as file, zipfile.ZipFile(file, 'w') as archive:
        with archive.open('arr_0.npy', 'w', force_zip64=True) as array:
            header = dict(descr='|u1', fortran_order=False, shape=(*shape, 3))
            np.lib.format.write_array_header_1_0(array, header)
            for images in batches:
                array.write(to_rgb(images).permute(0, 2, 3, 1).numpy().tobytes())
        if labels is not None:
            with archive.open('arr_1.npy', 'w') as array:
                np.save(array, labels.numpy())
