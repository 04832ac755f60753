"""Files that hold many images: NumPy arrays, Parquet tables and videos. All are streamed."""
import io
import json
import math
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import IO, Any, NamedTuple

import imageio_ffmpeg
import numpy as np
from PIL import Image

from ..errors import UserError, abridge
from .decoding import decode
from .depth import Ranges
from .label_files import LABEL_COLUMNS
from .labels import ClassNames, class_names
from .raster import MAX_PIXELS, Picture, picture_of

Loader = Callable[[Ranges], Iterable[Picture]]

ARRAYS, TABLES = ('.npy', '.npz'), ('.parquet', )
VIDEOS = ('.mp4', '.m4v', '.mov', '.mkv', '.webm', '.avi')
LABELS_BESIDE = dict(arr_0='arr_1', x='y', x_train='y_train', train_images='train_labels')
MAX_WHOLE_BYTES = 2**30  # For labels, and for an array in Fortran order, which cannot be streamed.


class Container(NamedTuple):
    """``rows()`` gives each image's loader, and its label or None. A video's total is a guess."""
    total: int
    rows: Callable[[], Iterator[tuple[Loader, Any]]]
    names: ClassNames | None = None


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype


@contextmanager
def _open_array(path: Path, member: str | None) -> Iterator[tuple[IO[bytes], _Header]]:
    """Only the header is parsed, and then plain bytes are read, so nothing is ever unpickled."""
    with ExitStack() as stack:
        file = stack.enter_context(
            path.open('rb') if member is
            None else stack.enter_context(zipfile.ZipFile(path)).open(f'{member}.npy'))
        try:
            is_first_version = np.lib.format.read_magic(file) == (1, 0)
            header = (np.lib.format.read_array_header_1_0
                      if is_first_version else np.lib.format.read_array_header_2_0)(
                          file)
        except ValueError as error:
            raise UserError(f'{path} is damaged, or is not a NumPy array: {error}.') from error
        yield file, _Header(*header)


def _values(path: Path, file: IO[bytes], header: _Header, shape: tuple[int, ...]) -> np.ndarray:
    nbytes = math.prod(shape) * header.dtype.itemsize
    if header.dtype.kind not in 'buifU':
        raise UserError(f'{path} holds {header.dtype} values, not numbers. Loading Python objects '
                        'could run code; save plain arrays.')
    if nbytes > MAX_WHOLE_BYTES:
        raise UserError(f'{path} would be read {nbytes / 2**30:.1f} GiB at a time, past the '
                        'limit of 1 GiB. Save np.ascontiguousarray of (N, H, W, C) images.')
    if len(data := file.read(nbytes)) < nbytes:
        raise UserError(f'{path} is incomplete: it should hold {header.shape} values.')
    return np.frombuffer(data, header.dtype).reshape(shape, order='F' if header.is_fortran else 'C')


def _members(path: Path) -> tuple[str | None, str | None]:
    """The names of an archive's images and of their labels."""
    if path.suffix.lower() == '.npy':
        return None, None
    with zipfile.ZipFile(path) as archive:
        names = [name[:-4] for name in archive.namelist() if name.endswith('.npy')]
    stacks = []
    for name in names:
        with _open_array(path, name) as (_, header):
            stacks += [name] * (len(header.shape) >= 3)
    chosen = [name for name in stacks if len(stacks) == 1 or 'train' in name.lower()]
    if len(chosen) != 1:
        raise UserError(f'{path} should hold one array of images, and has: {abridge(names)}.')
    wanted = (LABELS_BESIDE.get(chosen[0].lower()), *LABEL_COLUMNS)
    return chosen[0], next((name for name in names if name.lower() in wanted), None)


def open_array(path: Path, as_stored: bool) -> Container:
    """``(N, H, W)``, ``(N, H, W, C)`` or ``(N, C, H, W)``; or one image, without the N."""
    member, label_member = _members(path)
    with _open_array(path, member) as (_, header):
        shape = header.shape
    if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
        shape = (1, *shape)
    is_planar = len(shape) == 4 and shape[3] > 4
    channels = shape[1 if is_planar else 3] if len(shape) == 4 else 1
    if len(shape) not in (
            3, 4) or channels > 4 or not 0 < math.prod(shape[1:]) <= channels * MAX_PIXELS:
        raise UserError(f'{path} has the shape {header.shape}, where images have (N, H, W), '
                        '(N, H, W, C) or (N, C, H, W) with 1 to 4 channels.')
    labels: Iterable = repeat(None)
    if label_member:
        with _open_array(path, label_member) as (file, of_labels):
            values = _values(path, file, of_labels, of_labels.shape)
        if values.shape[:1] != shape[:1]:
            raise UserError(f'{path} has labels of shape {values.shape} for {shape[0]:,} images.')
        labels = (values[:, 0] if values.shape[1:] == (1, ) else values).tolist()

    def rows() -> Iterator[tuple[Loader, Any]]:
        with _open_array(path, member) as (file, header):
            images = _values(path, file, header, shape) if header.is_fortran else (_values(
                path, file, header, shape[1:]) for _ in range(shape[0]))
            for image, label in zip(images, labels, strict=False):
                yield partial(load_array, image.transpose(1, 2, 0) if is_planar else image), label

    return Container(shape[0], rows)


def load_array(samples: np.ndarray, ranges: Ranges) -> list[Picture]:
    image, extremes = picture_of(samples, ranges)
    return [Picture(image.convert('RGBA' if 'A' in image.mode else 'RGB'), extremes)]


def load_bytes(data: bytes, as_stored: bool, ranges: Ranges) -> Iterator[Picture]:
    return decode(io.BytesIO(data), 'value.jpg', as_stored, ranges)  # The suffix expects an image.


def open_table(path: Path, as_stored: bool) -> Container:
    """Parquet with a column of encoded images, as the Hugging Face Hub stores image sets."""
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError as error:
        raise UserError(f'{path} needs pyarrow: pip install pyarrow') from error

    @contextmanager
    def opened() -> Iterator[Any]:
        try:
            with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as table:
                yield table
        except pyarrow.ArrowException as error:
            raise UserError(f'{path} is damaged, or is not Parquet: {error}') from error

    with opened() as table:
        schema, total = table.schema_arrow, table.metadata.num_rows
    images = [field.name for field in schema if 'binary' in str(field.type)]
    images = [name for name in images if len(images) == 1 or name in ('image', 'img')]
    if len(images) != 1:
        raise UserError(f'{path} should have one column of images, and has: '
                        f'{abridge(schema.names)}.')
    label = next((name for name in (*LABEL_COLUMNS, 'fine_label') if name in schema.names), None)
    facts = json.loads((schema.metadata or {}).get(b'huggingface', '{}'))
    names = facts.get('info', {}).get('features', {}).get(label, {}).get('names')

    def rows() -> Iterator[tuple[Loader, Any]]:
        with opened() as table:
            for group in range(table.num_row_groups):
                columns = [*images, *([label] if label else [])]
                for batch in table.iter_batches(32, [group], columns, use_threads=False):
                    for row in batch.to_pylist():
                        cell = row[images[0]]
                        data = cell.get('bytes') if isinstance(cell, dict) else cell
                        yield partial(load_bytes, data or b'', as_stored), row.get(label)

    return Container(total, rows, class_names(names, path.name))


def _frames(path: Path) -> Iterator[Any]:
    """ffmpeg's account of the video, and then each frame, upright and with square pixels."""
    try:
        yield from imageio_ffmpeg.read_frames(
            str(path),
            # A playlist under a video's name would have ffmpeg open other files and addresses.
            input_params=['-format_whitelist', 'mov,matroska,avi', '-protocol_whitelist', 'file'],
            output_params=['-vf', 'scale=iw*sar:ih', '-fps_mode', 'passthrough'])
    except (OSError, RuntimeError) as error:
        raise UserError(f'{path} is damaged, or is not a video that ffmpeg reads.') from error


def open_video(path: Path, as_stored: bool) -> Container:
    with closing(_frames(path)) as frames:  # type: ignore[type-var]
        facts = next(frames)

    def load(frame: bytes, ranges: Ranges) -> list[Picture]:
        return [Picture(Image.frombytes('RGB', facts['size'], frame))]

    def rows() -> Iterator[tuple[Loader, Any]]:
        frames = _frames(path)
        next(frames)
        return ((partial(load, frame), None) for frame in frames)

    return Container(round(facts['duration'] * facts['fps']), rows)


READERS = {TABLES: open_table, ARRAYS: open_array, VIDEOS: open_video}
