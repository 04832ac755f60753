import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm.engine import SOAP
from stransgan_mm.engine.soap_stack import AXES, shape_for_soap
from stransgan_mm.errors import UserError


def descend(optimizer, weights, gradients):
    for step in gradients:
        for weight, gradient in zip(weights, step, strict=True):
            weight.grad = gradient.clone()
        optimizer.step()
    return weights


@given(st.lists(st.integers(1, 4), max_size=4), st.sampled_from([0.0, 0.9]))
def test_without_rotations_it_is_adam(shape, beta):
    gradients = torch.randn(5, 1, *shape, dtype=torch.float64)
    ours, theirs = ([torch.zeros_like(gradients[0, 0])] for _ in range(2))
    torch.testing.assert_close(
        descend(SOAP(ours, 0.1, (beta, 0.9), max_side=0), ours, gradients),
        descend(torch.optim.Adam(theirs, 0.1, (beta, 0.9)), theirs, gradients))


@pytest.mark.parametrize('beta', [0.0, 0.5])
def test_a_steady_gradient_gives_a_step_along_its_polar_factor(beta):
    """In its own eigenbasis a gradient is diagonal, so Adam's step there is the identity."""
    left, right = torch.linalg.qr(torch.randn(2, 4, 4, dtype=torch.float64)).Q
    gradient = left * torch.tensor([1, 2, 4, 8]) @ right.T
    weight = torch.zeros_like(gradient)
    optimizer = SOAP([weight], 1, (beta, 0.5), interval=1)
    before = descend(optimizer, [weight], [[gradient]] * 100)[0].clone()
    descend(optimizer, [weight], [[gradient]])
    torch.testing.assert_close(before - weight, left @ right.T, atol=1e-5, rtol=0)


def test_it_beats_adam_on_correlated_inputs():
    mixing = torch.linalg.qr(torch.randn(16, 16)).Q * torch.logspace(0, -2, 16)
    x, target, errors = torch.randn(256, 16) @ mixing.T, torch.randn(8, 16), []
    for kind in SOAP, torch.optim.Adam:
        weight = torch.zeros(8, 16, requires_grad=True)
        optimizer = kind([weight], 0.05, (0.0, 0.99))
        for _ in range(200):
            optimizer.zero_grad()
            (x @ (weight - target).T).square().mean().backward()
            optimizer.step()
        errors.append((weight - target).norm())
    assert errors[0] < 0.3 * errors[1]


@given(st.sampled_from([(3, 4), (4, 2, 1, 1), (2, 3, 2, 2), (9, 3)]), st.sampled_from([0.0, 0.5]))
def test_weights_that_share_a_stack_step_as_each_would_alone(shape, beta):
    gradients = torch.randn(6, 3, *shape, dtype=torch.float64)

    def steps(gradients):
        weights = [torch.zeros_like(each) for each in gradients[0]]
        optimizer = SOAP(weights, 0.1, (beta, 0.9), interval=3, max_side=4, split_kernels=True)
        for weight in weights:  # Of full rank, or rounding would pick the bases.
            sides = zip(AXES, shape_for_soap(weight, True), strict=False)
            optimizer.state[weight] = {
                f'{axis}_covariance': torch.eye(n).double()
                for axis, n in sides
            }
        return descend(optimizer, weights, gradients)

    torch.testing.assert_close(steps(gradients), [steps(gradients[:, [i]])[0] for i in range(3)])


def test_a_step_that_is_skipped_on_the_device_changes_nothing():
    weights = [torch.ones(3, 2), torch.ones(3, 2), torch.ones(4)]
    optimizer = SOAP(weights, betas=(0.5, 0.9))
    optimizer.found_inf = torch.tensor(0.)
    descend(optimizer, weights, [list(map(torch.randn_like, weights)) for _ in range(4)])

    def tensors():
        states = [each for state in optimizer.state.values() for each in state.values()]
        return [each.clone() for each in weights + states if isinstance(each, torch.Tensor)]

    before = tensors()
    optimizer.found_inf = torch.tensor(1.)
    descend(optimizer, weights, [list(map(torch.zeros_like, weights))])
    torch.testing.assert_close(tensors(), before, rtol=0, atol=0)
    assert all((weight != 1).all() for weight in weights)


def test_zero_and_missing_gradients_move_nothing():
    weights = [torch.ones(3, 2, 3, 3), torch.ones(3, 3)]
    descend(SOAP(weights), weights[:1], [[torch.zeros(3, 2, 3, 3)]] * 3)
    assert all((weight == 1).all() for weight in weights)


@pytest.mark.parametrize('bad', [dict(lr=-1), dict(betas=(0, 1)), dict(interval=0), dict(eps=0)])
def test_bad_settings_are_refused(bad):
    with pytest.raises(UserError, match='SOAP'):
        SOAP([torch.ones(2)], **bad)


def test_split_kernels_turn_with_their_outputs_inputs_and_taps():
    """Once the bases have settled, turning every gradient turns the step alike. Adam's does not."""
    turns = [torch.linalg.qr(torch.randn(n, n, dtype=torch.float64)).Q for n in (3, 5, 4)]

    def turned(kernel):
        return torch.einsum('ia,jb,kc,abc->ijk', *turns, kernel.flatten(2)).view(kernel.shape)

    def last_step(gradient, **options):
        weight = torch.zeros_like(gradient)
        optimizer = SOAP([weight], 1, (0, 0.5), interval=1, max_side=5, **options)
        before = descend(optimizer, [weight], [[gradient]] * 300)[0].clone()
        return before - descend(optimizer, [weight], [[gradient]])[0]

    gradient = torch.randn(3, 5, 2, 2, dtype=torch.float64)
    step = last_step(gradient, split_kernels=True)
    torch.testing.assert_close(
        last_step(turned(gradient), split_kernels=True), turned(step), atol=1e-3, rtol=0)
    assert (step * gradient).sum() > 0
    assert not torch.allclose(last_step(turned(gradient)), turned(last_step(gradient)), atol=0.1)
