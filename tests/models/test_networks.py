import math

import pytest
import torch
import torch.nn.functional as F
from helpers import CONFIGS, count, randomize

from stransgan_mm.apis import load_config
from stransgan_mm.errors import UserError
from stransgan_mm.models import (
    BigGANDiscriminator,
    STransDiscriminator,
    STransGenerator,
    StridedDiscriminator,
    StyleGAN2Discriminator,
)
from stransgan_mm.models.layers import (
    AdaBN,
    AdaIN,
    AdaLN,
    GlobalAttention,
    SwinAttention,
    TransformerBlock,
)
from stransgan_mm.models.layers.equalized import MinibatchStd
from stransgan_mm.models.layers.linear import Linear
from stransgan_mm.models.layers.spectral import spectral
from stransgan_mm.models.layers.stage import Downsample
from stransgan_mm.registry import MODELS


@pytest.mark.parametrize('name, paper, tolerance', [('ffhq256', 19.91e6, 0.01),
                                                    ('imagenet128', 30.95e6, 0.02)])
def test_generators_have_the_papers_size(name, paper, tolerance):
    generator = MODELS.build(load_config(CONFIGS / f'{name}.py').model.generator)
    assert count(generator) == pytest.approx(paper, rel=tolerance)


@pytest.mark.parametrize('name, changes, expected', [
    ('ffhq256', {}, 24_001_089),
    ('ffhq256', dict(channel_base=32768), 28_864_129),
    ('celeba64', {}, 23_407_361),
    ('cifar10', dict(num_classes=0), 20_720_641),
    ('cifar10', {}, 23_089_664),
    ('imagenet128', {}, 87_982_370),
    ('imagenet128', dict(channels=64), 39_448_258),
])
def test_discriminators_have_the_published_counts(name, changes, expected):
    with torch.device('meta'):
        assert count(
            MODELS.build({
                **load_config(CONFIGS / f'{name}.py').model.discriminator,
                **changes
            })) == expected


def test_the_ffhq_generator_has_the_papers_stages():
    generator = MODELS.build(load_config(CONFIGS / 'ffhq256.py').model.generator)
    layers = [[block.attn for block in stage] for stage in generator.stages]
    assert [(type(a), a.side, a.dim) for a, _ in layers[:2]] == [(GlobalAttention, 4, 512),
                                                                 (GlobalAttention, 8, 512)]
    assert [(a.side, a.dim, a.window, min(a.shifts), min(b.shifts))
            for a, b in layers[2:]] == [(16, 512, 8, 0, 4), (32, 512, 8, 0, 4), (64, 128, 8, 0, 4),
                                        (128, 128, 4, 0, 2), (256, 128, 4, 0, 2)]
    assert [step.shuffle
            for step in generator.upsamplers] == [False, False, False, True, False, False]


def plain_stylegan2(d, x, labels):
    """The discriminator as it is usually written, with no gain folded away."""
    fir = torch.tensor([1., 3, 3, 1], dtype=x.dtype)

    def low_pass(x, padding):
        kernel = (torch.outer(fir, fir) / 64).expand(x.shape[1], 1, 4, 4)
        return F.conv2d(F.pad(x, [padding] * 4), kernel, groups=x.shape[1])

    def act(x):
        return F.leaky_relu(x, 0.2) * math.sqrt(2)

    def conv(layer, x, **kwargs):
        return F.conv2d(x, layer.weight / layer.weight[0].numel()**0.5, layer.bias, **kwargs)

    def linear(layer, x, m=1):
        return F.linear(x, layer.weight * m / x.shape[1]**0.5, layer.bias * m)

    x = act(conv(d.from_rgb, x))
    for block in d.blocks:
        main = act(conv(block.down, low_pass(act(conv(block.conv, x, padding=1)), 2), stride=2))
        x = main if block.skip is None else (main +
                                             conv(block.skip,
                                                  low_pass(x, 1)[..., ::2, ::2])) / math.sqrt(2)
    std = torch.stack([(x[i % 2::2].var(0, correction=0) + 1e-8).sqrt().mean()
                       for i in range(len(x))])
    x = torch.cat([x, std.view(-1, 1, 1, 1).expand(-1, 1, 4, 4)], 1)
    x = linear(d.out, act(linear(d.head[3], act(conv(d.head[1], x, padding=1)).flatten(1))))
    if labels is None:
        return x
    c = linear(d.mapping.embed, F.one_hot(labels, 3).to(x.dtype))
    c = c / (c.square().mean(1, keepdim=True) + 1e-8).sqrt()
    for layer in d.mapping.layers:
        c = act(linear(layer, c, 0.01))
    return (x * c).sum(1, keepdim=True) / x.shape[1]**0.5


@pytest.mark.parametrize('residual, classes', [(True, 0), (False, 3)])
def test_stylegan2_discriminator_equals_its_plain_form(residual, classes):
    d = StyleGAN2Discriminator(16, 3, 64, 12, residual, 4, classes, mapping_depth=2).double()
    for name, parameter in d.named_parameters():
        if name.endswith('bias'):
            parameter.data.normal_()
    x = torch.randn(8, 3, 16, 16, dtype=torch.float64, requires_grad=True)
    labels = torch.arange(8) % 3 if classes else None
    ours, theirs = d(x, labels), plain_stylegan2(d, x, labels)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), [x, *d.parameters()])
                                 for out in (ours, theirs)))


def test_minibatch_std_takes_any_batch():
    assert MinibatchStd(4)(torch.randn(7, 2, 4, 4)).shape == (7, 3, 4, 4)


@pytest.mark.parametrize('norm, reference', [
    (AdaLN, lambda x: F.layer_norm(x, x.shape[-1:])),
    (AdaIN, lambda x: F.instance_norm(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)),
    (AdaBN, lambda x: F.batch_norm(x.flatten(0, 2), None, None, training=True).view(x.shape)),
])
def test_ada_norms_follow_equation_1(norm, reference):
    layer = randomize(norm(6, 5)).double()
    x, condition = torch.randn(4, 3, 3, 6).double().requires_grad_(), torch.randn(4, 5).double()
    gamma, beta = F.linear(condition, layer.modulation.weight,
                           layer.modulation.bias).view(4, 1, 1, 2, 6).unbind(3)
    ours, theirs = layer(x, condition), (1 + gamma) * reference(x) + beta
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.pow(3).sum(), x)
                                 for out in (ours, theirs)))


@pytest.mark.parametrize('placement', ['config-a', 'config-b', 'config-c'])
@pytest.mark.parametrize('attention', [GlobalAttention, SwinAttention])
def test_placements_follow_figure_5(placement, attention):
    b = randomize(
        TransformerBlock(
            8, attention(8, 2, 8), norm=lambda dim: AdaIN(dim, 3), placement=placement))
    x, c = torch.randn(2, 8, 8, 8), torch.randn(2, 3)
    branch = b.attn(b.attn_norm(x, c))
    y = x + (
        b.attn_gate(branch, c)
        if placement == 'config-c' and attention is GlobalAttention else branch)
    y = (y if placement == 'config-a' else b.mlp_norm(y, c)) + b.mlp(b.mlp_norm(y, c))
    torch.testing.assert_close(b(x, c), y)


def test_strans_d_block_follows_figure_4():
    b = randomize(STransDiscriminator(32, max_channels=8).stages[0][1], std=3)
    x = torch.randn(2, 8, 8, 8)

    def linear(layer, x):
        return 0.1 * (x @ layer.weight.T + layer.bias)

    y = linear(b.attn_residual.shortcut, x) + F.leaky_relu(b.attn(b.attn_norm(x)), 0.2)
    mlp = linear(b.mlp.fc2, F.leaky_relu(linear(b.mlp.fc1, b.mlp_norm(y)), 0.2))
    torch.testing.assert_close(b(x), linear(b.mlp_residual.shortcut, y) + F.leaky_relu(mlp, 0.2))


def test_the_multiplier_stores_larger_weights():
    assert Linear(200, 200, 0.1).weight.std().item() == pytest.approx(0.2, rel=0.03)
    assert Linear(200, 200).weight.std().item() == pytest.approx(0.02, rel=0.03)


def test_downsampling_is_bilinear():
    x = torch.randn(2, 8, 8, 3)
    expected = F.interpolate(x.permute(0, 3, 1, 2), scale_factor=0.5, mode='bilinear')
    torch.testing.assert_close(Downsample(3, 3, 1)(x), expected.permute(0, 2, 3, 1))


def test_spectral_norm_finds_the_largest_singular_value_and_rests_in_eval():
    layer = randomize(spectral(torch.nn.Conv2d(3, 5, 3)))
    u = layer.parametrizations.weight[0].u
    before = u.clone()
    layer.eval()(torch.randn(1, 3, 3, 3))
    assert torch.equal(u, before)
    for _ in range(200):
        weight = layer.train().weight
    assert torch.linalg.matrix_norm(weight.flatten(1), 2).item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize('build', [
    lambda: STransDiscriminator(32, max_channels=8, num_classes=3),
    lambda: BigGANDiscriminator(32, channels=2, attention_at=16, num_classes=3),
    lambda: StyleGAN2Discriminator(32, max_channels=8, num_classes=3),
])
def test_conditional_discriminators_use_and_need_the_label(build):
    d, x = build().eval(), torch.randn(2, 3, 32, 32)
    first, second = d(x, torch.tensor([0, 1])), d(x, torch.tensor([0, 2]))
    assert first.shape == (2, 1) and first[0] == second[0] and first[1] != second[1]
    with pytest.raises(UserError, match='conditional'):
        d(x)


@pytest.mark.parametrize('options, message', [
    (dict(size=50), 'nearest sizes'),
    (dict(num_classes=3), 'needs a norm'),
    (dict(upsamplers='bilinar'), "Did you mean 'bilinear'"),
    (dict(norm=dict(type='AdaIN'), placement='d'), 'Unknown placement'),
])
def test_bad_generators_are_explained(options, message):
    with pytest.raises(UserError, match=message):
        STransGenerator(**{'size': 16, 'widths': 8, **options})


def test_the_mapping_network_steers_every_norm_and_torgb():
    generator = STransGenerator(
        size=16,
        noise_size=8,
        widths=8,
        norm=dict(type='AdaIN'),
        mapping_depth=2,
        adaptive_rgb=True)
    noise, conditions = torch.randn(3, 8), []
    for name, layer in generator.named_modules():
        if name.endswith('modulation'):
            layer.register_forward_pre_hook(lambda _, inputs: conditions.append(inputs[0]))
    generator(noise)
    first, second = generator.mapping
    bend = torch.nn.LeakyReLU(0.2)
    assert len(conditions) == 4 * 3 + 2 * 2 + 1
    assert all(torch.equal(each, bend(second(bend(first(noise))))) for each in conditions)


@pytest.mark.parametrize('width', [16, 256])
def test_under_fan_in_a_block_has_a_like_say_at_any_width(width):
    block = STransGenerator(size=8, widths=width, init='fan_in').stages[1][0]
    x = torch.randn(4, 8, 8, width)
    assert 0.2 < (block(x) - x).std() < 0.6


def test_the_strided_discriminator_is_a_stack_of_halving_convolutions():
    discriminator = randomize(StridedDiscriminator(16, channel_base=32, mbstd_group=None))
    x = images = torch.randn(2, 3, 16, 16)
    for layer in discriminator.from_rgb, discriminator.blocks.at8:
        weight = layer.weight / layer.weight[0].numel()**0.5
        x = 2**0.5 * torch.nn.functional.leaky_relu(
            torch.conv2d(x, weight, layer.bias, stride=2, padding=1), 0.2)
    torch.testing.assert_close(discriminator(images), discriminator.out(discriminator.head(x)))
