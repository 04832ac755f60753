import copy
import math
from importlib import import_module

import pytest
import torch
import torch.nn.functional as F
from helpers import TINY
from torch.utils._python_dispatch import TorchDispatchMode

from stransgan_mm.apis import load_config
from stransgan_mm.engine import GANOptimWrapperConstructor
from stransgan_mm.models.gans import GeneratorEMA
from stransgan_mm.models.losses import (
    BCR,
    DiscriminatorPass,
    HingeLoss,
    NonSaturatingLoss,
    RelativisticLoss,
)
from stransgan_mm.registry import MODELS


def build(**changes):
    return MODELS.build({**load_config(TINY).model, **changes})


def optimizers(model, **optimizer):
    cfg = dict(optimizer=optimizer or dict(type='Adam', lr=0.002, betas=(0, 0.99)))
    return GANOptimWrapperConstructor(dict(generator=cfg, discriminator=cfg))(model)


def data(count=8):
    return dict(
        img=torch.randint(256, (count, 1, 16, 16), dtype=torch.uint8), label=torch.arange(count))


def feed(model, noise, labels, parts):
    """Give every phase these inputs, in the strided parts that keep groups together."""
    calls = iter(range(1000))

    def draw(count):
        part = slice(next(calls) % parts, None, parts)
        return noise[part], labels[part]

    model.draw_inputs = draw


@pytest.mark.parametrize('updates', ['alternating', 'simultaneous'])
@pytest.mark.parametrize('changes', [
    {},
    dict(
        loss=dict(type='RelativisticLoss'),
        regularizers=dict(r1=dict(type='R1'), r2=dict(type='R2'))),
])
@pytest.mark.parametrize('parts', [2, 4])
def test_micro_batches_give_the_gradient_of_the_whole_batch(changes, parts, updates):
    """With minibatch std and batch norm at work. Under SGD, equal steps mean equal gradients."""
    start = build(augment=None, data_preprocessor=None, updates=updates, **changes).double()
    start.data_preprocessor.register_forward_hook(
        lambda _, __, out: out._replace(images=out.images.double()))
    batch, inputs, steps = data(), start.draw_inputs(8), []
    for n in 1, parts:
        model = copy.deepcopy(start)
        feed(model, *inputs, n)
        micro = [{key: value[i::n] for key, value in batch.items()} for i in range(n)]
        model.train_step(micro, optimizers(model, type='SGD', lr=0.01, fused=False))
        steps.append(
            [new - old for new, old in zip(model.parameters(), start.parameters(), strict=True)])
    assert sum(step.abs().sum() for step in steps[0]) > 0.01
    torch.testing.assert_close(*steps, rtol=1e-6, atol=1e-12)


def test_a_step_equals_the_algorithm_written_out():
    model = build(augment=None, data_preprocessor=None, ema=dict(half_life_kimg=0.008))
    g, d = copy.deepcopy(model.generator), copy.deepcopy(model.discriminator)
    batch, (z, y), wrappers = data(), model.draw_inputs(8), optimizers(
        model, type='Adam', lr=0.002, betas=(0.5, 0.99), eps=1e-3)
    feed(model, z, y, 1)
    average = [weight.detach().clone() for weight in g.parameters()]
    g_adam = torch.optim.Adam(g.parameters(), 0.002, (0.5, 0.99), 1e-3)
    d_adam = torch.optim.Adam(d.parameters(), 0.002 * 0.8, (0.5**0.8, 0.99**0.8), 1e-3)

    def step(adam, loss):
        adam.zero_grad()
        loss.backward()
        adam.step()

    for i in range(5):
        log = model.train_step([batch], wrappers)
        real = (batch['img'] / 127.5 - 1).requires_grad_()
        step(g_adam, F.softplus(-d(g(z, y), y)).mean())
        step(
            d_adam,
            F.softplus(d(g(z, y).detach(), y)).mean() + F.softplus(-d(real, batch['label'])).mean())
        assert ('loss_r1' in log) == (i % 4 == 0)
        if i % 4 == 0:
            logits = d(real, batch['label'])
            gradient, = torch.autograd.grad(logits.sum(), real, create_graph=True)
            gamma = model.regularizers['r1'].gamma
            step(d_adam, 4 * gamma / 2 * gradient.square().sum() / 8 + 0 * logits.sum())
        average = [(old + new) / 2 for old, new in zip(average, g.parameters(), strict=True)]
    for ours, theirs in (model.generator, g.parameters()), (model.discriminator,
                                                            d.parameters()), (model.generator_ema,
                                                                              average):
        torch.testing.assert_close(list(ours.parameters()), list(theirs), atol=1e-4, rtol=0)


def test_simultaneous_updates_take_both_gradients_at_the_old_weights():
    model = build(
        augment=None,
        data_preprocessor=None,
        updates='simultaneous',
        regularizers=dict(r2=dict(type='R2', gamma=30)))
    g, d = copy.deepcopy(model.generator), copy.deepcopy(model.discriminator)
    batch, (z, y) = data(), model.draw_inputs(8)
    feed(model, z, y, 1)
    model.train_step([batch], optimizers(model, type='SGD', lr=1, fused=False))

    fake = g(z, y).detach().requires_grad_()
    slope, = torch.autograd.grad(d(fake, y).sum(), fake, create_graph=True)
    d_loss = F.softplus(d(fake, y)) + F.softplus(-d(batch['img'] / 127.5 - 1, batch['label']))
    for ours, old, loss in ((model.generator, g, F.softplus(-d(g(z, y), y)).mean()),
                            (model.discriminator, d,
                             d_loss.mean() + 15 * slope.square().sum() / 8)):
        moves = [a - b for a, b in zip(old.parameters(), ours.parameters(), strict=True)]
        torch.testing.assert_close(
            moves, list(torch.autograd.grad(loss, list(old.parameters()))), atol=2e-5, rtol=1e-3)


def test_the_lazy_correction_has_stylegan2s_values():
    wrappers = optimizers(build(regularizers=dict(r1=dict(type='R1', interval=16))))
    g, d = (wrappers[name].optimizer.param_groups[0] for name in ('generator', 'discriminator'))
    assert (g['lr'], g['betas']) == (0.002, (0, 0.99))
    assert (d['lr'], *d['betas']) == pytest.approx((0.0018824, 0, 0.990585), abs=1e-6)


def test_ema_decays():
    assert GeneratorEMA(20).decay(64, 0) == pytest.approx(0.997784, abs=1e-6)
    assert GeneratorEMA(500, 0.05).decay(64, 10**8) == pytest.approx(0.999911, abs=1e-6)
    assert [GeneratorEMA(500, 0.05).decay(64, seen) for seen in (0, 1280)] == [0, 0.5]
    biggan = GeneratorEMA(14_195, start_kimg=40_960)
    assert [biggan.decay(2048, 2048 * i) for i in (19_999, 20_000)] == pytest.approx([0, 0.9999],
                                                                                     abs=1e-7)


def test_losses_have_their_closed_forms():
    fake, real = torch.tensor([0.5, -2.0]), torch.tensor([2.0, 0.25])

    def mean_softplus(*values):
        return sum(math.log1p(math.exp(v)) for v in values) / 2

    for loss, g, d in [(NonSaturatingLoss(), mean_softplus(-0.5,
                                                           2), mean_softplus(0.5, -2, -2, -0.25)),
                       (HingeLoss(), 0.75, 0.75 + 0.375),
                       (RelativisticLoss(), mean_softplus(1.5, 2.25), mean_softplus(-1.5, -2.25))]:
        assert (loss.generator(fake,
                               real).item(), loss.discriminator(fake,
                                                                real).item()) == pytest.approx(
                                                                    (g, d))


def test_bcr_is_the_squared_gap_between_logits():
    flat = torch.ones(2, 1, 8, 8)  # No flip or reflected shift changes it.
    d_pass = DiscriminatorPass(flat, None, flat, torch.tensor([[64.0], [61.0]]))
    assert BCR()(d_pass, lambda x, _: x.sum((2, 3))).item() == pytest.approx(10 * 9 / 2)


def test_fake_labels_follow_the_data_or_are_uniform():
    for kind, expected in ('data', 0.75), ('uniform', 0.1):
        model = build(fake_labels=kind)
        model.class_weights.copy_(torch.tensor([3, 1] + [0] * 8))
        assert (model.draw_inputs(20_000)[1] == 0).float().mean().item() == pytest.approx(
            expected, abs=0.01)


def test_standing_statistics_are_the_averaged_generators_own():
    model = build(ema=dict(half_life_kimg=1, standing_batches=300))
    model.train_step([data()], optimizers(model, type='Adam', lr=0.05))
    generator, seen = model.averaged_generator(), []
    norm = generator.stages[0][0].attn_norm
    norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    noise, labels = model.draw_inputs(600)
    together = generator(noise, labels)
    torch.testing.assert_close(norm.running_var, seen[0].var((0, 1, 2)), rtol=0.2, atol=0)
    torch.testing.assert_close(generator(noise[:1], labels[:1]), together[:1])
    assert not any(module.training for module in model.train().generator_ema.modules())


@pytest.mark.parametrize('optimizer', [dict(type='Adam'), dict(type='Adam', fused=False)])
@pytest.mark.parametrize('factor', [torch.nan, torch.inf, 1e30])
def test_a_bad_gradient_changes_nothing(optimizer, factor):
    model = build()
    wrappers = optimizers(model, **optimizer)
    model.train_step([data()], wrappers)
    before = copy.deepcopy(
        (list(model.generator.parameters()), wrappers['generator'].state_dict()['state']))
    model.generator.position.register_hook(lambda grad: grad * factor)
    log = model.train_step([data()], wrappers)
    assert (log['skipped_g'], log['skipped_d']) == (1, 0)
    torch.testing.assert_close(
        (list(model.generator.parameters()), wrappers['generator'].state_dict()['state']),
        before,
        rtol=0,
        atol=0)


def test_bf16_follows_fp32_and_keeps_the_trunk_and_the_outputs_wide():
    full = build()
    half = copy.deepcopy(full)
    half.precision, types, logs = 'bf16', {}, []
    for name in ('generator.stem', 'generator.stages.2', 'generator', 'discriminator.blocks',
                 'discriminator.head', 'discriminator'):
        half.get_submodule(name).register_forward_hook(
            lambda _, __, out, name=name: types.update({name: out.dtype}))
    for model in full, half:
        torch.manual_seed(0)
        logs.append(model.train_step([data()], optimizers(model)))
    assert [name for name, dtype in types.items()
            if dtype == torch.bfloat16] == ['generator.stem', 'discriminator.blocks']
    for name in 'loss_g', 'loss_d', 'loss_r1':
        assert logs[1][name].item() == pytest.approx(logs[0][name].item(), rel=0.1)


class DeviceReads(TorchDispatchMode):
    """Fails as a read from the meta device must, but with a message of its own."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            raise AssertionError('a value was read from the device')
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize('clip', [None, dict(max_norm=1)])
def test_a_step_under_adam_never_reads_from_the_device(clip, monkeypatch):
    """With the real optimiser wrapper, on the meta device, which has no values to read."""
    monkeypatch.setattr(import_module('torch.optim.adam'), '_device_dtype_check_for_fused', id)
    monkeypatch.setattr(torch, '_fused_adam_', lambda *_, **__: None)  # It has no meta kernel.

    def step(**options):
        model = build().to('meta')
        cfg = dict(optimizer=dict(type='Adam', **options), clip_grad=clip)
        wrappers = GANOptimWrapperConstructor(dict(generator=cfg, discriminator=cfg))(model)
        with DeviceReads():
            return model.train_step([data()], wrappers)

    log = step()
    assert all(log[name].is_meta for name in ('loss_r1', 'ada_p', 'skipped_g', 'grad_norm_d'))
    with pytest.raises(AssertionError, match='read from the device'):
        step(fused=False)


@pytest.mark.parametrize('loss, offset_matters', [('RelativisticLoss', False),
                                                  ('NonSaturatingLoss', True)])
def test_ada_steers_by_what_the_loss_sees(loss, offset_matters):
    """The relativistic loss is blind to an offset of the logits, so r must be too."""
    model, found = build(loss=dict(type=loss), augment=None), []
    real = model.data_preprocessor(data())
    for offset in -100, 100:
        model.discriminator.forward = lambda images, _, offset=offset: offset + torch.tensor(
            [[1.] * 7 + [-1.] if images.data_ptr() == real.images.data_ptr() else [0.] * 8]).T
        found.append(model.discriminator_loss(real)[1]['ada_r'].item())
    assert found == ([-1, 1] if offset_matters else [0.75, 0.75])
