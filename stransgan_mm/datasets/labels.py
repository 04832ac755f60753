"""Class labels: from folder names, and from names or numbers. No class is ever empty."""
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import UserError, abridge

MAX_CLASSES = 100_000
SPLITS = {'train', 'training', 'val', 'valid', 'validation', 'test', 'testing'}

ClassNames = dict[int, str]


class Labels(NamedTuple):
    """Class names, each image's index into them, and where they came from or why not.

    Attributes:
        numbers: Each class's number in the source, if that numbers them.
    """
    classes: list[str]
    indices: list[int]
    note: str
    numbers: Sequence[int] = ()


def _indexed(values: Sequence[Any]) -> tuple[list, list[int]]:
    """The values that occur, in order, and the index of each among them."""
    index = {value: i for i, value in enumerate(sorted(set(values)))}
    if len(index) > MAX_CLASSES:
        raise UserError(f'{len(index):,} classes are past the limit of {MAX_CLASSES:,}.')
    return list(index), [index[value] for value in values]


def from_names(names: Sequence[str], note: str) -> Labels:
    return Labels(*_indexed(names), note)


def from_numbers(labels: Sequence[int], names: ClassNames | None, note: str) -> Labels:
    """A class is called by its number if it has no name, and by both if it shares its name."""
    numbers, indices = _indexed(labels)
    if numbers[0] < 0:
        raise UserError(f'The label {numbers[0]} in {note} is not a class: those start at 0.')
    if unnamed := [number for number in numbers if names and number not in names]:
        raise UserError(f'The label {unnamed[0]} in {note} is not among its named classes, '
                        f'{abridge(names or ())}.')
    classes = [names[number] if names else str(number) for number in numbers]
    counts = Counter(classes)
    classes = [
        name if counts[name] == 1 else f'{name} ({number})'
        for name, number in zip(classes, numbers, strict=True)
    ]
    return Labels(classes, indices, note, numbers)


def from_values(values: Sequence[int | str], names: ClassNames | None, note: str) -> Labels:
    if all(isinstance(value, int) for value in values):
        return from_numbers([int(value) for value in values], names, note)
    return from_names([str(value) for value in values], note)


def class_names(listed: Any, source: str) -> ClassNames | None:
    """From a list of names, or a mapping between names and numbers in either direction."""
    if listed is None:
        return None
    pairs: Any = enumerate(listed) if isinstance(listed, list | tuple) else None
    if isinstance(listed, dict):
        is_by_name = all(isinstance(value, int) for value in listed.values())
        pairs = zip(listed.values(), listed, strict=True) if is_by_name else listed.items()
    names = {
        int(number): str(name).strip()
        for number, name in pairs or ()
        if str(number).isdecimal() and isinstance(name, str | int) and str(name).strip()
    }
    if pairs is None or len(names) != len(listed):
        raise UserError(f'The classes in {source} must be one name for each number, with none '
                        f'blank, not {listed!r:.80}.')
    return names


def as_label(label: Any, image: str, source: str) -> int | str:
    if isinstance(label, list) and label.count(1) == 1 and label.count(0) == len(label) - 1:
        return label.index(1) if len(label) > 1 else 1
    if isinstance(label, str) and label.strip():
        return int(label) if label.strip().isdecimal() else label.strip()
    if isinstance(label, int | float) and float(label).is_integer():
        return int(label)
    raise UserError(f'{source} gives {image} the label {label!r:.60}, which is not a '
                    'class index, a class name or a one-hot vector.')


def from_folders(names: Sequence[str]) -> Labels:
    """A class for each folder at the first level where the paths part."""
    common = posixpath.commonprefix(list(names)).rfind('/') + 1
    if loose := [name for name in names if '/' not in name[common:]]:
        if len(loose) == len(names):
            return Labels([], [], 'all images are in one folder')
        return Labels([], [], f'some images are outside the folders: {abridge(loose, 3)}')
    labels = from_names([name[common:name.index('/', common)] for name in names], 'folder names')
    if all(name.lower() in SPLITS for name in labels.classes):
        return Labels([], [], f'the folders {abridge(labels.classes)} are splits; name one of them')
    if labels.classes[0] == '00000' and all(re.fullmatch(r'\d{5}', c) for c in labels.classes):
        return Labels([], [], "folders named like 00000 are NVIDIA's shards")
    return labels
