"""The Python interface with PIL images, file objects, other dtypes and loaded generators."""
from io import BytesIO

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from helpers import KINDS, TINY, cli, picture, untrained
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.errors import UserError

pytestmark = pytest.mark.usefixtures('here')


def rewound(write):
    file = BytesIO()
    write(file)
    file.seek(0)
    return file


@pytest.mark.parametrize('kind', KINDS)
def test_a_generator_in_bfloat16_draws_and_edits_nearly_the_same(kind):
    full = untrained(kind)
    half = apis.load_generator(rewound(lambda file: apis.export(full, file)), dtype=torch.bfloat16)
    assert {weight.dtype for weight in half.parameters()} == {torch.bfloat16}
    ours, theirs = (
        apis.sample_latents(g, apis.truncate(g, apis.latents_for(g, range(4)), 0.7)).float()
        for g in (half, full))
    assert 0 < (ours - theirs).abs().mean() < 3
    assert (apis.sample(half, [1]).float() - apis.sample(full, [1])).abs().mean() < 3
    assert apis.project(half, apis.sample(full, [1])[0], steps=1).error < 128


def test_a_checkpoint_loads_from_a_file_object_and_is_then_exported_and_scored(trained):
    with (trained / 'iter_6.pth').open('rb') as file:
        generator = apis.load_generator(file)
    apis.export(generator, 'g.safetensors')
    assert apis.sample(apis.load_generator('g.safetensors'),
                       [3]).equal(apis.sample(apis.load_generator(trained), [3]))
    first, second = (apis.evaluate(apis.load_config(TINY), each) for each in (generator, trained))
    assert first.scores == second.scores
    with pytest.raises(UserError, match='^The file is damaged'):
        apis.load_generator(BytesIO(b'nothing'))


@pytest.mark.parametrize('mode', ['RGB', 'RGBA', 'L', 'P', 'CMYK'])
def test_a_path_a_file_object_and_a_pil_image_are_prepared_alike(mode):
    g, exif = untrained('hybrid'), Image.Exif()
    exif[0x0112] = 6  # To be turned.
    name = 'photo.jpg' if mode == 'CMYK' else 'photo.png'
    picture(width=40, height=70).convert(mode).save(name, exif=exif)
    expected = apis.load_image(g, name)
    with open(name, 'rb') as file:
        assert apis.load_image(g, file).equal(expected)
    assert apis.load_image(g, Image.open(name)).equal(expected)


def test_pil_images_go_in_and_come_out(trained):
    generator = apis.load_generator(trained)
    images = apis.sample(generator, range(4))
    pictures = apis.to_pil(images)
    grid = Image.open(rewound(lambda file: apis.save_grid(pictures, file, columns=4)))
    assert np.array_equal(grid, np.hstack(list(images[:, 0].numpy())))
    assert np.array_equal(grid, apis.make_grid(images, columns=4))
    data = apis.load_training_data(generator)
    assert apis.nearest(apis.to_pil(data.read([77])), data, k=1).indices.tolist() == [[77]]
    found = [apis.project(generator, each, 0, steps=1) for each in (pictures[1], images[1])]
    assert found[0].image.equal(found[1].image)


def test_latents_directions_and_videos_go_through_file_objects(here):
    g = untrained('hybrid')
    latents = apis.truncate(g, apis.latents_for(g, [0, 1]), 0.5)
    loaded = apis.load_latents(rewound(lambda file: apis.save_latents(latents, file)))
    assert loaded.labels == ['a', 'b'] and loaded.styles.equal(latents.styles)
    directions = {'naïve "smile"': apis.find_directions(g)['1']}
    torch.testing.assert_close(
        apis.load_directions(rewound(lambda file: apis.save_directions(directions, file))),
        directions)
    gif = rewound(lambda file: apis.save_video(g, latents, file, steps=3, format='gif'))
    assert Image.open(gif).n_frames == 4
    with open('video', 'wb') as file:
        apis.save_video(g, latents, file, steps=3)
    assert imageio_ffmpeg.count_frames_and_secs('video')[0] == 4


@pytest.mark.parametrize('command', [
    ['sample', 'g.onnx', '--out', 'a.png'],
    ['train', TINY, '--resume', 'g.onnx'],
    ['train', TINY, '--cfg-options', 'load_from=g.onnx'],
])
def test_an_onnx_file_is_not_called_damaged(command, here):
    (here / 'g.onnx').write_bytes(b'\x08\x0a')
    with pytest.raises(SystemExit, match='is an ONNX export'):
        cli(*command)
