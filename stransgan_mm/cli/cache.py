"""List or clear the cache of decoded images and features."""
from argparse import ArgumentParser, Namespace
from datetime import date

from ..utils.cache import CacheEntry, cache_entries, cache_root, limit_in_gb


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--clear', action='store_true', help='delete it all; it is made again when it is needed')


def run(args: Namespace) -> None:
    entries = cache_entries()
    total = f'{len(entries)} entries, {sum(entry.nbytes for entry in entries) / 1e9:.2f} GB'
    if args.clear:
        for entry in entries:
            entry.delete()
        print(f'Deleted {total}, from {cache_root()}')
        return
    for entry in entries:
        print(f'{entry.nbytes / 1e6:10,.1f} MB  {date.fromtimestamp(entry.last_used)}  '
              f'{_content(entry)}')
    print(f'{total} of {limit_in_gb():g}, in {cache_root()}')


def _content(entry: CacheEntry) -> str:
    from ..datasets.store import read_store

    if entry.files[0].parent.name == 'features':
        return "real images' features"
    if store := read_store(entry.files[0].with_suffix('.npz')):
        _, height, width = store.shape
        return f'{len(store.rows):,} images at {width}x{height} from {store.source}'
    return 'images that are unfinished, or from another release'
