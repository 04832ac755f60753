"""The operations on latents, each against an answer that is known beforehand."""
from functools import cache

import imageio_ffmpeg
import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from helpers import KINDS, cli, untrained
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.errors import UserError
from stransgan_mm.models import perceptual
from stransgan_mm.utils.images import to_bytes
from stransgan_mm.utils.timm_hub import UnreachableError

pytestmark = pytest.mark.usefixtures('here')
STYLED = [kind for kind in KINDS if kind != 'paper']
model = cache(untrained)
seeds = st.integers(0, 2**32 - 1)


def gap(first, second):
    return np.abs(np.asarray(first).astype(int) - np.asarray(second)).max()


def draw(generator, latents):
    return apis.sample_latents(generator, latents)


def exported(kind):
    apis.export(model(kind), 'g.safetensors')
    return model(kind)


@given(st.sampled_from(list(KINDS)), seeds)
def test_psi_1_no_variation_and_no_move_change_nothing(kind, seed):
    g = model(kind)
    latents, picture = apis.latents_for(g, [seed]), apis.sample(g, [seed])
    assert draw(g, apis.truncate(g, latents, 1)).equal(picture)
    assert draw(g, apis.vary(g, latents, 0, count=1)).equal(picture)
    assert draw(g, apis.move(g, latents, apis.find_directions(g)['1'], 0)).equal(picture)
    for changed in (apis.truncate(g, latents, 0.5), apis.vary(g, latents, 0.5, count=1),
                    apis.move(g, latents,
                              apis.find_directions(g)['1'], 2)):
        assert gap(draw(g, changed), picture) > 5


@pytest.mark.parametrize('kind', KINDS)
def test_psi_0_gives_one_picture_for_each_class(kind):
    g = model(kind)
    pictures = draw(g, apis.truncate(g, apis.latents_for(g, range(6)), 0))
    assert gap(pictures[:3], pictures[3:]) <= 1
    assert (gap(pictures[0], pictures[1]) > 5) == bool(g.classes)


def test_psi_equals_its_formula():
    g = model('modulated')

    def mapped(z):
        for layer in g.mapping:
            z = F.leaky_relu(F.linear(z, layer.weight, layer.bias), 0.2)
        return z

    latents, mean = apis.latents_for(g, [4]), mapped(torch.randn(200_000, 8)).mean(0)
    w = mean + 0.3 * (mapped(latents.noise) - mean)
    expected = torch.stack([(0.3 * latents.noise + w) / 2**0.5, *[w] * 4], dim=1)
    torch.testing.assert_close(apis.truncate(g, latents, 0.3).styles, expected, atol=0.03, rtol=0)


def test_without_styles_psi_scales_the_noise_and_mixing_is_explained():
    g = model('paper')
    latents = apis.latents_for(g, [1, 2])
    truncated = apis.truncate(g, latents, 0.25)
    assert truncated.styles is None
    torch.testing.assert_close(truncated.noise, latents.noise / 4)
    for attempt in (lambda: apis.mix(g, latents, latents),
                    lambda: apis.find_directions(g, part='fine')):
        with pytest.raises(UserError, match='has no styles'):
            attempt()


def test_variations_stay_normal_and_are_as_near_as_their_strength_says():
    g = model('paper')
    latents = apis.latents_for(g, range(300))
    for strength, correlation in (1 / 3, 3**0.5 / 2), (2 / 3, 0.5), (1, 0):
        varied = apis.vary(g, latents, strength, count=100).noise
        assert varied.std() == pytest.approx(1, abs=0.06)
        pairs = torch.stack([varied.flatten(), latents.noise.repeat_interleave(100, 0).flatten()])
        assert pairs.corrcoef()[0, 1] == pytest.approx(correlation, abs=0.03)
    assert not apis.vary(g, latents, seed=1).noise.equal(apis.vary(g, latents).noise)


@given(st.sampled_from(STYLED), seeds, st.sampled_from([None, 8, 16]))
def test_a_picture_mixed_with_itself_is_that_picture(kind, seed, split):
    g = model(kind)
    latents = apis.latents_for(g, [seed])
    assert draw(g, apis.mix(g, latents, latents, split)).equal(apis.sample(g, [seed]))


def test_a_mix_is_the_coarse_pictures_tokens_under_the_fine_pictures_ending():
    g = untrained('hybrid', out_channels=3)
    coarse, fine = apis.latents_for(g, [1], 'a'), apis.latents_for(g, [2, 3], 'c')
    tokens = []
    with g.stages[-1].register_forward_hook(lambda _, __, out: tokens.append(out)):
        g(coarse.noise, torch.tensor([0]))
    with g.stages[-1].register_forward_hook(lambda *_: tokens[0].expand(2, -1, -1, -1)):
        expected = to_bytes(g(fine.noise, torch.tensor([2, 2])))
    mixed = apis.mix(g, coarse, fine, split=16)
    assert gap(draw(g, mixed), expected) <= 1 < 5 < gap(expected[0], expected[1])
    assert mixed.labels == ['a', 'a']


def test_ganspace_finds_the_axes_that_the_mapping_was_given():
    g = untrained('modulated', mapping_depth=1)
    g.mapping[0].weight.copy_(torch.tensor([1, 1, 5, 1, 1, 1, 3, 1.0]).diag())
    g.mapping[0].bias.fill_(100)  # The activation is then the identity.
    found = apis.find_directions(g, 2)
    for name, axis, spread in ('1', 2, 5), ('2', 6, 3):
        unit = F.one_hot(torch.tensor(axis), 8)
        expected = torch.stack([(spread + 1) / 2**0.5 * unit, *[spread * unit] * 4])
        torch.testing.assert_close(found[name], expected.float(), atol=0.35, rtol=0)
    parts = [apis.find_directions(g, 2, part, split=8)['1'] for part in ('coarse', 'fine')]
    assert (parts[0] + parts[1]).equal(
        found['1']) and not (parts[0][2:].any() or parts[1][:2].any())


def test_sefa_finds_the_first_layers_singular_vectors():
    g = model('paper')
    theirs = np.linalg.svd(g.stem.weight.numpy())[2][:3]
    ours = torch.cat(list(apis.find_directions(g, 3).values())).numpy()
    np.testing.assert_allclose(abs(ours @ theirs.T), np.eye(3), atol=1e-3)


@pytest.mark.parametrize('kind', KINDS)
def test_saved_latents_give_the_same_pixels_from_the_command_line(kind):
    g = exported(kind)
    start, direction = apis.latents_for(g, [5, 6]), apis.find_directions(g)['2']
    cli('directions', 'g.safetensors', '--name', '2=a = b', '--out', 'd.npz')
    cases = {
        ('vary', '--strength', 0.4, '--count', 3):
        apis.vary(g, start, 0.4, 3),
        ('edit', '--move', '2=-1.5'):
        apis.move(g, start, direction, -1.5),
        ('edit', '--directions', 'd.npz', '--move', 'a = b=2', '--psi', 0.7):
        apis.move(g, apis.truncate(g, start, 0.7), direction, 2),
    }
    if g.has_styles:
        cases['mix', '--fine-seeds', '7-9'] = apis.mix(g, start, apis.latents_for(g, [7, 8, 9]))
    for (verb, *flags), expected in cases.items():
        cli(verb, 'g.safetensors', '--seeds', '5,6', *flags, '--out', 'made.npz')
        cli('sample', 'g.safetensors', '--latents', 'made.npz', '--out', 'pictures')
        for row, picture in enumerate(apis.to_pil(draw(g, expected))):
            assert gap(Image.open(f'pictures/latent{row:04d}.png'), picture) == 0
        preview = Image.open('made.preview.png')
        corner = preview.crop((preview.width - picture.width, preview.height - 16, *preview.size))
        assert gap(corner, picture) == 0


def test_edited_latents_join_plain_ones_in_a_walk_and_change_their_class():
    g = exported('hybrid')
    plain = apis.latents_for(g, [1], 'a')
    edited = apis.truncate(g, apis.latents_for(g, [2], 'b'), 0.5)
    for name, latents in ('plain', plain), ('edited', edited):
        apis.save_latents(latents, f'{name}.npz')
    assert [int(np.load(f'{name}.npz')['format_version']) for name in ('plain', 'edited')] == [1, 2]
    cli('interpolate', 'g.safetensors', '--latents', 'plain.npz', 'edited.npz', '--out',
        'strip.png')
    strip = np.asarray(Image.open('strip.png'))
    for part, latents in (strip[:, :32], plain), (strip[:, -32:], edited):
        assert gap(part, apis.to_pil(draw(g, latents))[0]) <= 1
    cli('sample', 'g.safetensors', '--latents', 'edited.npz', '--label', 'c', '--out', 'c.png')
    cli('sample', 'g.safetensors', '--seeds', 2, '--psi', 0.5, '--label', 'c', '--out', 'seed.png')
    assert gap(Image.open('c.png'), Image.open('seed.png')) == 0


def test_edited_latents_run_in_an_onnx_export():
    g = untrained('hybrid', out_channels=3)
    mixed = apis.mix(g, apis.latents_for(g, [1, 2]), apis.latents_for(g, [3, 4]))
    apis.save_latents(mixed, 'mixed.npz')
    apis.export(g, 'g.onnx', from_styles=True)
    session = onnxruntime.InferenceSession('g.onnx')
    image, = session.run(None, dict(styles=np.load('mixed.npz')['styles']))
    assert gap((image * 127.5 + 128).clip(0, 255), draw(g, mixed)) <= 1


def test_grids_and_videos_are_enlarged():
    g = exported('modulated')
    cli('sample', 'g.safetensors', '--seeds', 3, '--scale', 3, '--out', 'square.png')
    cli('sample', 'g.safetensors', '--seeds', 3, '--scale', 3, '--smooth', '--out', 'smooth.png')
    picture, = apis.to_pil(apis.sample(g, [3]))
    assert gap(Image.open('square.png'), np.asarray(picture).repeat(3, 0).repeat(3, 1)) == 0
    assert gap(Image.open('smooth.png'), picture.resize((48, 48), Image.Resampling.LANCZOS)) == 0
    cli('interpolate', 'g.safetensors', '--steps', 1, '--scale', 20, '--out', 'walk.mp4')
    assert next(imageio_ffmpeg.read_frames('walk.mp4'))['size'] == (320, 320)


@pytest.mark.parametrize('kind', ['modulated', 'hybrid'])
def test_projection_in_style_space_reaches_a_picture_that_no_noise_draws(kind):
    g = model(kind)
    label = 'b' if g.classes else None
    mixed = apis.mix(g, *(apis.latents_for(g, [seed], label) for seed in (1, 2)), split=8)
    target = draw(g, mixed)[0]
    styled, plain = (
        apis.project(g, target, label, 120, space, features=None) for space in ('style', 'noise'))
    assert plain.latents.styles is None and styled.error < 0.75 * plain.error
    assert draw(g, styled.latents)[0].equal(styled.image)
    if label:  # It is still of its class.
        assert apis.relabel(g, styled.latents, label).styles.equal(styled.latents.styles)


@pytest.mark.hub
def test_the_perceptual_distance_prefers_a_shift_to_a_blur_where_pixels_do_not():
    rows = torch.arange(64.0)
    stripes = (rows[:, None] + rows).mul(0.9).sin().expand(1, 3, 64, 64)
    others = torch.cat([stripes.roll(3, 3), 0 * stripes])
    distance = perceptual.PerceptualDistance(64, 64, perceptual.NETWORK)
    shifted, blurred = distance(others, distance.features(stripes))
    assert shifted < blurred and (others - stripes).square().mean((1, 2, 3)).argmin() == 1


def test_projection_uses_the_features_and_does_without_them_offline(monkeypatch):
    g, target = model('modulated'), torch.randint(256, (3, 16, 16), dtype=torch.uint8)
    by_pixels = apis.project(g, target, steps=5, features=None).latents.styles
    assert not apis.project(g, target, steps=5).latents.styles.equal(by_pixels)

    def unreachable(*_):
        raise UnreachableError('No network.')

    monkeypatch.setattr(perceptual, 'FrozenBackbone', unreachable)
    with pytest.warns(UserWarning, match='by pixels alone'):
        assert apis.project(g, target, steps=5).latents.styles.equal(by_pixels)


@given(st.integers(0, 31), st.integers(0, 15))
def test_a_pixel_attends_within_its_own_window(x, y):
    g = model('hybrid', conv_from=None)
    maps = apis.attention_maps(g, apis.latents_for(g, [0]), x, y)
    assert [float(each.sum()) for each in maps] == pytest.approx([1] * len(maps))
    window = torch.zeros(16, 32, dtype=torch.bool)
    window[y // 4 * 4:y // 4 * 4 + 4, x // 4 * 4:x // 4 * 4 + 4] = True
    assert (maps[-1] > 0).equal(window) and (maps[0] > 0).all()


@pytest.mark.parametrize('command, message', [
    ('sample --psi nan --out a.png', 'psi must be from'),
    ('sample --scale 0 --out a.png', 'scale must be a whole number'),
    ('sample --scale 9999 --out a.png', 'past the limit'),
    ('sample --scale 2 --out folder', 'enlarges a grid'),
    ('interpolate --scale 9999 --out a.mp4', 'past the limit'),
    ('vary --strength 2 --out a.npz', 'from 0 to 1'),
    ('vary --count 999999999 --out a.npz', 'past the limit'),
    ('mix --split 5 --out a.npz', r'one of the resolutions \[8, 16\]'),
    ('mix --fine-latents own.npz --out own.npz', 'is an input'),
    ('directions --count 9 --out a.npz', 'has 8 directions'),
    ('directions --name 1=2 --out a.npz', 'a name of its own'),
    ('edit --move smile=1 --out a.npz', "Unknown direction 'smile'"),
    ('edit --directions other.npz --move 1=1 --out a.npz', 'not a file of directions'),
    ('edit --directions directions.npz --move 1=1 --out a.npz', 'for another generator'),
    ('sample --latents other.npz --out a.png', 'another kind of generator'),
])
def test_bad_input_is_refused_and_nothing_is_written(command, message, here):
    exported('modulated')
    other = model('hybrid')
    apis.save_latents(apis.truncate(other, apis.latents_for(other, [0]), 1), 'other.npz')
    apis.save_directions(apis.find_directions(other), 'directions.npz')
    apis.save_latents(apis.latents_for(model('modulated'), [0]), 'own.npz')
    before, (verb, *flags) = set(here.iterdir()), command.split()
    with pytest.raises(SystemExit, match=message):
        cli(verb, 'g.safetensors', *flags)
    assert set(here.iterdir()) == before
