import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from stransgan_mm.apis import TrainedGenerator, load_config, train
from stransgan_mm.cli.main import main
from stransgan_mm.datasets import DataDescription
from stransgan_mm.models.description import describe
from stransgan_mm.registry import MODELS
from stransgan_mm.storage.checkpoint import read_checkpoint
from stransgan_mm.utils.sizes import shape_of

ROOT = Path(__file__).resolve().parents[1]
TINY = ROOT / 'tests/tiny.py'
CONFIGS = ROOT / 'configs/stransgan'
# The tiny config trains as the paper does. These options make it train as the quickstart does.
QUICK = {
    'model.updates': 'simultaneous',
    'model.generator.upsamplers': 'smooth_shuffle',
    'model.generator.mapping_depth': 2,
    'model.generator.adaptive_rgb': True,
    'model.generator.init': 'fan_in',
    'model.discriminator.type': 'StridedDiscriminator',
    'optim_wrapper.generator.optimizer.type': 'SOAP',
    'optim_wrapper.discriminator.optimizer.type': 'SOAP',
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
on_each_device = pytest.mark.parametrize('device', ['cpu', pytest.param('cuda', marks=needs_gpu)])
PROTOCOL = dict(extractors={}, num_samples=9, num_real=9, seed=0, reference=dict(fingerprint='a'))


def train_tiny(work_dir, options=None, data=None, **kwargs):
    return train(
        load_config(TINY, data, options={
            'work_dir': str(work_dir),
            **(options or {})
        }), **kwargs)


def cli(*args):
    """Run a verb in this process."""
    main([str(arg) for arg in args])


def train_cli(*args, options=()):
    """`train` with these arguments, and then these --cfg-options."""
    cli('train', *args, *(['--cfg-options', *options] if options else []))


def log_of(folder):
    return ''.join(path.read_text() for path in sorted(Path(folder).glob('*/*.log')))


def checkpoints(folder):
    return sorted(path.name for path in Path(folder).glob('*.pth'))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob('*') if path.is_file()}


def start(tool, *args, env=None, cwd=None):
    """Run a script from tools/ as a user would."""
    return subprocess.Popen(
        [str(ROOT / 'tools' / tool), *map(str, args)],
        cwd=cwd,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        env={
            **os.environ, 'PATH': f'{Path(sys.executable).parent}:{os.environ["PATH"]}',
            'CUDA_VISIBLE_DEVICES': '',
            **(env or {})
        })


def finish(process, code=0):
    try:
        output, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == code, output
    return output


def run(tool, *args, code=0, **kwargs):
    return finish(start(tool, *args, **kwargs), code)


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_same_run(first, second):
    """Two checkpoints agree, bit for bit, in all that training depends on."""
    a, b = read_checkpoint(first), read_checkpoint(second)
    for part in 'state_dict', 'optimizer':
        torch.testing.assert_close(a[part], b[part], rtol=0, atol=0)
    for key in 'iter', 'images_seen', 'seed':
        assert a['meta'][key] == b['meta'][key]


def picture(seed=0, width=24, height=24):
    return Image.fromarray(
        np.random.RandomState(seed).randint(256, size=(height, width, 3), dtype=np.uint8))


def write_pictures(folder, names, **kwargs):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed, **kwargs).save(folder / name, 'PNG')
    return folder


def randomize(module, std=0.3):
    """Weights large enough that every term of the computation shows."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(0, std)
    return module


KINDS = dict(
    paper=dict(),
    paper_conditional=dict(norm=dict(type='AdaBN'), num_classes=3),
    modulated=dict(norm=dict(type='AdaIN'), mapping_depth=2, adaptive_rgb=True),
    hybrid=dict(
        size='32x16',
        out_channels=4,
        norm=dict(type='AdaIN'),
        mapping_depth=2,
        conv_from=16,
        num_classes=3))


def untrained(kind, classes=('a', 'b', 'c'), **changes):
    """A loaded generator of one of the KINDS, whose pictures depend on every stage's style."""
    settings = dict(
        size=16, noise_size=8, widths=16, depths=1, num_heads=2, class_dim=4, init='fan_in')
    description = describe(dict(type='STransGenerator') | settings | KINDS[kind] | changes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = MODELS.build(description).eval().requires_grad_(False)
        for name, layer in network.named_modules():
            if name.endswith('modulation'):
                layer.weight.normal_(0, 0.1)
        network.to_rgb.out.weight *= 0.5 / network.to_rgb.out.weight[0].norm()
    names = list(classes) if network.num_classes else []
    data = DataDescription(*shape_of(network.size), network.out_channels, names,
                           dict(type='ImageDataset'))
    return TrainedGenerator(network, description, data)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def fault(what, start, **more):
    return dict(
        custom_imports=dict(imports=['plugins']),
        custom_hooks=[dict(type='Fault', what=what, start=start, **more)])
