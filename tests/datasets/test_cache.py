import errno
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, finish, picture, start, wait_for, write_pictures

from stransgan_mm.datasets import ImageDataset, caching, sources
from stransgan_mm.errors import UserError
from stransgan_mm.utils.cache import DAY


@pytest.fixture(autouse=True)
def cache(here, monkeypatch):
    monkeypatch.setenv('STRANSGAN_CACHE', str(here / 'cache'))
    write_pictures(here / 'd', [f'{i}.png' for i in range(5)], width=8, height=8)
    return here / 'cache'


@pytest.fixture
def decoded(monkeypatch):
    names, decode = [], sources.decode
    monkeypatch.setattr(sources, 'decode',
                        lambda file, name, *rest: names.append(name) or decode(file, name, *rest))
    return names


def assert_holds(dataset, seeds):
    images = dataset.read(range(len(dataset))).permute(0, 2, 3, 1)
    np.testing.assert_array_equal(images, [picture(seed, 8, 8) for seed in seeds])


def entries(cache):
    return sorted(cache.rglob('*.bytes'))


@pytest.mark.parametrize('packing', [None, 'zip'])
def test_only_new_and_changed_files_are_decoded(cache, decoded, packing):

    def opened():
        return ImageDataset(shutil.make_archive('d', packing, 'd') if packing else 'd', 8)

    opened()
    decoded.clear()
    picture(7, 8, 8).save('d/00.png')
    picture(8, 8, 8).save('d/3.png')
    os.remove('d/1.png')
    dataset = opened()
    assert sorted(decoded) == ['00.png', '3.png'] and len(entries(cache)) == 1
    assert_holds(dataset, [0, 7, 2, 8, 4])
    assert dataset.fingerprint == ImageDataset('d', 8, cache='fresh').fingerprint


def test_machines_with_their_own_copies_keep_each_others_entries(cache, monkeypatch):
    for host in 'first', 'second', 'second':
        monkeypatch.setattr(caching.socket, 'gethostname', lambda host=host: host)
        shutil.copy('d/0.png', f'd/{host}.png')
        ImageDataset('d', 8)
    assert len(entries(cache)) == 2


def test_a_passing_error_is_neither_skipped_nor_remembered(monkeypatch):

    def failing(*_):
        raise OSError(errno.EIO, 'Input/output error')

    with monkeypatch.context() as patch:
        patch.setattr(sources, 'decode', failing)
        with pytest.raises(UserError, match='0.png .* Input/output error'):
            ImageDataset('d', 8, skip_unreadable=True)
    assert_holds(ImageDataset('d', 8), range(5))


@pytest.mark.parametrize('suffix', ['.npz', '.bytes'])
@pytest.mark.parametrize('damage', [lambda data: data[:100], lambda data: bytes(len(data))])
def test_a_damaged_entry_is_rebuilt(cache, suffix, damage):
    ImageDataset('d', 8)
    file = entries(cache)[0].with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes()))
    assert_holds(ImageDataset('d', 8), range(5))


def test_a_read_only_cache_serves_what_it_has_and_is_named_otherwise(monkeypatch):
    ImageDataset('d', 8)

    def refuse(*_, **__):
        raise OSError(errno.EROFS, 'Read-only file system')

    for name in 'mkdir', 'utime', 'unlink':
        monkeypatch.setattr(os, name, refuse)
    monkeypatch.setattr(caching.FileLock, 'acquire', refuse)
    assert_holds(ImageDataset('d', 8), range(5))
    with pytest.raises(UserError, match='Read-only file system. Point STRANSGAN_CACHE'):
        ImageDataset('d', 16)


@pytest.mark.parametrize('days, gigabytes, stays', [(29, 1, True), (31, 1, False), (6, 0, True),
                                                    (8, 0, False)])
def test_old_entries_go(cache, monkeypatch, days, gigabytes, stays):
    cli('compare', 'd', 'd', '--size', 8, '--extractor', 'pixels')
    old = [*entries(cache), *cache.glob('features/*')]
    for file in cache.rglob('*'):
        os.utime(file, (time.time() - days * DAY, ) * 2)
    monkeypatch.setenv('STRANSGAN_CACHE_GB', str(gigabytes))
    ImageDataset('d', 16)
    assert [file.exists() for file in old] == [stays] * 2


def test_the_verb_lists_and_clears_only_what_is_ours(cache, capsys):
    cli('compare', 'd', 'd', '--size', '16x8', '--extractor', 'pixels')
    write_pictures(cache, ['images/cats/1.png', 'features/mine.npz'])
    cli('cache')
    assert f'5 images at 16x8 from {Path("d").resolve()}' in capsys.readouterr().out
    cli('cache', '--clear')
    left = {path.name for path in cache.rglob('*') if path.is_file()}
    assert left == {'.lock', '1.png', 'mine.npz'}


def test_a_stopped_prepare_data_leaves_nothing(here):
    job = start('prepare_data.py', 'builtin:fashion-mnist', 'out/set.zip', '--size', 64)
    wait_for(lambda: list(here.glob('out/*/*/.*.partial')), job)
    job.send_signal(signal.SIGTERM)
    finish(job, 128 + signal.SIGTERM)
    assert not os.listdir('out')
