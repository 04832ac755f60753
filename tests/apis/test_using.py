import copy
import json
import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ROOT, TINY, cli, randomize
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.apis.interpolate import slerp
from stransgan_mm.datasets import DataDescription, ImageDataset
from stransgan_mm.errors import UserError
from stransgan_mm.models import STransGenerator
from stransgan_mm.registry import MODELS


def assert_alike(first, second):
    assert np.abs(np.asarray(first).astype(int) - np.asarray(second)).max() <= 1


def cell(path, row, column):
    return np.asarray(Image.open(path))[16 * row:16 * row + 16, 16 * column:16 * column + 16]


@pytest.fixture
def generator(trained):
    return apis.load_generator(trained)


def test_a_grid_has_a_row_for_each_class(trained, generator, tmp_path):
    cli('sample', trained, '--seeds', '3,5,9', '--out', tmp_path / 'grid.png')
    assert Image.open(tmp_path / 'grid.png').size == (3 * 16, 10 * 16)
    assert_alike(cell(tmp_path / 'grid.png', 8, 1), apis.sample(generator, [5], 'Bag')[0, 0])


def test_a_strip_runs_from_key_to_key_over_seeds_and_classes(trained, generator, tmp_path):
    strip = tmp_path / 'strip.png'
    cli('interpolate', trained, '--seeds', '4', '--label', 'Bag', 'Coat', '--steps', 4, '--out',
        strip)
    assert Image.open(strip).size == (5 * 16, 16)
    for column, label in (0, 'Bag'), (4, 'Coat'):
        assert_alike(cell(strip, 0, column), apis.sample(generator, [4], label)[0, 0])
    frames = apis.interpolate(
        generator, apis.latents_for(generator, [1, 2]), steps=30, loop=True).float()
    assert len(frames) == 60
    assert_alike(frames[30], apis.sample(generator, [2])[0])
    assert (frames - frames.roll(1, 0)).abs().mean(
        (1, 2, 3)).max() < 0.2 * (frames[0] - frames[30]).abs().mean()


def test_a_loaded_generator_is_a_module_like_its_network(generator):
    plain = MODELS.build(generator.description).eval()
    plain.load_state_dict(generator.state_dict())
    inputs = torch.randn(2, 8), torch.tensor([1, 2])
    torch.testing.assert_close(plain(*inputs), copy.deepcopy(generator)(*inputs))
    assert (generator.data.height, generator.data.channels, generator.data.images) == (16, 1, 5000)
    parent = torch.nn.Sequential(generator)
    parent.load_state_dict(parent.state_dict())


def test_slerp_keeps_the_norm():
    path = slerp(torch.tensor([2.0, 0]), torch.tensor([0, 2.0]), torch.tensor([[1 / 3]]))
    torch.testing.assert_close(path, torch.tensor([[3**0.5, 1]]))


def test_videos_hold_the_frames(trained, generator, tmp_path):
    frames = apis.interpolate(generator, apis.latents_for(generator, [0, 1]), 5)
    for name in 'a b.mp4', 'a.gif':
        cli('interpolate', trained, '--seeds', '0,1', '--steps', 5, '--out', tmp_path / name)
    facts, *decoded = imageio_ffmpeg.read_frames(str(tmp_path / 'a b.mp4'))
    assert (facts['codec'], facts['pix_fmt'][:7], facts['size'],
            len(decoded)) == ('h264', 'yuv420p', (256, 256), 6)
    last = np.frombuffer(decoded[-1], np.uint8).reshape(256, 256, 3)[8::16, 8::16, 1]
    assert np.abs(last.astype(int) - frames[-1, 0].numpy()).mean() < 3
    gif = Image.open(tmp_path / 'a.gif')
    gif.seek(5)
    assert_alike(np.asarray(gif.convert('L'))[::16, ::16], frames[-1, 0])


def test_a_generated_image_is_recovered_and_its_latents_work_in_every_tool(
        trained, generator, tmp_path):
    cli('sample', trained, '--seeds', 12, '--out', tmp_path, '--save-latents',
        tmp_path / 'seed.npz')
    cli('project', trained, tmp_path / 'seed0012.png', '--out', tmp_path / 'found.npz', '--steps',
        150, '--label', 2)
    assert apis.load_latents(tmp_path / 'found.npz').labels == ['Pullover']
    cli('sample', trained, '--latents', tmp_path / 'found.npz', '--out', tmp_path)
    target, found = (
        np.asarray(Image.open(tmp_path / name)).astype(int)
        for name in ('seed0012.png', 'latent0000.png'))
    assert np.abs(target -
                  found).mean() < 1 < np.abs(target -
                                             apis.sample(generator, [2])[0, 0].numpy()).mean()
    cli('interpolate', trained, '--latents', tmp_path / 'found.npz', tmp_path / 'seed.npz', '--out',
        tmp_path / 'strip.png')
    assert_alike(cell(tmp_path / 'strip.png', 0, 6), target)


def test_projection_finds_the_class(generator):
    generator.class_embedding.weight *= 3  # After six iterations the classes look alike.
    found = apis.project(generator, apis.sample(generator, [5], 'Bag')[0], steps=300)
    assert found.latents.labels == ['Bag'] and found.error < 1


def test_bad_latents_are_refused(generator, tmp_path):
    np.savez(tmp_path / 'pickled.npz', format_version=1, noise=np.array([{}]), labels=[])
    with pytest.raises(UserError, match='not a latent file'):
        apis.load_latents(tmp_path / 'pickled.npz')
    for latents, message in (apis.Latents(torch.zeros(1, 5), ['Bag']),
                             'takes 8'), (apis.Latents(torch.zeros(1, 8)), '--label'):
        with pytest.raises(UserError, match=message):
            apis.sample_latents(generator, latents)


def test_a_copied_or_mirrored_training_image_is_found(trained, tmp_path):
    data = ImageDataset('builtin:fashion-mnist', 16)
    found = apis.nearest(torch.cat([data.read([4321]), data.read([7]).flip(3)]), data, k=3)
    assert found.indices[:, 0].tolist() == [
        4321, 7
    ] and found.distances[:, 0].max() < 1e-4 < found.distances[:, 1].min()
    cli('nearest', trained, '--seeds', '0-1', '-k', 3, '--out', tmp_path / 'near.png')
    indices = json.loads((tmp_path / 'near.json').read_text())['indices']
    assert_alike(cell(tmp_path / 'near.png', 1, 2), data.read([indices[1][1]])[0, 0])


def test_a_safetensors_export_samples_and_scores_as_its_checkpoint(trained, generator, tmp_path):
    path = tmp_path / 'g.safetensors'
    cli('export', trained, '--out', path)
    assert torch.equal(
        apis.sample(apis.load_generator(path), range(12)), apis.sample(generator, range(12)))
    assert apis.evaluate(apis.load_config(TINY),
                         path).scores == apis.evaluate(apis.load_config(TINY), trained).scores
    assert b'builtin' not in path.read_bytes()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match='damaged'):
        apis.load_generator(path)


@pytest.mark.parametrize('kind, norm', [('SwinAttention', 'AdaIN'), ('GlobalAttention', None),
                                        ('GridAttention', 'AdaLN'), ('MultiAxisAttention', None)])
def test_onnx_matches_torch(kind, norm, tmp_path):
    options = dict(num_classes=3, norm=dict(type=norm), class_dim=4) if norm else {}
    generator = randomize(
        STransGenerator(
            16,
            noise_size=8,
            widths=[16, 16, 4],
            depths=[1, 0, 2],
            num_heads=2,
            upsamplers=['bilinear', 'pixel_shuffle' if norm else 'smooth_shuffle'],
            attention=dict(type=kind, window_size=4),
            **options)).eval()
    data = DataDescription(16, 16, 3, ['a', 'b', 'c'] if norm else [], preparation={})
    apis.export(apis.TrainedGenerator(generator, {}, data), tmp_path / 'g.onnx')
    session = onnxruntime.InferenceSession(tmp_path / 'g.onnx')
    for batch in 1, 7:
        inputs = dict(
            noise=torch.randn(batch, 8), **(dict(label=torch.arange(batch) % 3) if norm else {}))
        image, = session.run(['image'], {name: value.numpy() for name, value in inputs.items()})
        np.testing.assert_allclose(image, generator(**inputs).detach(), atol=1e-3, rtol=0)


def test_an_onnx_file_runs_without_torch_and_names_no_local_path(trained, generator, tmp_path):
    cli('export', trained, '--out', tmp_path / 'g.onnx')
    code = """if True:
        import sys
        sys.modules['torch'] = sys.modules['stransgan_mm'] = None
        import numpy as np, onnxruntime
        noise = np.random.RandomState(5).randn(1, 8).astype('float32')
        session = onnxruntime.InferenceSession('g.onnx')
        image, = session.run(None, dict(noise=noise, label=np.array([2])))
        np.save('image.npy', (image * 127.5 + 128).clip(0, 255).astype('uint8'))"""
    subprocess.run([sys.executable, '-c', code], cwd=tmp_path, check=True)
    assert_alike(np.load(tmp_path / 'image.npy'), apis.sample(generator, [5], 2))
    assert str(ROOT).encode() not in (tmp_path / 'g.onnx').read_bytes()
