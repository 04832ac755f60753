"""Arrays, shards, tables and videos, and labels that are not folders."""
import gzip
import io
import json
import os
import shutil
import struct
import tarfile
import tracemalloc
import zipfile

import cv2
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from helpers import assert_same_run, cli, picture, train_cli, train_tiny, write_pictures

from stransgan_mm import apis
from stransgan_mm.datasets import ImageDataset, labels
from stransgan_mm.errors import UserError

PICTURES = np.stack([picture(seed, 8, 8) for seed in range(6)])


def everything(dataset):
    return dataset.read(range(len(dataset))).permute(0, 2, 3, 1).numpy()


def named(dataset):
    assert dataset.store.label_error is None
    return [dataset.classes[label] for label in dataset.labels]


def png(image):
    return cv2.imencode('.png', image[..., ::-1])[1].tobytes()


@pytest.mark.parametrize(
    'array', [
        PICTURES,
        PICTURES.transpose(0, 3, 1, 2),
        np.asfortranarray(PICTURES),
        PICTURES.astype('>i4'),
        PICTURES / 255,
        (PICTURES / 127.5 - 1).astype('f2'),
    ],
    ids=range(6))
def test_arrays_of_any_layout_and_type(tmp_path, array):
    np.save(tmp_path / 'a.npy', array)
    np.savez_compressed(tmp_path / 'b.npz', array, np.array([7, 7, 3, 3, 7, 3]))
    for name in 'a.npy', 'b.npz':
        dataset = ImageDataset(tmp_path / name, 8)
        np.testing.assert_array_equal(everything(dataset), PICTURES)
    assert named(dataset) == list('773373')


def test_a_keras_archive_gives_its_training_half_and_a_folder_its_classes(tmp_path):
    grey = PICTURES[..., 0]
    np.savez(tmp_path / 'k.npz', x_test=grey[:1], x_train=grey, y_test=[9], y_train=[[0], [1]] * 3)
    dataset = ImageDataset(tmp_path / 'k.npz', 8)
    np.testing.assert_array_equal(everything(dataset)[..., 0], grey)
    assert named(dataset) == list('010101')
    for i, name in enumerate(['cat', 'dog']):
        (tmp_path / 'set' / name).mkdir(parents=True)
        np.save(tmp_path / 'set' / name / 'one.npy', PICTURES[i])
    assert named(ImageDataset(tmp_path / 'set', 8)) == ['cat', 'dog']


def test_bad_arrays_are_named_and_run_no_code(tmp_path):

    class Trap:

        def __reduce__(self):
            return os.mkdir, (str(tmp_path / 'ran'), )

    path = tmp_path / 'a.npy'
    for array, message in (np.full((1, 8, 8), Trap()), 'could run code'), (np.zeros(5), 'shape'):
        np.save(path, array)
        with pytest.raises(UserError, match=message):
            ImageDataset(path, 8)
    np.save(path, PICTURES)
    os.truncate(path, 500)
    with pytest.raises(UserError, match='incomplete'):
        ImageDataset(path, 8)
    assert not (tmp_path / 'ran').exists()


def write_table(path, images, labels):
    features = dict(info=dict(features=dict(label=dict(names=['ant', 'bee', 'cow']))))
    table = pyarrow.table(
        dict(image=[dict(bytes=png(image), path='x.png') for image in images], label=labels),
        metadata=dict(huggingface=json.dumps(features)))
    path.parent.mkdir(exist_ok=True)
    pyarrow.parquet.write_table(table, path, row_group_size=2)


def test_parquet_as_the_hub_stores_it(tmp_path):
    write_table(tmp_path / 'data/train-00000-of-00002.parquet', PICTURES[:3], [2, 0, 2])
    write_table(tmp_path / 'data/train-00001-of-00002.parquet', PICTURES[3:], [0, 0, 2])
    write_table(tmp_path / 'data/test-00000-of-00001.parquet', PICTURES[:1], [1])
    (tmp_path / 'README.md').write_text('A card')
    dataset = ImageDataset(tmp_path, 8)
    np.testing.assert_array_equal(everything(dataset), PICTURES)
    assert named(dataset) == ['cow', 'ant', 'cow', 'ant', 'ant', 'cow']
    assert dataset.classes == ['ant', 'cow'] and 'test-00000' in dataset.store.left_out
    os.truncate(tmp_path / 'data/train-00001-of-00002.parquet', 99)
    with pytest.raises(UserError, match='train-00001.* is damaged'):
        ImageDataset(tmp_path, 8)


def test_an_array_is_never_in_memory_whole(tmp_path):
    np.savez_compressed(tmp_path / 'a.npz', np.zeros((1000, 128, 128, 3), 'u1'))
    tracemalloc.start()
    assert len(ImageDataset(tmp_path, 8)) == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 128 * 128 * 3 / 4


@pytest.mark.parametrize('has_labels', [False, True])
def test_webdataset_shards(tmp_path, has_labels):
    for shard in range(3):
        with tarfile.open(tmp_path / f'{shard:05}.tar', 'w') as tar:
            for i in range(2):
                files = {f'{i}.rgb.png': png(PICTURES[2 * shard + i]), f'{i}.txt': b'A caption'}
                for name, data in (files | ({
                        f'{i}.cls': b'%d' % shard
                } if has_labels else {})).items():
                    member = tarfile.TarInfo(name)
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
    dataset = ImageDataset(tmp_path, 8)
    np.testing.assert_array_equal(everything(dataset), PICTURES)
    assert named(dataset) == (list('001122') if has_labels else [])


def test_an_archive_among_images_is_named_and_left_out(here, capsys):
    write_pictures(here, ['d/cat/0.png', 'd/dog/1.png', 'birds/2.png'])
    shutil.make_archive('d/birds', 'zip', 'birds')
    cli('prepare_data', 'd', 'out.zip', '--size', 8)
    assert 'Wrote 2 images' in (said := capsys.readouterr().out) and 'Left out: birds.zip' in said


def test_the_frames_of_a_video(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / 'a.avi'), cv2.VideoWriter_fourcc(*'MJPG'), 7, (32, 16))
    for i in range(9):
        writer.write(np.full((16, 32, 3), (200, 20 * i, 40), 'u1'))
    writer.release()
    frames = everything(ImageDataset(tmp_path / 'a.avi', '16x8'))
    np.testing.assert_allclose(frames[:, 0, 0], [(40, 20 * i, 200) for i in range(9)], atol=4)
    (tmp_path / 'list.mp4').write_text("ffconcat version 1.0\nfile 'a.avi'\n")
    with pytest.raises(UserError, match='not a video'):
        ImageDataset(tmp_path / 'list.mp4', 8)


@pytest.mark.parametrize('name, text', [
    ('metadata.csv', '\ufefffile_name,label\r\nx/b.png,"dog, big"\r\na.png,cat\r\n\r\n'),
    ('Metadata.CSV', 'File_Name;Label\nx\\b.png;dog, big\na.png; cat\n'),
    ('metadata.jsonl',
     '{"file_name": "a.png", "label": "cat"}\n\n{"file_name": "x/b.png", "label": "dog, big"}'),
])
def test_labels_from_a_table(tmp_path, name, text):
    write_pictures(tmp_path, ['a.png', 'x/b.png'])
    (tmp_path / name).write_bytes(text.encode())
    assert named(ImageDataset(tmp_path, 8)) == ['cat', 'dog, big']


def test_a_table_of_captions_leaves_the_folders_as_classes(tmp_path):
    write_pictures(tmp_path, ['cat/a.png', 'dog/b.png'])
    (tmp_path / 'metadata.csv').write_text('file_name,text\ncat/a.png,A cat\n')
    assert named(ImageDataset(tmp_path, 8)) == ['cat', 'dog']


def labelled(root, labels, classes=None):
    write_pictures(root, [f'{i}.png' for i in range(len(labels))])
    pairs = [[f'{i}.png', label] for i, label in enumerate(labels)]
    (root / 'dataset.json').write_text(json.dumps(dict(labels=pairs, classes=classes)))
    return ImageDataset(root, 8)


@pytest.mark.parametrize('labels, classes, expected', [
    (['2000', '1990', 20250101], None, ['2000', '1990', '20250101']),
    ([2, 1], ['a', 'b', 'c', 'd'], ['c', 'b']),
    ([0, 1], dict(cat=1, dog=0), ['dog', 'cat']),
    ([7, 1], {
        '7': 'cat',
        '1': 'dog'
    }, ['cat', 'dog']),
    ([0, 1, 2], ['crane', 'dog', 'crane'], ['crane (0)', 'dog', 'crane (2)']),
])
def test_no_class_is_empty_or_misnamed(tmp_path, labels, classes, expected):
    dataset = labelled(tmp_path, labels, classes)
    assert named(dataset) == expected and len(dataset.classes) == len(expected)


@pytest.mark.parametrize('classes', ['cat,dog', 2, dict(a=0, b=0), ['a', ''], ['a', ['b']], ['a']])
def test_unclear_class_names_are_refused(tmp_path, classes):
    assert 'dataset.json' in labelled(tmp_path, [0, 1], classes).store.label_error


def test_the_names_beside_an_idx_file(tmp_path):
    (tmp_path / 'a-images-idx3-ubyte').write_bytes(struct.pack('>4I128x', 0x803, 2, 8, 8))
    (tmp_path / 'a-labels-idx1-ubyte').write_bytes(struct.pack('>2I2B', 0x801, 2, 1, 0))
    (tmp_path / 'classes.txt').write_bytes('\ufeffcafé \r\nbag\r\n\r\n'.encode())
    assert named(ImageDataset(tmp_path, 8)) == ['bag', 'café']
    for text in 'café\nbag'.encode('cp1252'), 'boot\nbag'.encode('utf-16'), b'boot\n\nbag':
        (tmp_path / 'classes.txt').write_bytes(text)
        with pytest.raises(UserError, match='classes.txt'):
            ImageDataset(tmp_path, 8)


def test_utf8_names_in_a_zip_that_does_not_flag_them(tmp_path):
    with zipfile.ZipFile(tmp_path / 'a.zip', 'w') as archive:
        for name in 'cafAA/1.png', 'BBB/2.png':
            archive.writestr(name, png(PICTURES[0]))
    data = (tmp_path / 'a.zip').read_bytes()
    (tmp_path / 'a.zip').write_bytes(
        data.replace(b'cafAA/', 'café/'.encode()).replace(b'BBB/', '猫/'.encode()))
    assert ImageDataset(tmp_path / 'a.zip', 8).classes == ['café', '猫']


def test_links_in_a_tar_are_followed_unless_they_loop(tmp_path):
    root = write_pictures(tmp_path / 't', ['x/0.png'])
    for link, target in ('a.png', 'b.png'), ('b.png', 'a.png'), ('c.png', 'x/0.png'):
        (root / link).symlink_to(target)
    os.link(root / 'x/0.png', root / 'x/1.png')
    dataset = ImageDataset(shutil.make_archive(str(root), 'tar', root), 8, skip_unreadable=True)
    assert len(dataset) == 3 and len(dataset.store.unreadable) == 2


@pytest.mark.parametrize('count, message', [(2, 'too long'), (2**30, 'past the limit')])
def test_an_idx_file_is_not_unpacked_past_its_header_or_the_limit(tmp_path, count, message):
    (tmp_path / 'train-images-idx3-ubyte.gz').write_bytes(
        gzip.compress(struct.pack('>4I', 0x803, count, 28, 28) + bytes(2**20)) + b'never read')
    with pytest.raises(UserError, match=message):
        ImageDataset(tmp_path, 8)


def test_a_label_file_is_not_unpacked_past_the_limit(tmp_path):
    with zipfile.ZipFile(tmp_path / 'a.zip', 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr('0.png', png(PICTURES[0]))
        archive.writestr('dataset.json', bytes(2**27 + 1))
    assert 'past the limit' in ImageDataset(tmp_path / 'a.zip', 8).store.label_error


def test_a_run_that_has_a_class_for_every_number_keeps_them(here, monkeypatch):
    """Runs in format 1 do."""
    labelled(here / 'd', [1, 3, 3, 1])
    with monkeypatch.context() as patch:
        patch.setenv('STRANSGAN_CACHE', str(here / 'old cache'))
        patch.setattr(labels, '_indexed', lambda values: (list(range(max(values) + 1)), values))
        train_tiny('run', {'train_cfg.max_iters': 2, 'default_hooks.checkpoint.interval': 1}, 'd')
    train_cli('run', '--resume', 'run/iter_1.pth', '--work-dir', 'again')
    assert_same_run('run', 'again')
    assert apis.load_training_data('run').labels.tolist() == [1, 3, 3, 1]
    cli('test', 'run', 'run')
