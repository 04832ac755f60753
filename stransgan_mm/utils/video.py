"""Videos that ordinary players and browsers open."""
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import imageio_ffmpeg
from PIL import Image
from torch import Tensor

from ..errors import UserError, check_count
from .files import atomic_path, with_suffix
from .images import enlarge, to_picture, to_rgb
from .sizes import MAX_SIDE

SMALLEST = 256  # By default smaller frames are enlarged: players blur them, or refuse them.


def write_video(frames: Iterable[Tensor],
                path: Path,
                fps: int,
                scale: int | None = None,
                smooth: bool = False) -> None:
    """Write ``(C, H, W)`` bytes as H.264 in an .mp4, or as a .gif."""
    with_suffix(path, '.mp4', '.gif')
    check_count('The frame rate', fps)
    pictures = _enlarged(frames, scale, smooth)
    first = next(pictures)
    with atomic_path(path) as partial:
        if path.suffix.lower() == '.gif':
            if fps > 50:
                raise UserError('Browsers play a GIF at 50 frames a second at most.')
            first.save(
                partial,
                'GIF',
                save_all=True,
                append_images=pictures,
                duration=10 * round(100 / fps),
                loop=0)
            return
        writer = imageio_ffmpeg.write_frames(
            str(partial.resolve()),
            first.size,
            fps=fps,
            codec='libx264',
            pix_fmt_out='yuv420p',
            quality=None,
            macro_block_size=2,
            output_params=['-crf', '17', '-movflags', '+faststart', '-f', 'mp4'])
        writer.send(None)
        try:
            for picture in chain([first], pictures):
                writer.send(picture.tobytes())
        finally:
            writer.close()
        imageio_ffmpeg.count_frames_and_secs(str(partial.resolve()))  # Closing hides a failure.


def _enlarged(frames: Iterable[Tensor], scale: int | None, smooth: bool) -> Iterator[Image.Image]:
    for frame in frames:
        side = max(frame.shape[1:])
        factor = math.ceil(SMALLEST / side) if scale is None else scale
        check_count('The scale', factor)
        if factor * side > MAX_SIDE:
            raise UserError(f'Frames of {factor * side:,} pixels a side are past the limit of '
                            f'{MAX_SIDE:,}. Ask for a smaller scale.')
        yield to_picture(enlarge(to_rgb(frame[None]), factor, smooth)[0])
