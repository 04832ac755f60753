"""What preparing a set has done to it, and what is odd about it, in plain words."""
import numpy as np

from ..errors import abridge
from ..utils.sizes import shape_of, spelled
from .crops import CUTTING
from .dataset import ImageDataset

COLOURS = {1: 'grey', 3: 'RGB', 4: 'RGBA'}
NOTABLE = 0.05  # A share of the pixels, or of the images, that deserves a line.
FEW_IN_A_CLASS = 10


def describe_data(data: ImageDataset, uses_classes: bool) -> dict[str, list[str]]:
    """Lines by title."""
    store = data.store
    count = f'{len(data):,} {COLOURS[data.channels]} images'
    notes = {
        'Data': f'{count} at {spelled(data.size)} from {data.path}',
        'Crop': _crop(data),
        'Enlarged': _enlarged(data),
        'Values': _values(data),
        'Transparency': _transparency(data),
        'Stacks': store.stacks and f'every page of {store.stacks:,} TIFF file(s) is an image',
        'Duplicates': _duplicates(data),
        'Small classes': uses_classes and _small_classes(data),
        'Left out': store.left_out and f'{store.left_out}. To use one, name it with --data',
        'Not images': store.ignored,
        'Skipped': abridge(store.unreadable),
    }
    return {title: [str(note)] for title, note in notes.items() if note}


def _scales(data: ImageDataset) -> np.ndarray:
    """For each original, the factors that would bring its height and its width to the set's."""
    records = data.store.records
    return np.array(shape_of(data.size)) / np.stack([records['height'], records['width']], 1)


def _crop(data: ImageDataset) -> str:
    steps, scales = data.preparation, _scales(data)
    name = f"{steps['crop']}, {steps['resample']}"
    lost = (1 - scales.min(1) / scales.max(1)).mean()
    if steps['crop'] not in CUTTING or steps['pipeline'] or lost < 0.005:
        return name
    advice = '. For less, give --size WIDTHxHEIGHT or the crop pad' if lost > 4 * NOTABLE else ''
    return f'{name}: it cuts off {lost:.0%} of an image on average{advice}'


def _enlarged(data: ImageDataset) -> str | None:
    scales = _scales(data)
    factors = scales.min(1) if data.preparation['crop'] == 'pad' else scales.max(1)
    if (factors > 1).mean() < NOTABLE:
        return None
    return (f'{(factors > 1).sum():,} images, by up to {factors.max():.1f} times. A smaller --size '
            'learns as much, and sooner')


def _values(data: ImageDataset) -> str:
    return '; '.join(f'{kind}s from {black:g} to {white:.10g} are black to white'
                     for kind, (black, white) in data.store.reading.ranges.items())


def _transparency(data: ImageDataset) -> str | None:
    count = data.store.records['is_transparent'].sum()
    if data.channels == 4 or not count:
        return None
    return f'{count:,} images have it, and are put over white. channels=4 keeps it'


def _duplicates(data: ImageDataset) -> str | None:
    copies = len(data) - len(np.unique(data.store.records['digest']))
    return f'{copies:,} images are copies of others' if copies >= NOTABLE * len(data) else None


def _small_classes(data: ImageDataset) -> str:
    counts = data.labels.bincount(minlength=len(data.classes)).tolist()
    small = sorted(
        pair for pair in zip(counts, data.classes, strict=True) if pair[0] < FEW_IN_A_CLASS)
    return abridge((f'{name} has {count} image(s)' for count, name in small), 5)
