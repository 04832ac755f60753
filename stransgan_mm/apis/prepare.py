"""Any source of images as one StyleGAN zip."""
import shutil
from pathlib import Path
from typing import Any

from ..datasets import ImageDataset
from ..datasets.stylegan_zip import write_zip
from ..errors import UserError
from ..storage.outputs import check_outputs
from ..utils.files import PARTIAL, with_suffix
from ..utils.sizes import Size


def prepare_data(source: str | Path,
                 out: str | Path,
                 size: Size,
                 labels: bool = True,
                 **options: Any) -> ImageDataset:
    """Write ``out``, and return the data set that it was made from.

    Args:
        labels: Whether to keep the source's classes.
        options: Further arguments of :class:`ImageDataset`.
    """
    out = with_suffix(out, '.zip')
    if out.exists():
        raise UserError(f'{out} already exists. Remove it, or choose another name.')
    check_outputs([out], inputs=[source])
    cache = out.with_name(f'.{out.name}.decoded{PARTIAL}')  # After a kill, the next try finds it.
    try:
        dataset = ImageDataset(source, size, cache=cache, **options)
        if not labels:
            dataset.classes = []
        elif dataset.store.label_error:
            raise UserError(f'{dataset.store.label_error} To go without classes, pass --no-labels.')
        write_zip(dataset, out)
    finally:
        shutil.rmtree(cache, ignore_errors=True)
    return dataset
