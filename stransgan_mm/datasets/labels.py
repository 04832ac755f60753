"""Class labels, from folder names or from StyleGAN's ``dataset.json``."""
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..errors import UserError, abridge
from .trees import clean_name

MAX_CLASSES = 100_000
SPLITS = {'train', 'training', 'val', 'valid', 'validation', 'test', 'testing'}


class Labels(NamedTuple):
    """Class names, each image's index into them, and where they came from or why not."""
    classes: list[str]
    indices: list[int]
    note: str


def from_names(names: Sequence[str], note: str) -> Labels:
    index = {name: i for i, name in enumerate(sorted(set(names)))}
    return Labels(list(index), [index[name] for name in names], note)


def from_indices(indices: list[int], classes: Sequence[str] | None, note: str) -> Labels:
    limit = len(classes) if classes else MAX_CLASSES
    if outside := [i for i in indices if not 0 <= i < limit]:
        raise UserError(f'The label {outside[0]} is not a class index from 0 to {limit - 1}.')
    return Labels([str(name) for name in classes or range(max(indices) + 1)], indices, note)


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


def from_json(text: bytes, folder: str, names: Sequence[str]) -> Labels:
    """Read the ``dataset.json`` that lies in ``folder``."""
    try:
        content = json.loads(text)
        entries, classes = content['labels'], content.get('classes')
        if entries is None:
            return Labels([], [], 'dataset.json has no labels')
        pairs = [(posixpath.join(folder, clean_name(path)), label)
                 for path, label in (entries.items() if isinstance(entries, dict) else entries)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError('dataset.json must hold {"labels": [[path, label], ...]}; '
                        f'reading it gave {error!r}.') from error

    values, extra = _match(pairs, names)
    note = 'dataset.json' + (f', whose entries {abridge(extra, 3)} match no image' if extra else '')
    if all(isinstance(value, int) for value in values):
        return from_indices(values, classes, note)
    return from_names([str(value) for value in values], note)


def _match(pairs: list[tuple[str, Any]], names: Sequence[str]) -> tuple[list, list[str]]:
    """Each image's label, and the entries that are left over."""
    known = set(names)
    by_lower_case = defaultdict(list)
    if any(path not in known for path, _ in pairs):
        for name in names:
            by_lower_case[name.casefold()].append(name)
    found: dict[str, int | str] = {}
    extra = []
    for path, label in pairs:
        matches = [path] if path in known else by_lower_case[path.strip().casefold()]
        if len(matches) != 1:
            extra.append(path)
        elif found.setdefault(matches[0], value := _label(path, label)) != value:
            raise UserError(f'dataset.json gives {path} two different labels.')
    if missing := [name for name in names if name not in found]:
        hint = f' These entries match no image: {abridge(extra, 5)}.' if extra else ''
        raise UserError(f'dataset.json has no label for {abridge(missing, 5)}.{hint}')
    return [found[name] for name in names], extra


def _label(path: str, label: Any) -> int | str:
    if isinstance(label, list) and label.count(1) == 1 and label.count(0) == len(label) - 1:
        return label.index(1) if len(label) > 1 else 1
    if isinstance(label, str) and label.strip():
        return int(label) if label.strip().isdecimal() else label.strip()
    if isinstance(label, int | float) and float(label).is_integer():
        return int(label)
    raise UserError(f'dataset.json gives {path} the label {label!r:.60}, which is not a '
                    'class index, a class name or a one-hot vector.')
