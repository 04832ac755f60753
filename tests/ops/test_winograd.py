import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm.models import StyleGAN2Discriminator
from stransgan_mm.models.layers import equalized
from stransgan_mm.ops.winograd import winograd_conv


@given(st.tuples(*[st.integers(1, 3)] * 5))
def test_it_is_the_convolution_up_to_second_derivatives(shape):
    count, before, after, rows, columns = shape
    inputs = [
        torch.randn(size, dtype=torch.float64, requires_grad=True)
        for size in ((count, before, 4 * rows, 4 * columns), (after, before, 3, 3), (after, ))
    ]

    def derivatives(y):
        first = torch.autograd.grad(y.sin().sum(), inputs, create_graph=True)
        return y, first, torch.autograd.grad(first[0].square().sum(), inputs)

    torch.testing.assert_close(
        derivatives(winograd_conv(*inputs)), derivatives(F.conv2d(*inputs, padding=1)))


def test_fp32_stays_within_its_tolerance():
    x, weight = torch.randn(1, 512, 8, 8), torch.randn(32, 512, 3, 3) / (512 * 9)**0.5
    exact = F.conv2d(x.double(), weight.double(), padding=1)
    assert (winograd_conv(x, weight, None) - exact).abs().max() < 5e-5


@pytest.mark.parametrize('bf16', [False, True])
def test_a_wide_discriminator_takes_it_unasked_but_not_in_bf16(bf16, monkeypatch):
    discriminator, images = StyleGAN2Discriminator(16, max_channels=128), torch.randn(4, 3, 16, 16)
    calls = []
    monkeypatch.setattr(equalized, 'winograd_conv',
                        lambda *args: calls.append(1) or winograd_conv(*args))
    with torch.autocast('cpu', torch.bfloat16, bf16):
        fast = discriminator(images)
        monkeypatch.setattr(equalized, 'winograd_pays', lambda *_: False)
        torch.testing.assert_close(fast, discriminator(images), atol=1e-4, rtol=0)
    assert len(calls) == (not bf16)
