"""Functions that take the place of torch's own, against those."""
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, randomize
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from stransgan_mm.apis import load_config
from stransgan_mm.models import STransGenerator, sampling
from stransgan_mm.models.gans.accelerate import accelerate
from stransgan_mm.models.gans.preprocessor import Batch
from stransgan_mm.ops import onednn, penalty_conv
from stransgan_mm.registry import MODELS


@given(st.lists(st.integers(1, 5), min_size=4, max_size=6))
def test_the_linear_layer_by_convolution_is_the_linear_layer(sizes):
    *shape, width = sizes
    inputs = [torch.randn(size) for size in (shape, (width, shape[-1]), width)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onednn, 'LEAST_PRODUCTS', 0)
        torch.testing.assert_close(onednn.linear(*inputs), F.linear(*inputs))


@pytest.mark.parametrize('is_slow', [False, True])
def test_sampling_takes_it_where_mkl_is_slow(is_slow, monkeypatch):
    generator = randomize(STransGenerator(size=8, noise_size=8, widths=8), 0.2)
    noise, calls, convolve = torch.randn(2, 8), [], F.conv2d
    expected = sampling.finished(generator(noise))
    monkeypatch.setattr(sampling, 'mkl_is_slow', lambda: is_slow)
    monkeypatch.setattr(onednn, 'LEAST_PRODUCTS', 0)
    monkeypatch.setattr(F, 'conv2d', lambda *args, **kw: calls.append(1) or convolve(*args, **kw))
    assert (sampling.render(generator, noise, None).int() - expected).abs().max() <= 1
    assert bool(calls) == is_slow


@given(
    st.tuples(st.integers(4, 9), st.integers(4, 9)), st.integers(1, 4), st.integers(1, 3),
    st.integers(0, 2), st.sampled_from([1, 2]))
def test_the_convolution_for_penalties_gives_torchs_gradients(sides, kernel, stride, padding,
                                                              groups):
    inputs = [
        torch.randn(size, dtype=torch.float64, requires_grad=True)
        for size in ((2, 2, *sides), (4, 2 // groups, kernel, kernel), (4, ))
    ]

    def derivatives(convolve):
        y = convolve(*inputs, stride, padding=padding, groups=groups).sin_()
        slope, = torch.autograd.grad(y.sum(), inputs[0], create_graph=True)
        return y, slope, torch.autograd.grad(slope.square().sum() + y.square().sum(), inputs)

    torch.testing.assert_close(derivatives(penalty_conv.conv2d), derivatives(F.conv2d))


class Kernels(TorchDispatchMode):

    def __init__(self):
        super().__init__()
        self.sides = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.convolution.default:
            self.sides.add(args[1].shape[-1])
        return func(*args, **(kwargs or {}))


def test_r1_off_the_cpu_runs_no_convolution_with_an_image_for_its_kernel():
    model = MODELS.build(load_config(TINY, options={'model.augment': None}).model).to('meta')
    batch = Batch(torch.empty(2, 1, 16, 16, device='meta'), torch.zeros(2, device='meta').long())

    def largest_kernel():
        with Kernels() as seen:
            model.gradients('lazy r1', batch)
        return max(seen.sides)

    assert largest_kernel() == 16
    accelerate(model, [])
    assert largest_kernel() == 4
