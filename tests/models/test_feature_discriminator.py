"""The discriminator on frozen features, several discriminators at once, and the conv ending."""
import copy

import pytest
import timm
import torch
import torch.nn.functional as F
from helpers import TINY, randomize
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from stransgan_mm.apis import load_config
from stransgan_mm.engine import GANOptimWrapperConstructor
from stransgan_mm.errors import UserError
from stransgan_mm.models import FeatureDiscriminator, STransGenerator
from stransgan_mm.models.discriminators.features import GroupBatchNorm
from stransgan_mm.models.layers.backbone import _fold_batch_norms
from stransgan_mm.registry import MODELS

RESNET, VIT = 'test_resnet.r160_in1k', 'test_vit.r160_in1k'


@pytest.mark.parametrize('name', [RESNET, VIT, 'test_efficientnet.r160_in1k'])
def test_the_features_are_timms_own_on_a_rectangle(name, backbone):
    settings, images = backbone(name), torch.rand(2, 3, 32, 48) * 2 - 1
    ours = FeatureDiscriminator('48x32', **settings).train()
    theirs = timm.create_model(
        name,
        pretrained=True,
        pretrained_cfg_overlay=dict(file=settings['weights']),
        features_only=True,
        out_indices=(1, 2, 3),
        **(dict(img_size=(32, 48)) if name == VIT else {})).eval()
    facts = timm.models.get_pretrained_cfg(name)
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (facts.mean, facts.std))
    expected = theirs(((images + 1) / 2 - mean) / std)
    torch.testing.assert_close(ours.backbone(images), expected, atol=1e-3, rtol=1e-3)

    # The generator's gradient passes through it, and so does R1's second one.
    slope, = torch.autograd.grad(ours(images.requires_grad_()).sum(), images, create_graph=True)
    slope.square().sum().backward()
    assert ours.heads[0].out.weight.grad.abs().sum() > 0


def test_a_norm_that_does_not_follow_its_neighbour_is_not_folded():

    class NormFirst(nn.Module):

        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)

        def forward(self, x):
            return [self.conv(self.norm(x))]

    net, x = randomize(NormFirst()).eval(), torch.randn(1, 3, 4, 4)
    torch.testing.assert_close(_fold_batch_norms(net, x)(x), net(x))


def test_grey_is_repeated_and_alpha_is_left_to_the_pixel_discriminator(backbone):
    features, grey = FeatureDiscriminator(32, **backbone()).backbone, torch.rand(2, 1, 32, 32)
    rgba = torch.cat([grey, grey, grey, torch.rand_like(grey)], dim=1)
    for images in grey, rgba:
        torch.testing.assert_close(features(images), features(rgba[:, :3]))


def test_only_the_heads_and_a_digest_are_stored(backbone):
    ours = FeatureDiscriminator(32, **backbone())
    state = ours.state_dict()
    assert [key for key in state if not key.startswith('heads.')] == ['backbone.digest']
    assert not list(ours.backbone.parameters())
    again, images = FeatureDiscriminator(32, **backbone()), torch.randn(2, 3, 32, 32)
    again.load_state_dict(state)
    assert torch.equal(again(images), ours(images))
    with pytest.raises(UserError, match='not those that the discriminator was trained on'):
        FeatureDiscriminator(32, **backbone(seed=1)).load_state_dict(state)


@given(st.integers(2, 4), st.integers(1, 3))
def test_the_heads_norm_is_torchs_batch_norm_on_each_group(size, groups):
    norm, x = randomize(GroupBatchNorm(3, size)), torch.randn(size * groups, 3, 2, 5)
    for i in range(groups):
        expected = F.batch_norm(x[i::groups], None, None, norm.weight, norm.bias, training=True)
        torch.testing.assert_close(norm(x)[i::groups], expected, atol=1e-5, rtol=1e-4)


def test_the_class_changes_the_logits(backbone):
    ours, images = FeatureDiscriminator(32, num_classes=2, **backbone()), torch.randn(2, 3, 32, 32)
    first, second = (ours(images, torch.tensor(labels)) for labels in ([0, 0], [0, 1]))
    assert torch.equal(first[0], second[0]) and (first[1] != second[1]).all()


def two_discriminators(backbone, **changes):
    extra = dict(
        discriminator=dict(
            type='FeatureDiscriminator',
            size=16,
            backbone_side=32,
            width=4,
            group_size=2,
            num_classes=10,
            **backbone()),
        loss=dict(type='HingeLoss'),
        weight=3,
        regularizers=dict(r1=dict(type='R1', gamma=0.5)))
    settings = dict(
        augment=None,
        regularizers=None,
        data_preprocessor=None,
        extra_discriminators=dict(extra=extra))
    model = MODELS.build({**load_config(TINY).model, **settings, **changes}).double()
    model.data_preprocessor.register_forward_hook(
        lambda _, __, out: out._replace(images=out.images.double()))
    return model


RATES = dict(generator=0.001, discriminator=0.002, extra=0.003)


def step(model, images, labels, noise, parts=1):
    """Under SGD, on strided micro-batches, which keep the groups together."""
    calls = iter(range(100))
    model.draw_inputs = lambda _: (noise[(i := next(calls) % parts)::parts], labels[i::parts])
    sgd = {name: dict(optimizer=dict(type='SGD', lr=lr, fused=False)) for name, lr in RATES.items()}
    data = [dict(img=images[i::parts], label=labels[i::parts]) for i in range(parts)]
    return model.train_step(data, GANOptimWrapperConstructor(sgd)(model))


@pytest.mark.parametrize('parts', [1, 4])
@pytest.mark.parametrize('updates', ['simultaneous', 'alternating'])
def test_a_step_against_two_discriminators_equals_the_algorithm_written_out(
        backbone, updates, parts):
    model = two_discriminators(backbone, updates=updates)
    old, (z, y) = copy.deepcopy(model), model.draw_inputs(8)
    images = torch.randint(256, (8, 1, 16, 16), dtype=torch.uint8)
    log = step(model, images, y, z, parts)
    assert {'loss_d', 'loss_d_extra', 'loss_g_extra', 'loss_r1_extra', 'grad_norm_extra'} < set(log)

    g, d, e = old.generator, old.discriminator, old.extra_discriminators['extra'].discriminator
    real = (images / 127.5 - 1).double().requires_grad_()
    g_loss = F.softplus(-d(g(z, y), y)).mean() - 3 * e(g(z, y), y).mean()
    fake = (g if updates == 'simultaneous' else model.generator)(z, y).detach()
    d_loss = F.softplus(d(fake, y)).mean() + F.softplus(-d(real, y)).mean()
    slope, = torch.autograd.grad(e(real, y).mean(1).sum(), real, create_graph=True)
    e_loss = F.relu(1 + e(fake, y)).mean() + F.relu(1 -
                                                    e(real, y)).mean() + slope.square().sum() / 32
    new = model.generator, model.discriminator, model.extra_discriminators['extra']
    for after, before, loss, rate in zip(
            new, (g, d, e), (g_loss, d_loss, e_loss), RATES.values(), strict=True):
        moves = [(a - b) / rate
                 for a, b in zip(before.parameters(), after.parameters(), strict=True)]
        torch.testing.assert_close(
            moves, list(torch.autograd.grad(loss, list(before.parameters()))), atol=1e-5, rtol=1e-4)


def test_each_discriminator_has_its_own_augmentation_and_lazy_steps(backbone):
    network = dict(
        type='StridedDiscriminator', size=16, in_channels=1, max_channels=4, num_classes=10)
    extra = dict(
        discriminator=network,
        augment=dict(type='ADA', target=-2, interval=1, speed_kimg=0.016),
        regularizers=dict(r1=dict(type='R1', interval=4)))
    model = two_discriminators(backbone, extra_discriminators=dict(extra=extra))
    z, y = model.draw_inputs(8)
    log = step(model, torch.zeros(8, 1, 16, 16, dtype=torch.uint8), y, z)
    assert log['ada_p_extra'] == 0.5 and 'grad_norm_r1_extra' in log
    assert not {'ada_p', 'loss_r1'} & set(log)
    wrappers = GANOptimWrapperConstructor(
        {name: dict(optimizer=dict(type='SGD', lr=1))
         for name in RATES})(
             model)
    assert [each.get_lr()['lr'] for each in wrappers.values()] == [[1], [1], [0.8]]


def test_the_conv_ending_equals_its_formula():
    g = randomize(STransGenerator(32, 4, 8, [8, 8, 6, 5], 1, 2, conv_from=16)).double()
    assert len(g.stages) == 2
    z, seen = torch.randn(3, 8, dtype=torch.float64), []
    g.stages[-1].register_forward_hook(lambda _, __, out: seen.append(out))
    images = g(z)
    x = F.layer_norm(seen[0], (8, )).permute(0, 3, 1, 2)
    for stage in g.to_rgb.stages:
        gamma, beta = F.linear(z, stage.modulation.weight, stage.modulation.bias)[..., None,
                                                                                  None].chunk(2, 1)
        doubled = x.repeat_interleave(2, 2).repeat_interleave(2, 3)
        x = F.leaky_relu(2 * ((1 + gamma) * stage.conv(doubled) + beta), 0.2)
    assert images.shape == (3, 4, 32, 32)
    torch.testing.assert_close(images, g.to_rgb.out(x))
    assert g.to_rgb(torch.randn(3, 2, 5, 8, dtype=torch.float64), [z, z]).shape == (3, 8, 20, 4)
