import math

import pytest
import torch
from scipy.spatial.transform import Rotation

from stransgan_mm.models import ADA, DiffAugment, StyleGAN2Discriminator
from stransgan_mm.models.augments import diffaugment
from stransgan_mm.models.augments.bgc import Draws, random_colour, random_geometry
from stransgan_mm.models.losses import R1, DiscriminatorPass


@pytest.mark.parametrize('channels', [1, 3])
def test_ada_at_zero_changes_nothing(channels):
    x = torch.randn(3, channels, 16, 16)
    torch.testing.assert_close(ADA()(x), x, atol=2e-5, rtol=0)


class Scripted(Draws):
    """Opens every gate, and gives set values in the order that they are asked for."""

    def __init__(self, *values):
        super().__init__(1, torch.tensor(1.0, dtype=torch.float64))
        self.values = iter(values)

    def gated(self, value, p=None):
        return value.new_tensor(next(self.values)).view(value.shape)


def test_colour_equals_the_five_matrices_in_turn():
    brightness, contrast, flip, hue, saturation = 0.3, 0.4, 1, 0.9, -0.7
    matrix, offset = random_colour(Scripted(brightness, contrast, flip, hue, saturation), 3)
    v, eye = torch.ones(3, 1, dtype=torch.float64) / math.sqrt(3), torch.eye(3)
    x = torch.randn(3, 5, dtype=torch.float64)
    y = (eye - 2 * v @ v.T) @ ((x + brightness) * 2**contrast)
    y = torch.tensor(Rotation.from_rotvec(hue * v[:, 0].numpy()).as_matrix()) @ y
    y = (v @ v.T + 2**saturation * (eye - v @ v.T)) @ y
    torch.testing.assert_close((matrix @ x + offset)[0], y)


@pytest.mark.parametrize('p', [0.2, 0.6])
def test_gates_open_as_often_as_the_recipe_says(p):
    draw = Draws(40_000, torch.tensor(p))
    geometry = random_geometry(draw, 32, 32)

    def share(event):
        return pytest.approx(event.float().mean().item(), abs=0.01)

    assert share(geometry.det() < 0) == p / 2
    assert share((geometry.det().abs() - 1).abs() > 1e-5) == p
    # Flip, quarter turn, whole shift (0 with chance 1/64), two scales, rotations, shift.
    untouched = (1 - p / 2) * (1 - 0.75 * p) * (1 - p * 63 / 64) * (1 - p)**4
    assert share((geometry - torch.eye(3)).abs().amax((1, 2)) < 1e-5) == untouched
    matrix, offset = random_colour(draw, 3)
    assert share(offset.flatten() != 0) == p
    assert share(matrix.det() < 0) == p / 2


def test_geometry_has_the_recipes_spread():
    geometry = random_geometry(Draws(40_000, torch.tensor(1.0)), 32, 32)
    assert (geometry.det().abs().log2() / 2).std().item() == pytest.approx(0.2, rel=0.03)
    values = torch.linalg.svdvals(geometry[:, :2, :2])
    assert ((values[:, 0] / values[:, 1]).log2() /
            2).square().mean().sqrt().item() == pytest.approx(
                0.2, rel=0.03)


def test_the_controller_steps_by_the_recipe_and_stays_in_bounds():
    ada = ADA(max_p=0.001)
    history = [
        ada.adapt(torch.tensor(r), 64, i)['ada_p'].item()
        for i, r in enumerate([1.0, 1.0, 1.0, 0.0] * 3 + [0.5] * 12)
    ]
    assert history[:3] == [0, 0, 0]
    assert history[3::4] == pytest.approx([0.000512, 0.001, 0.001, 0.000488, 0, 0])
    assert ADA(fixed_p=0.3).adapt(torch.tensor(1.0), 64, 3)['ada_p'].item() == pytest.approx(0.3)


@pytest.mark.parametrize('augment', [ADA(fixed_p=0.8), DiffAugment()])
def test_r1_through_the_augmentation_matches_finite_differences(augment):
    d = StyleGAN2Discriminator(8, 3, 32, 4, mbstd_group=2).double()
    images = torch.randn(2, 3, 8, 8, dtype=torch.float64)

    def logits(x):
        torch.manual_seed(1)
        return d(augment(x))

    def penalty():
        x = images.clone().requires_grad_()
        return R1(gamma=3)(DiscriminatorPass(x, None, x, logits(x)), d)

    with torch.no_grad():
        steps = 1e-6 * torch.eye(images.numel(), dtype=torch.float64).view(-1, *images.shape)
        slopes = torch.stack([(logits(images + h) - logits(images - h)).sum() / 2e-6
                              for h in steps])
    assert penalty().item() == pytest.approx(3 / 2 * slopes.square().sum().item() / 2, rel=1e-6)

    weights = [w for name, w in d.named_parameters() if name.endswith('weight')]
    for weight, gradient in zip(weights, torch.autograd.grad(penalty(), weights), strict=True):
        direction, values = torch.randn_like(weight), []
        for step in 1e-7, -2e-7, 1e-7:
            weight.data += step * direction
            values.append(penalty().item())
        assert (gradient * direction).sum().item() == pytest.approx(
            (values[0] - values[1]) / 2e-7, rel=1e-4)


def test_diffaugment_colour_and_cutout():
    x = torch.rand(2000, 3, 8, 8)
    brightness = (diffaugment.color(x) - x).mean((1, 2, 3))  # The two scalings keep the mean.
    assert brightness.abs().max() <= 0.5 and brightness.std().item() == pytest.approx(
        12**-0.5, rel=0.05)
    cut = (diffaugment.cutout(torch.ones_like(x)) == 0).sum((2, 3))
    assert (cut == cut[:, :1]).all() and cut.max() == 16 and cut.min() == 4
