"""How closely photos that a generator never saw come back from projection.

    python benchmarks/projection.py CKPT HELD_OUT_FOLDER [--count 24] [KEY=VALUE ...]

Each KEY=VALUE goes to apis.project. The judge is DINOv2, which neither training nor projection
uses. A projection is recognised if, of all the held-out photos, its own is the nearest to it.
"""
import argparse
import time
from pathlib import Path

import torch
import torch.nn.functional as F

from stransgan_mm import apis
from stransgan_mm.apis.generator import load_image
from stransgan_mm.config import parse_options
from stransgan_mm.registry import EXTRACTORS
from stransgan_mm.utils.images import to_rgb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('checkpoint')
    parser.add_argument('photos', type=Path)
    parser.add_argument('options', nargs='*')
    parser.add_argument('--count', type=int, default=24, help='photos to project')
    parser.add_argument('--out', help='a PNG of the photos above their projections')
    args = parser.parse_args()
    generator = apis.load_generator(args.checkpoint)
    photos = torch.stack([load_image(generator, path) for path in sorted(args.photos.iterdir())])
    start, options = time.monotonic(), parse_options(args.options)
    found = [apis.project(generator, photo, **options) for photo in photos[:args.count]]
    seconds = (time.monotonic() - start) / len(found)
    images = torch.stack([each.image for each in found])

    judge = EXTRACTORS.build(dict(type='SmallDINOv2'))
    with torch.no_grad():
        ours, theirs = (F.normalize(judge(to_rgb(x))[0]) for x in (images, photos))
    similarity = ours @ theirs.T
    recognised = int((similarity.argmax(1) == torch.arange(len(found))).sum())
    print(f'error {sum(each.error for each in found) / len(found):.1f} grey levels, '
          f'DINOv2 similarity {similarity.diagonal().mean():.2f}, '
          f'{recognised} of {len(found)} recognised among {len(photos)}, {seconds:.1f} s a photo')
    if args.out:
        apis.save_grid(torch.cat([photos[:len(found)], images]), args.out, len(found))


if __name__ == '__main__':
    main()
