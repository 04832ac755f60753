"""Labels from the files that lie among the images."""
import csv
import io
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import UserError, abridge
from .labels import ClassNames, Labels, as_label, class_names, from_folders, from_values
from .trees import ARCHIVES, Tree, clean_name

MAX_BYTES = 2**27
TABLES = ('metadata.csv', 'metadata.jsonl')  # As the Hugging Face Hub has them.
LABEL_COLUMNS = ('label', 'labels', 'class')
SHARD = re.compile(f"[^/]*({'|'.join(map(re.escape, ARCHIVES))})/", re.IGNORECASE)

Pairs = list[tuple[str, Any]]  # A path in the tree, and its label.


def is_label_file(name: str) -> bool:
    base = posixpath.basename(name).lower()
    return base in ('dataset.json', *TABLES) or base.endswith('.cls')


def read_labels(tree: Tree, images: Sequence[str]) -> Labels:
    """From the first of: ``dataset.json``, metadata tables, ``.cls`` files, and the folders."""
    files = {i: name for i, name in enumerate(tree.names) if is_label_file(name)}
    if found := [i for i, name in files.items() if name.lower().endswith('dataset.json')]:
        if len(found) > 1:
            raise UserError(f'There are several label files: {abridge(files[i] for i in found)}.')
        return _from_json(tree, found[0], images)
    tables = [i for i, name in files.items() if name.lower().endswith(TABLES)]
    if pairs := [pair for i in tables for pair in _table_pairs(tree, i)]:
        return _matched(pairs, images, None, posixpath.basename(files[tables[0]]))
    sidecars = [i for i in files if i not in tables]
    if by_key := {_sample_key(files[i]): tree.text(i, 2**20) for i in sidecars}:
        pairs = [(name, by_key[key]) for name in images if (key := _sample_key(name)) in by_key]
        return _matched(pairs, images, None, 'the .cls files')
    return from_folders([SHARD.sub('', name) for name in images])


def _sample_key(name: str) -> str:
    """In a WebDataset, the files of a sample share their name up to its first dot."""
    folder, base = posixpath.split(name)
    return posixpath.join(folder, base.partition('.')[0])


def _beside(label_file: str, entries: Iterable) -> Pairs:
    folder = posixpath.dirname(label_file)
    return [(posixpath.join(folder, clean_name(path)), label) for path, label in entries]


def _from_json(tree: Tree, index: int, images: Sequence[str]) -> Labels:
    data = tree.read(index, MAX_BYTES)
    try:
        content = json.loads(data)
        entries, classes = content['labels'], content.get('classes')
        if entries is None:
            return Labels([], [], 'dataset.json has no labels')
        pairs = _beside(tree.names[index],
                        entries.items() if isinstance(entries, dict) else entries)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError('dataset.json must hold {"labels": [[path, label], ...]}; '
                        f'reading it gave {error!r}.') from error
    return _matched(pairs, images, class_names(classes, 'dataset.json'), 'dataset.json')


def _table_pairs(tree: Tree, index: int) -> Pairs:
    """None for a table without labels, such as one of captions."""
    name, pairs = tree.names[index], []
    lines = io.StringIO(tree.text(index, MAX_BYTES), newline='')
    rows: Iterable = map(json.loads, filter(str.strip, lines))
    if name.lower().endswith('.csv'):
        delimiter = max(',;\t', key=lines.readline().count)  # Excel's depends on the country.
        lines.seek(0)
        rows = csv.DictReader(lines, delimiter=delimiter)
    try:
        for row in rows:
            cells = {str(column).strip().lower(): value for column, value in row.items()}
            if column := next((each for each in LABEL_COLUMNS if each in cells), None):
                pairs.append((cells['file_name'].strip(), cells[column]))
    except (ValueError, KeyError, AttributeError, RecursionError, csv.Error) as error:
        raise UserError(f'Each row of {name} must have a file_name and a label; reading it gave '
                        f'{error!r}.') from error
    return _beside(name, pairs)


def _matched(pairs: Pairs, images: Sequence[str], names: ClassNames | None, source: str) -> Labels:
    known = set(images)
    by_lower_case = defaultdict(list)
    if any(path not in known for path, _ in pairs):
        for name in images:
            by_lower_case[name.casefold()].append(name)
    found: dict[str, int | str] = {}
    extra = []
    for path, label in pairs:
        matches = [path] if path in known else by_lower_case[path.strip().casefold()]
        if len(matches) != 1:
            extra.append(path)
        elif found.setdefault(matches[0], value := as_label(label, path, source)) != value:
            raise UserError(f'{source} gives {path} two different labels.')
    if missing := [name for name in images if name not in found]:
        hint = f' These entries match no image: {abridge(extra, 5)}.' if extra else ''
        raise UserError(f'{source} has no label for {abridge(missing, 5)}.{hint}')
    note = source + (f', whose entries {abridge(extra, 3)} match no image' if extra else '')
    return from_values([found[name] for name in images], names, source)._replace(note=note)
