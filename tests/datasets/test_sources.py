import gzip
import json
import os
import pickle
import shutil
import struct
import tarfile
import unicodedata
import zipfile
from itertools import islice

import lmdb
import numpy as np
import pytest
import torch
from helpers import picture, write_pictures
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stransgan_mm.apis import prepare_data
from stransgan_mm.datasets import ImageDataset, SeekableSampler, sources
from stransgan_mm.errors import UserError

NAMES = ['cat/a.png', 'cat/deep/b.PNG', 'dog/c d.png', 'é/$(x).jpeg']


def everything(dataset):
    return dataset.read(range(len(dataset))).permute(0, 2, 3, 1).numpy()


def pictures(count):
    return np.stack([picture(seed) for seed in range(count)])


@pytest.fixture
def folder(tmp_path):
    root = write_pictures(tmp_path / 'my photos', NAMES)
    write_pictures(root,
                   ['.Trashes/x.png', '__MACOSX/cat/._a.png', '@eaDir/t.png', 'cat/.thumb.png'])
    for name in '.DS_Store', 'cat/Thumbs.db', 'cat/._a.png', 'notes.txt':
        (root / name).write_bytes(b'litter')
    (root / 'empty').mkdir()
    return root


@pytest.mark.parametrize('packing', ['folder', 'zip', 'gztar', 'xztar', 'backwards'])
def test_folders_and_archives_give_the_same_data(folder, packing):
    path = folder
    if packing == 'backwards':
        path = folder.parent / 'photos.tar'
        with tarfile.open(path, 'w') as tar:
            for name in reversed(NAMES):
                tar.add(folder / name, './' + unicodedata.normalize('NFD', name))
    elif packing != 'folder':
        path = shutil.make_archive(
            str(folder.parent / 'photos'), packing, folder.parent, folder.name)
    dataset = ImageDataset(path, 24)
    np.testing.assert_array_equal(everything(dataset), pictures(4))
    assert (dataset.classes, dataset.labels.tolist()) == (['cat', 'dog', 'é'], [0, 0, 1, 2])
    assert dataset.fingerprint == ImageDataset(folder, 24).fingerprint


def test_links_are_followed_once(tmp_path):
    root = write_pictures(tmp_path / 'root', ['a/1.png'])
    (root / 'b').symlink_to(write_pictures(tmp_path / 'elsewhere', ['2.png']))
    (root / 'a/loop').symlink_to(root)
    assert ImageDataset(root, 8).labels.tolist() == [0, 1]


@pytest.mark.parametrize('names, why', [
    (['a.png', 'b.png'], 'one folder'),
    (['a/1.png', 'b/1.png', 'loose.png'], 'loose.png'),
    (['train/a/1.png', 'test/a/1.png'], 'splits'),
    (['00000/00000.png', '01000/01000.png'], 'shards'),
])
def test_folders_that_are_not_classes(tmp_path, names, why):
    dataset = ImageDataset(write_pictures(tmp_path, names), 8)
    assert len(dataset) == len(names) and not dataset.classes and why in dataset.store.label_note


def labelled(root, labels, encoding='utf-8'):
    write_pictures(root, ['set/x/a.png', 'set/x/é.png'])
    (root / 'set/dataset.json').write_text(
        json.dumps(dict(labels=labels), ensure_ascii=False), encoding)
    return ImageDataset(root, 8)


@pytest.mark.parametrize('labels, encoding', [
    ([['x/é.png', 0], ['x/a.png', 1]], 'utf-8-sig'),
    ([['.\\x\\A.PNG', '1'], ['/x/e\u0301.png', 0.0]], 'utf-16'),
    ({
        'x/a.png': [0, 1],
        'x/é.png': [1.0, 0.0]
    }, 'utf-8'),
    ([['x/a.png', 'zebra'], ['x/é.png', 'ant']], 'utf-8'),
])
def test_label_files_as_people_write_them(tmp_path, labels, encoding):
    assert labelled(tmp_path, labels, encoding).labels.tolist() == [1, 0]


@pytest.mark.parametrize('labels, message', [
    ([['x/a.png', 0], ['x/e.png', 1]
      ], 'no label for set/x/é.png. These entries match no image: set/x/e.png'),
    ([['x/a.png', 0], ['x/é.png', 1], ['x/a.png', 1]], 'x/a.png two different labels'),
    ([['x/a.png', 0.5], ['x/é.png', 1]], 'x/a.png the label 0.5'),
    ([['x/a.png', -1], ['x/é.png', 1]], 'label -1'),
    ([0, 1], 'must hold'),
])
def test_bad_label_files_name_the_entry(tmp_path, labels, message):
    dataset = labelled(tmp_path, labels)
    assert message in dataset.store.label_error and not dataset.classes


def test_an_extra_entry_is_named_and_harmless(tmp_path):
    dataset = labelled(tmp_path, [['x/gone.png', 5], ['x/a.png', 1], ['x/é.png', 0]])
    assert dataset.labels.tolist() == [1, 0] and 'gone.png' in dataset.store.label_note


def test_unreadable_files_are_named_together_and_skipped_on_request(folder):
    (folder / 'cat/0.jpg').write_bytes(b'')
    (folder / 'dog/half.png').write_bytes((folder / NAMES[0]).read_bytes()[:200])
    (folder / 'dog/gone.png').symlink_to('nowhere')
    with pytest.raises(
            UserError,
            match='(?s)3 of the images.*cat/0.jpg.*gone.png.*half.png.*--skip-unreadable'):
        ImageDataset(folder, 24)
    dataset = ImageDataset(folder, 24, skip_unreadable=True)
    np.testing.assert_array_equal(everything(dataset), pictures(4))
    assert dataset.labels.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize('packing', ['zip', 'gztar', 'tar'])
def test_half_an_archive_is_refused(folder, packing):
    path = shutil.make_archive(str(folder.parent / 'photos'), packing, folder)
    os.truncate(path, os.path.getsize(path) // 2 + 7)
    with pytest.raises(UserError, match='damaged or incomplete'):
        ImageDataset(path, 8)


def test_missing_and_empty_paths(tmp_path):
    (tmp_path / 'readme.txt').write_text('hello')
    for path, message in (None, '--data'), (tmp_path / 'no',
                                            'does not exist'), (tmp_path, 'No images.*readme.txt'):
        with pytest.raises(UserError, match=message):
            ImageDataset(path, 8)


def test_images_are_decoded_once_and_again_when_they_change(folder, monkeypatch):
    target = folder / NAMES[0]
    picture(0).save(target, 'BMP')
    first = ImageDataset(folder, 24)
    with monkeypatch.context() as patch:
        patch.delattr(sources, 'decode')
        assert ImageDataset(folder, 24).fingerprint == first.fingerprint
    times = target.stat()
    picture(9).save(target, 'BMP')  # The same length, and next the same date.
    os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))
    second = ImageDataset(folder, 24)
    np.testing.assert_array_equal(everything(second)[0], picture(9))
    np.testing.assert_array_equal(everything(first)[0], picture(0))
    assert len(
        {first.fingerprint, second.fingerprint,
         ImageDataset(folder, 24, channels=1).fingerprint}) == 3


def test_grey_has_one_channel_and_colour_converts_as_pillow_does(tmp_path, folder):
    picture().convert('L').convert('RGB').save(tmp_path / 'grey.png')
    for dataset in ImageDataset(tmp_path / 'grey.png', 24), ImageDataset(folder, 24, channels=1):
        np.testing.assert_array_equal(dataset[0]['img'], np.asarray(picture().convert('L'))[None])


def test_an_mmcv_pipeline_runs_before_the_crop(folder):
    dataset = ImageDataset(folder, 8, pipeline=[dict(type='CenterCrop', crop_size=8)])
    np.testing.assert_array_equal(everything(dataset), pictures(4)[:, 8:16, 8:16])


def test_the_builtin_set():
    dataset = ImageDataset('builtin:fashion-mnist', 32)
    images = everything(dataset)
    assert images.shape == (5000, 32, 32, 1) and dataset.labels.bincount().tolist() == [500] * 10
    assert images[:, 2:30, 2:30].sum() == images.sum() > 0 and dataset.classes[9] == 'Ankle boot'


def idx(array):
    return struct.pack(f'>4B{array.ndim}I', 0, 0, 8, array.ndim, *array.shape) + array.astype(
        np.uint8).tobytes()


def test_idx_files(tmp_path):
    images = np.random.RandomState(0).randint(256, size=(3, 28, 28))
    (tmp_path / 'train-images-idx3-ubyte.gz').write_bytes(gzip.compress(idx(images)))
    (tmp_path / 'train-labels.idx1-ubyte').write_bytes(idx(np.array([2, 0, 1])))
    (tmp_path / 't10k-images-idx3-ubyte').write_bytes(idx(images[:1]))
    dataset = ImageDataset(tmp_path, 32)
    np.testing.assert_array_equal(
        everything(dataset)[..., 0], np.pad(images, [(0, 0), (2, 2), (2, 2)]))
    assert dataset.labels.tolist() == [2, 0, 1]
    assert len(ImageDataset(tmp_path / 't10k-images-idx3-ubyte', 32)) == 1
    (tmp_path / 'train-labels.idx1-ubyte').write_bytes(idx(np.array([2, 0, 1]))[:-1])
    with pytest.raises(UserError, match='incomplete'):
        ImageDataset(tmp_path, 32)


def test_a_packed_set_among_image_files_is_ambiguous(folder):
    (folder / 'train-images-idx3-ubyte').write_bytes(idx(np.zeros((1, 8, 8))))
    with pytest.raises(UserError, match='holds both'):
        ImageDataset(folder, 8)
    assert len(ImageDataset(folder / 'train-images-idx3-ubyte', 8)) == 1


def python2_batch(planes, labels):
    """The opcodes that Python 2 wrote for the official files."""
    return (
        b'\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K'
        + bytes([len(planes)]) +
        b'M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T'
        + struct.pack('<I', planes.size) + planes.tobytes() + b'tbU\x06labels](' +
        b''.join(b'K' + bytes([label]) for label in labels) + b'eu.')


@pytest.mark.parametrize('suffix, encode', [
    ('', python2_batch),
    ('', lambda planes, labels: pickle.dumps(dict(data=planes, labels=labels), 2)),
    ('', lambda planes, labels: pickle.dumps(dict(data=planes, labels=labels), 5)),
    ('.bin', lambda planes, labels: np.column_stack([labels, planes]).astype(np.uint8).tobytes()),
])
def test_cifar_archives(tmp_path, suffix, encode):
    planes = np.random.RandomState(0).randint(256, size=(10, 3072), dtype=np.uint8)
    root = tmp_path / 'cifar-10-batches'
    root.mkdir()
    for i, name in [*enumerate(f'data_batch_{n}' for n in range(1, 6)), (0, 'test_batch')]:
        (root / (name + suffix)).write_bytes(encode(planes[2 * i:2 * i + 2], [2 * i, 2 * i + 1]))
    dataset = ImageDataset(shutil.make_archive(str(root), 'gztar', tmp_path, root.name), 32)
    np.testing.assert_array_equal(dataset.read(range(10)).flatten(1), planes)
    assert dataset.labels.tolist() == list(range(10)) and dataset.classes[3] == 'cat'


def test_a_cifar_pickle_cannot_run_code(tmp_path):

    class Trap:

        def __reduce__(self):
            return os.mkdir, (str(tmp_path / 'ran'), )

    (tmp_path / 'data_batch_1').write_bytes(pickle.dumps(Trap()))
    with pytest.raises(UserError, match='asks to run'):
        ImageDataset(tmp_path, 32)
    assert not (tmp_path / 'ran').exists()


def test_lsun_lmdb(tmp_path, folder):
    path = tmp_path / 'church_train_lmdb'
    with lmdb.open(str(path)) as database, database.begin(write=True) as writer:
        for i, name in enumerate(NAMES):
            writer.put(b'key%d' % i, (folder / name).read_bytes())
        writer.put(b'bad', b'junk')
    with pytest.raises(UserError, match="key b'bad'"):
        ImageDataset(path, 24)
    np.testing.assert_array_equal(
        everything(ImageDataset(path, 24, skip_unreadable=True)), pictures(4))


def test_prepared_zips_have_stylegans_layout_and_read_back_the_same(tmp_path, folder):
    out = tmp_path / 'out/set.zip'
    prepare_data(folder, out, 8, resample='box')
    with zipfile.ZipFile(out) as archive:
        assert json.loads(archive.read('dataset.json'))['labels'][2] == ['00000/img00000002.png', 1]
        assert {info.compress_type for info in archive.infolist()} == {zipfile.ZIP_STORED}
        np.testing.assert_array_equal(
            Image.open(archive.open('00000/img00000003.png')),
            picture(3).resize((8, 8), Image.Resampling.BOX))
    again, direct = ImageDataset(out, 8), ImageDataset(folder, 8, resample='box')
    assert (again.fingerprint, again.classes) == (direct.fingerprint, direct.classes)
    assert torch.equal(again.labels, direct.labels) and os.listdir(out.parent) == ['set.zip']
    with pytest.raises(UserError, match='already exists'):
        prepare_data(folder, out, 8)


@given(st.integers(1, 9), st.integers(1, 5), st.integers(0, 40))
def test_the_order_is_the_same_from_any_start_on_any_ranks(length, ranks, start):
    whole = list(islice(SeekableSampler(range(length), seed=3), 100))
    assert sorted(whole[length:2 * length]) == list(range(length))
    for rank in range(ranks):
        sampler = SeekableSampler(range(length), 3, start)
        sampler.rank, sampler.ranks = rank, ranks
        assert list(islice(sampler, 10)) == whole[start + rank::ranks][:10]
