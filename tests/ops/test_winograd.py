import pytest
import torch
import torch.nn.functional as F
from helpers import train_tiny
from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm.ops import winograd
from stransgan_mm.ops.winograd import winograd_conv
from stransgan_mm.storage.history import read_history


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


def test_training_on_a_cpu_takes_it_unasked_but_not_in_bf16(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(winograd, 'winograd_conv',
                        lambda *args: calls.append(1) or winograd_conv(*args))

    def first_losses(name, precision):
        train_tiny(
            tmp_path / name, {
                'model.discriminator.max_channels': 128,
                'model.discriminator.channel_base': 2048,
                'model.precision': precision,
                'train_dataloader.batch_size': 4,
                'train_cfg.total_batch': 4,
                'train_cfg.max_iters': 1
            },
            validate=False)
        return [read_history(tmp_path / name)[0][f'train/loss_{each}'] for each in 'gd']

    first_losses('half', 'bf16')
    assert not calls
    fast = first_losses('fast', 'fp32')
    assert calls
    monkeypatch.setattr(winograd, 'conv2d', F.conv2d)
    assert fast == pytest.approx(first_losses('plain', 'fp32'), rel=1e-3)
