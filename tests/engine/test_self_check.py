"""The check before training on a GPU. Here the CPU stands in for one, with faults planted on it."""
import json
import re
import subprocess
import sys
from functools import partial

import pytest
import torch
from helpers import QUICK, ROOT, TINY, assert_same_run, cli, log_of, train_tiny
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from stransgan_mm.engine import fast_paths, self_check
from stransgan_mm.engine.collective_check import check_collectives
from stransgan_mm.engine.evidence import DrawsOnTheCPU
from stransgan_mm.errors import UserError
from stransgan_mm.models.layers import equalized, stage
from stransgan_mm.ops import warp
from stransgan_mm.ops.linear_map import linear_map
from stransgan_mm.storage.checkpoint import read_checkpoint
from stransgan_mm.utils import cuda

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason='the CPU must be the device')
# Few layers, since tracing them is most of these tests' time.
SHORT = {'train_cfg.max_iters': 2, 'model.generator.depths': 0, 'model.compile': False}
TRACED = SHORT | {
    'model.compile': 'auto',
    'model.discriminator.type': 'StridedDiscriminator',
    'model.discriminator.mbstd_group': None
}


@pytest.fixture
def as_gpu(monkeypatch):
    monkeypatch.setattr(fast_paths, 'is_checked', lambda model: True)
    monkeypatch.setattr(fast_paths, 'COMPILE_FROM_MINUTES', 0)


def compile_with(monkeypatch, backward):
    """The real Dynamo and AOTAutograd, with ``backward`` as the backward pass's compiler."""
    backend = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(graph),
        bw_compiler=lambda graph, _: make_boxed_func(backward(graph)))
    compile = partial(torch.compile, backend=backend, dynamic=False)
    monkeypatch.setattr(torch, 'compile', lambda network, **_: compile(network))


@pytest.mark.parametrize('recipe', [{}, QUICK], ids=['paper', 'quickstart'])
def test_the_check_passes_and_leaves_the_run_as_it_was(recipe, tmp_path, request):
    options = {**recipe, 'train_cfg.max_iters': 2, 'model.compile': False}
    train_tiny(tmp_path / 'unchecked', options)
    request.getfixturevalue('as_gpu')
    train_tiny(tmp_path / 'checked', options)
    assert 'agrees with the CPU' in log_of(tmp_path / 'checked')
    assert 'agrees with the CPU' not in log_of(tmp_path / 'unchecked')
    assert_same_run(tmp_path / 'checked', tmp_path / 'unchecked')


def shifted(gradient):
    return gradient.roll(1, 2)


class WrongTwice(torch.autograd.Function):
    """The identity, whose first derivative is right and whose second is not."""
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, gradient: linear_map(gradient, torch.clone, shifted))


@pytest.mark.parametrize('module, name, part', [
    (stage, 'bilinear', 'the generator'),
    (equalized, 'blur', "the loss of 'generator'"),
    (warp, 'grid_sample', 'the augmentation'),
    (equalized, 'blur', "r1 of 'discriminator'"),
])
def test_a_wrong_backward_on_the_device_stops_the_run_before_it_trains(
        module, name, part, as_gpu, monkeypatch, tmp_path):
    """The outputs are right, and the gradient is one pixel out, as in a real fault of CUDA's."""
    right, reference = getattr(module, name), self_check._on_the_cpu

    def wrong(x, *args, **kwargs):
        x = WrongTwice.apply(x) if part.startswith('r1') else linear_map(x, torch.clone, shifted)
        return right(x, *args, **kwargs)

    def on_the_cpu(*args):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(module, name, right)
            return reference(*args)

    monkeypatch.setattr(module, name, wrong)
    monkeypatch.setattr(self_check, '_on_the_cpu', on_the_cpu)
    with pytest.raises(UserError, match=f'wrong results: against the CPU, in {part}'):
        train_tiny(tmp_path, SHORT)
    assert not list(tmp_path.glob('*.pth')) and 'Iter 1' not in log_of(tmp_path)


def failing(graph):
    raise RuntimeError('no backward kernel')


def halving(graph):
    return lambda *inputs: [x if x is None else x / 2 for x in graph(*inputs)]


@pytest.mark.parametrize('backward, reason', [(failing, 'no backward kernel'),
                                              (halving, 'is off by 50%')])
def test_a_compiled_backward_that_fails_or_is_wrong_is_dropped(backward, reason, as_gpu,
                                                               monkeypatch, tmp_path):
    compile_with(monkeypatch, backward)
    train_tiny(tmp_path / 'dropped', TRACED | {'model.compile': True})
    warning, = (line for line in log_of(tmp_path / 'dropped').splitlines() if 'dropped:' in line)
    assert 'compile' in warning and reason in warning
    train_tiny(tmp_path / 'plain', TRACED | {'model.compile': False})
    assert_same_run(tmp_path / 'dropped', tmp_path / 'plain')
    assert not torch._dynamo.config.suppress_errors


@pytest.mark.parametrize('is_quicker', [True, False])
def test_the_quicker_path_is_taken_and_a_resume_keeps_it(is_quicker, as_gpu, monkeypatch, tmp_path):
    monkeypatch.setattr(torch, 'compile', lambda network, **_: network)
    for compiled_wins, options in (is_quicker, {}), (not is_quicker, dict(resume='auto')):
        monkeypatch.setattr(
            fast_paths.Chooser,
            '_seconds',
            lambda self, wins=compiled_wins: 1 + (bool(self.model.compiled) != wins))
        more = {'train_cfg.max_iters': 2 + len(options)}
        runner = train_tiny(tmp_path, TRACED | options | more)
        assert bool(runner.model.compiled) == is_quicker
        verdicts = read_checkpoint(tmp_path)['meta']['fast_paths']['verdicts']
        assert verdicts == dict(compile=is_quicker)
    assert f'compile: {"in use" if is_quicker else "not in use"}' in log_of(tmp_path)


def test_a_short_run_does_not_wait_for_the_compiler(monkeypatch, tmp_path):
    monkeypatch.setattr(fast_paths, 'is_checked', lambda model: True)
    assert not train_tiny(tmp_path, TRACED).model.compiled
    assert 'Compiling' not in log_of(tmp_path)


def test_each_run_of_a_sweep_has_the_whole_recompile_limit(as_gpu, monkeypatch, tmp_path):
    graphs = []
    compile = partial(
        torch.compile, backend=lambda graph, _: graphs.append(1) or graph, dynamic=False)
    monkeypatch.setattr(torch, 'compile', lambda network, **_: compile(network))
    counts, checked, choose = [], [], fast_paths.Chooser.choose
    monkeypatch.setattr(fast_paths.Chooser, 'choose',
                        lambda *args: [choose(*args), checked.append(len(graphs))][0])
    with torch._dynamo.config.patch(cache_size_limit=3):
        for size in 4, 6:
            options = {'model.generator.noise_size': size, 'model.compile': True}
            train_tiny(tmp_path / str(size), TRACED | options)
            assert len(graphs) == checked[-1]  # Training runs no code that was not checked.
            counts.append(len(graphs) - sum(counts))
    assert counts[0] == counts[1] > 0 and 'Compiling the networks' in log_of(tmp_path / '6')


def test_ranks_choose_alike_when_one_fails(tmp_path):
    command = [
        sys.executable, '-m', 'torch.distributed.run', '--nproc-per-node=2', '--rdzv-backend=c10d',
        '--rdzv-endpoint=127.0.0.1:0', '--local-addr=127.0.0.1',
        ROOT / 'tests/engine/chooser_script.py', tmp_path
    ]
    subprocess.run(command, check=True, timeout=300)


def test_draws_on_the_cpu_do_not_depend_on_precision_or_layout():
    found = []
    for dtype, layout in (torch.float32, torch.contiguous_format), (torch.bfloat16,
                                                                    torch.channels_last):
        like = torch.empty(2, 3, 4, 4, dtype=dtype, memory_format=layout)
        torch.manual_seed(0)
        with DrawsOnTheCPU():
            found.append([torch.randn_like(like), like.uniform_(), torch.randint(9, (3, ))])
        assert found[-1][0].dtype == dtype
    torch.testing.assert_close(*found, check_dtype=False, atol=0.02, rtol=0)


@pytest.mark.parametrize('driver, advice', [((12, 2), 'runs up to 12.2.*whl/cu126'),
                                            ((11, 8), 'whl/cu118'), (None, 'nvidia-smi')])
@pytest.mark.parametrize('command', [['launch', 8, 'train', TINY], ['train', TINY], ['doctor']])
def test_a_driver_too_old_for_torch_is_refused(driver, advice, command, here, monkeypatch, capsys):
    """torch then counts the GPUs through NVML, and says that CUDA is not available."""
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: 8)
    monkeypatch.setattr(torch.version, 'cuda', '13.0')
    monkeypatch.setattr(cuda, 'driver_version', lambda: driver)
    with pytest.raises(SystemExit) as stop:
        cli(*command)
    assert re.search(f'has 8 GPU.*{advice}', f'{capsys.readouterr().out} {stop.value}')
    assert not (here / 'work_dirs').exists()


@pytest.mark.parametrize('capability, build', [((6, 1), 'cu126'), ((12, 0), 'cu130')])
def test_a_card_that_torch_has_no_kernels_for_is_refused(capability, build, monkeypatch, tmp_path):
    ones = torch.ones

    def launch(*args, device=None, **kwargs):
        if device == 'cuda':
            raise RuntimeError('CUDA error: no kernel image is available for execution')
        return ones(*args, device=device, **kwargs)

    monkeypatch.setattr(torch, 'ones', launch)
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda: capability)
    monkeypatch.setattr(torch.cuda, 'get_device_name', lambda: 'card')
    with pytest.raises(UserError, match=f'no kernels for the card.*whl/{build}'):
        train_tiny(tmp_path)


def test_the_doctor_reports_each_recipe_and_fails_if_one_does(as_gpu, here, capsys):
    (here / 'broken.py').write_text(f"_base_ = ['{TINY}']\nmodel = dict(freeze_layers=99)")
    for _ in range(2):  # It may write over its own report.
        with pytest.raises(SystemExit, match='These checks failed: broken'):
            cli('doctor', 'broken.py', TINY, '--cfg-options', 'model.compile=False')
    text = (here / 'doctor.json').read_text()
    report = json.loads(text)
    tiny = report['checks']['tiny']
    assert report['machine']['libraries']['torch'] in torch.__version__
    assert tiny['errors']['fp32'] < 1e-3 and tiny['peak_gib'] > 0 and str(here) not in text
    assert f"tiny: {tiny['seconds_per_kimg']:.3g} s for 1,000 images" in capsys.readouterr().out
    assert 'freeze_layers is 99' in report['checks']['broken']['failure']
    (here / 'doctor.json').write_text('{"mine": 1}')
    with pytest.raises(SystemExit, match='in the way'):
        cli('doctor')


def test_the_test_of_collectives_runs_on_two_ranks():
    assert check_collectives(2, 'gloo') > 0
