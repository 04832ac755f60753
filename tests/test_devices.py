"""Fast paths against plain ones. Each test runs on the CPU, and on a GPU where there is one."""
import os
import shutil
import subprocess
import sys

import pytest
import torch
from baseline.gauges import memory
from helpers import (
    QUICK,
    ROOT,
    TINY,
    assert_same_run,
    log_of,
    needs_gpu,
    on_each_device,
    randomize,
    train_tiny,
)

from stransgan_mm.apis import load_config, load_generator, sample
from stransgan_mm.engine import GANOptimWrapperConstructor
from stransgan_mm.models import STransGenerator
from stransgan_mm.registry import MODELS
from stransgan_mm.utils.hardware import without_tf32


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
def test_a_trunk_in_bf16_adds_little_to_the_rounding_that_autocast_has(device):
    generator = small(size=32, widths=32).to(device)

    def gradient(bf16, bf16_from=None):
        generator.bf16_from = bf16_from
        with torch.autocast(device, torch.bfloat16, bf16), without_tf32():
            images, gradients = outputs_and_gradients(generator, device)
        assert images.dtype == torch.float32
        return torch.cat([each.flatten() for each in gradients])

    exact = gradient(False)
    assert torch.equal(gradient(False, 16), exact) or device == 'cuda'
    wide, narrow = ((gradient(True, side) - exact).norm() / exact.norm() for side in (None, 16))
    assert wide != narrow and narrow < 0.01


@pytest.mark.skipif(not shutil.which('g++'), reason='needs a C++ compiler')
def test_compiled_networks_agree_with_the_plain_ones_and_train(tmp_path):
    options = {
        'model.compile': True,
        'model.updates': 'simultaneous',
        'model.augment': None,
        'model.generator.depths': [0, 0, 1],
        'model.generator.widths': 8,
        'model.generator.upsamplers': 'bilinear',
        'model.generator.norm': None,
        'model.generator.num_classes': 0,
        'model.discriminator.num_classes': 0,
        'model.discriminator.mbstd_group': None,
        'model.discriminator.type': 'StridedDiscriminator',
        'train_cfg.max_iters': 2
    }
    runner = train_tiny(tmp_path, options, validate=False)
    assert 'compile: in use' in log_of(tmp_path) and runner.model.compiled
    load_generator(tmp_path)  # The checkpoint's keys are the plain networks'.


@needs_gpu
@pytest.mark.parametrize('recipe', [{}, QUICK], ids=['adam', 'soap'])
def test_cuda_resumes_exactly_when_it_is_deterministic(recipe, tmp_path):
    options = {**recipe, 'randomness.deterministic': True}
    try:
        train_tiny(tmp_path / 'whole', options)
        train_tiny(tmp_path / 'parts', options | {'train_cfg.max_iters': 3})
        train_tiny(tmp_path / 'parts', {'resume': 'auto', 'train_cfg.max_iters': 8})
    finally:
        torch.use_deterministic_algorithms(False)
    assert_same_run(tmp_path / 'whole', tmp_path / 'parts')
    stored = torch.load(tmp_path / 'whole/iter_8.pth', weights_only=True)
    assert all(value.is_cpu for value in stored['state_dict'].values())


def test_scores_have_no_tf32_whatever_the_environment_or_the_program_has_set():
    code = """
import torch
from stransgan_mm.utils.hardware import without_tf32
matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
flags = lambda: (matmul.fp32_precision, cudnn.conv.fp32_precision, cudnn.benchmark)
assert matmul.allow_tf32
for setting in ('pass', 'matmul.allow_tf32 = False', 'matmul.fp32_precision = "tf32"',
                'cudnn.conv.fp32_precision = "ieee"', 'cudnn.benchmark = True'):
    exec(setting)
    before = flags()
    with without_tf32():
        assert flags() == ('ieee', 'ieee', False) and not (matmul.allow_tf32 or cudnn.allow_tf32)
    assert flags() == before, setting
"""
    env = {**os.environ, 'TORCH_ALLOW_TF32_CUBLAS_OVERRIDE': '1'}
    subprocess.run([sys.executable, '-c', code], env=env, cwd=ROOT, check=True)


@on_each_device
def test_the_triton_kernels_match_the_plain_layers(device):
    """On the CPU under Triton's interpreter, which must be chosen before the import."""
    pytest.importorskip('triton')
    env = {**os.environ, 'PYTHONPATH': str(ROOT), 'TRITON_INTERPRET': str(int(device == 'cpu'))}
    subprocess.run([sys.executable, ROOT / 'tests/triton_script.py', device], check=True, env=env)


@pytest.mark.parametrize('capability, tokens, width, dtype', [(80, 16, 32, 'bf16'),
                                                              (89, 64, 128, 'bf16'),
                                                              (90, 64, 128, 'bf16'),
                                                              (89, 16, 64, 'fp32'),
                                                              (89, None, 128, 'bf16'),
                                                              (90, None, 128, 'bf16')])
def test_the_largest_triton_kernels_compile_and_fit_a_card_with_99_kb(capability, tokens, width,
                                                                      dtype, tmp_path, monkeypatch):
    """Attention, or with no tokens the MLP."""
    triton = pytest.importorskip('triton')
    from triton.backends.compiler import GPUTarget

    from stransgan_mm.ops import triton_attention, triton_mlp
    monkeypatch.setenv('TRITON_CACHE_DIR', str(tmp_path))
    if tokens:
        kind = dict(bf16=torch.bfloat16, fp32=torch.float32)[dtype]
        assert triton_attention.fits(tokens, width, kind)
        assert width == 32 or not triton_attention.fits(tokens, width + 1, kind)
        ops, fixed = triton_attention, triton_attention.constants(4, tokens, width, True, True)
        options = [ops.launch_options(tokens)] * 2
    else:
        assert triton_mlp.fits(width, 256, width) and not triton_mlp.fits(2 * width, 256, width)
        ops, fixed = triton_mlp, triton_mlp.constants(width, 256, width)
        options = [dict(ops.FORWARD), dict(ops.BACKWARD)]
    types = dict(index='*i64', blocked='*i8', items='i32', groups='i32', count='i32')
    types |= dict.fromkeys(['bias', 'd_bias', 'b1', 'b2', 'd_biases'], '*fp32')
    for kernel, launch in zip([ops.forward_kernel, ops.backward_kernel], options, strict=True):
        values = fixed | ({'ROWS': launch.pop('ROWS')} if 'ROWS' in launch else {})
        signature = {name: types.get(name, f'*{dtype}') for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature | dict.fromkeys(values, 'constexpr'),
                                           values)
        built = triton.compile(source, GPUTarget('cuda', capability, 32), launch)
        assert built.asm['cubin'] and built.metadata.shared <= 99 * 1024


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
