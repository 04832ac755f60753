"""What the verbs that make latents write: FILE.npz, and FILE.preview.png to look at."""
from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..utils.files import with_suffix
from .arguments import add_scale

if TYPE_CHECKING:
    from torch import Tensor

    from ..apis import TrainedGenerator


def add_results(parser: ArgumentParser, about: str) -> None:
    parser.add_argument('--out', required=True, metavar='FILE.npz', help=about)
    add_scale(parser)


def preview_of(args: Namespace) -> Path:
    return with_suffix(args.out, '.npz').with_suffix('.preview.png')


def check_results(args: Namespace, generator: TrainedGenerator, pictures: int, *inputs:
                  str | None) -> None:
    """Refuse to go on unless both files, with so many pictures in the preview, may be written."""
    from ..apis.sample import check_grid
    from ..storage.outputs import check_outputs

    read = [*generator.inputs, *(getattr(args, 'latents', None) or ()), *inputs]
    check_outputs([args.out], [preview_of(args)], read)
    check_grid(pictures, generator, args.scale)


def write_preview(args: Namespace, *columns: Tensor) -> None:
    """Blocks of ``(rows, columns, C, H, W)`` pictures, side by side."""
    import torch

    from ..apis import save_grid

    table = torch.cat(columns, dim=1)
    save_grid(table.flatten(0, 1), preview_of(args), table.shape[1], args.scale, args.smooth)
    print(f'Wrote {args.out} and {preview_of(args)}')
