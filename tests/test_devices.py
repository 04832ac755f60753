"""Fast paths against plain ones. Each test runs on the CPU, and on a GPU where there is one."""
import copy
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from helpers import QUICK, ROOT, TINY, count, randomize, train_tiny

from stransgan_mm.apis import load_config, load_generator, sample
from stransgan_mm.benchmark import contenders, textbook
from stransgan_mm.benchmark import run as bench
from stransgan_mm.benchmark.gauges import memory
from stransgan_mm.engine import GANOptimWrapperConstructor
from stransgan_mm.models import ADA, STransGenerator
from stransgan_mm.models.gans.accelerate import compile_blocks
from stransgan_mm.registry import MODELS

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
on_each_device = pytest.mark.parametrize('device', ['cpu', pytest.param('cuda', marks=needs_gpu)])


def outputs_and_gradients(generator, device):
    torch.manual_seed(1)
    images = generator(torch.randn(2, 8).to(device))
    return images, torch.autograd.grad(images.square().mean(), list(generator.parameters()))


def small(**options):
    return STransGenerator(**{
        'size': 16,
        'noise_size': 8,
        'widths': 16,
        'upsamplers': 'bilinear',
        **options
    })


@on_each_device
@pytest.mark.parametrize('norm', [None, dict(type='AdaIN')])
def test_recomputation_changes_nothing_but_the_memory(device, norm):
    kept, lean = (small(size=32, norm=norm, recompute_from=side).to(device) for side in (None, 4))
    lean.load_state_dict(randomize(kept, 0.1).state_dict())
    torch.testing.assert_close(
        outputs_and_gradients(lean, device), outputs_and_gradients(kept, device))
    noise = torch.randn(2, 8, device=device)
    held = [memory(lambda net=net: net(noise), torch.device(device))[1] for net in (lean, kept)]
    assert 0 < held[0] < 0.45 * held[1]


@on_each_device
@pytest.mark.skipif(not shutil.which('g++'), reason='needs a C++ compiler')
def test_compiled_blocks_match_eager_ones(device):
    eager = randomize(small(size=8, local_from=8, depths=[0, 2]), 0.1).to(device)
    compiled = copy.deepcopy(eager)
    compile_blocks(compiled)
    graphs = torch._dynamo.utils.counters['stats']['unique_graphs']
    torch.testing.assert_close(
        outputs_and_gradients(compiled, device),
        outputs_and_gradients(eager, device),
        atol=1e-5,
        rtol=1e-4)
    assert torch._dynamo.utils.counters['stats']['unique_graphs'] > graphs
    assert compiled.state_dict().keys() == eager.state_dict().keys()


def test_without_a_compiler_training_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv('PATH', '')
    with pytest.warns(UserWarning, match='more slowly'):
        assert train_tiny(tmp_path, {'model.compile': True, 'train_cfg.max_iters': 1}).iter == 1


@on_each_device
def test_only_a_gpu_compiles_unasked(device, monkeypatch):
    compiled = []
    monkeypatch.setattr('stransgan_mm.models.gans.gan.compile_blocks', compiled.append)
    model = MODELS.build(load_config('celeba64', size=8).model).to(device)
    model.accelerate(), model.accelerate()
    assert compiled == ([model.generator] if device == 'cuda' else [])


@on_each_device
def test_the_triton_kernel_matches_plain_attention(device):
    """On the CPU under Triton's interpreter, which must be chosen before the import."""
    pytest.importorskip('triton')
    env = {**os.environ, 'PYTHONPATH': str(ROOT), 'TRITON_INTERPRET': str(int(device == 'cpu'))}
    subprocess.run([sys.executable, ROOT / 'tests/triton_script.py', device], check=True, env=env)


@pytest.mark.parametrize('capability, tokens, width, dtype', [(80, 16, 32, 'bf16'),
                                                              (90, 16, 32, 'bf16'),
                                                              (80, 64, 32, 'bf16'),
                                                              (90, 64, 128, 'bf16')])
def test_the_triton_kernel_compiles_without_a_device(capability, tokens, width, dtype, tmp_path,
                                                     monkeypatch):
    triton = pytest.importorskip('triton')
    from triton.backends.compiler import GPUTarget

    from stransgan_mm.ops import triton_attention as ops
    monkeypatch.setenv('TRITON_CACHE_DIR', str(tmp_path))
    fixed = ops.constants(4, tokens, width, True, True)
    types = dict(
        index='*i64',
        blocked='*i8',
        bias='*fp32',
        d_bias='*fp32',
        items='i32',
        groups='i32',
        **dict.fromkeys(fixed, 'constexpr'))
    for kernel in ops.forward_kernel, ops.backward_kernel:
        source = triton.compiler.ASTSource(
            kernel, {name: types.get(name, f'*{dtype}')
                     for name in kernel.arg_names}, fixed)
        built = triton.compile(source, GPUTarget('cuda', capability, 32),
                               ops.launch_options(tokens))
        assert built.asm['cubin'] and built.metadata.shared <= 160 * 1024


@on_each_device
@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
@pytest.mark.parametrize('recipe', [{}, QUICK], ids=['adam', 'soap'])
def test_a_whole_step_runs_and_skips_a_nan(device, precision, recipe):
    cfg = load_config(TINY, options={'model.precision': precision, **recipe})
    model = MODELS.build(cfg.model).to(device)
    optimizers = GANOptimWrapperConstructor(cfg.optim_wrapper)(model)
    batch = dict(img=torch.randint(256, (4, 1, 16, 16), dtype=torch.uint8), label=torch.arange(4))
    assert all(value.isfinite() for value in model.train_step([batch], optimizers).values())
    before = model.generator.position.clone()
    model.generator.position.register_hook(lambda grad: grad * torch.nan)
    assert model.train_step([batch], optimizers)['skipped_g'] == 1
    assert torch.equal(before, model.generator.position)


@needs_gpu
def test_cuda_gives_the_cpus_pictures(trained):
    cpu, cuda = (
        sample(load_generator(trained, device), range(8)).int() for device in ('cpu', 'cuda'))
    assert (cpu - cuda).abs().max() <= 1


@on_each_device
def test_the_baseline_does_the_same_work(device):
    x = torch.randn(4, 3, 32, 32, device=device, dtype=torch.float64)
    torch.manual_seed(1)
    ours = ADA(fixed_p=0.5).to(device).double()(x)
    torch.manual_seed(1)
    torch.testing.assert_close(textbook.augment(x, x.new_tensor(0.5)), ours, atol=1e-3, rtol=0)
    cfg = load_config('ffhq256', size=128).model
    with torch.device('meta'):
        theirs = textbook.Generator(128, contenders.WINDOWS), textbook.Discriminator(128)
    for name, baseline in zip(('generator', 'discriminator'), theirs, strict=True):
        assert count(MODELS.build(cfg[name])) == count(baseline)


def test_the_benchmark_forms_its_ratios_within_rounds(monkeypatch):
    """The machine slows tenfold and recovers. Ratios of the medians would be 6 and 3."""
    monkeypatch.setattr(bench, 'matrix_peak', lambda *_: 1.0)
    times = dict(ours=[1, 10, 2], as_run=[12, 20, 8], like=[6, 10, 3])
    lanes = {
        name: SimpleNamespace(peak_bytes=lambda _: 0, seconds=lambda *_, left=each: left.pop(0))
        for name, each in times.items()
    }
    found = bench._race(lanes, contenders.SAMPLING, torch.device('cpu'), False, 0, rounds=3)
    assert found['speedup'] == dict(
        as_run=dict(median=4, low=2, high=12), like=dict(median=1.5, low=1, high=6))
    assert found['seconds'] == dict(ours=2, as_run=12, like=6)


def test_the_benchmark_prints_what_it_saves(tmp_path):
    out = tmp_path / 'speed.json'
    options = ['--sizes', '8', '--batch', '1', '--seconds', '0.001', '--rounds', '2', '--out']
    printed = subprocess.check_output([sys.executable, ROOT / 'tools/benchmark.py', *options, out],
                                      text=True)
    tasks = json.loads(out.read_text())['sizes']['8']['tasks']
    assert tuple(tasks) == contenders.TASKS
    for found in tasks.values():
        for ratio in found['speedup'].values():
            assert '{median:.2f}x ({low:.2f} to {high:.2f})'.format(**ratio) in printed
