"""The scripts in benchmarks/ that measure speed, and the one that counts a GPU's work."""
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import speed as bench
import torch
from baseline import contenders, textbook
from helpers import ROOT, count, on_each_device

from stransgan_mm.apis import load_config
from stransgan_mm.models import ADA
from stransgan_mm.registry import MODELS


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
    printed = subprocess.check_output([sys.executable, ROOT / 'benchmarks/speed.py', *options, out],
                                      text=True)
    tasks = json.loads(out.read_text())['sizes']['8']['tasks']
    assert tuple(tasks) == contenders.TASKS
    for found in tasks.values():
        for ratio in found['speedup'].values():
            assert '{median:.2f}x ({low:.2f} to {high:.2f})'.format(**ratio) in printed


@pytest.mark.skipif(
    not (torch.version.cuda and shutil.which('gcc')), reason='needs gcc and a CUDA build of torch')
def test_every_kind_of_component_runs_on_fake_cuda_with_no_sync_and_no_graph_break(tmp_path):
    script, out = ROOT / 'tests/fake_cuda_script.py', tmp_path / 'counts.json'
    env = os.environ | {'PYTHONPATH': os.pathsep.join([str(ROOT), str(ROOT / 'benchmarks')])}
    subprocess.run([sys.executable, script, out], check=True, env=env)
    found = json.loads(out.read_text())

    # The model sees the faults that it is there for, and counts a known product rightly.
    planted = found.pop('planted')
    assert planted['host_syncs'] == 2 and planted['graph_breaks']
    assert 'cuda:0' in found.pop('mismatch')
    assert found.pop('product') == [['mm', 2 * 8 * 16 * 32, 2 * (8 * 16 + 16 * 32 + 8 * 32)]]
    assert found.pop('fused') == [[0, 2 * 4 * 1000]]
    assert "r1 of 'discriminator'" in found.pop('parts')
    for name, counts in found.items():
        assert (counts['sync_places'], counts['graph_breaks']) == ([], []), name
        assert min(counts[key] for key in ('bytes_moved', 'launches', 'flops', 'peak_bytes')) > 0
    assert {'window_attention_backward', 'mlp_backward'} <= set(found['paper']['kernels'])
    unrepeatable = {'grid_sampler_2d_backward', '_adaptive_avg_pool2d_backward'}
    assert unrepeatable <= {*found['paper']['kernels'], *found['custom']['kernels']}
    assert not unrepeatable & set(found['deterministic']['kernels'])
