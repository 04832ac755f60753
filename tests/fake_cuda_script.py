"""Counts a small model of each kind of component on fake CUDA, and writes the counts as JSON."""
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from fake_cuda import runtime

if __name__ == '__main__':
    runtime.enter()

import timm
import torch
from fake_cuda.device import CUDA, FakeDevice
from gpu_model import count
from safetensors.torch import save_file

from stransgan_mm.config import load_config
from stransgan_mm.engine.evidence import DrawsOnTheCPU, collect
from stransgan_mm.models.gans.preprocessor import Batch
from stransgan_mm.planning import Launch, resolve
from stransgan_mm.registry import MODELS

TINY = Path(__file__).with_name('tiny.py')
G, D = 'model.generator', 'model.discriminator'
FEW = {'model.precision': 'auto', 'model.compile': 'auto', f'{G}.depths': [0, 0, 1]}


@MODELS.register_module()
class Reads(torch.nn.Module):

    def forward(self, images):
        return -images if images.requires_grad and images.mean() > 0 else images


@MODELS.register_module()
class StaysBehind(torch.nn.Module):

    def forward(self, images):
        return images + torch.ones(images.shape)


def cases(backbone):
    features = 'model.extra_discriminators.features.discriminator'
    custom = {
        'model_size': 'tiny',
        f'{G}.depths': [1, 0, 0],
        f'{G}.num_classes': 2,
        f'{features}.backbone': 'test_resnet.r160_in1k',
        f'{features}.weights': backbone,
        f'{features}.stages': [1],
        f'{features}.backbone_side': 48
    }
    paper = {
        f'{G}.norm': dict(type='AdaIN'),
        f'{G}.widths': 32,
        f'{G}.depths': [1, 0, 2],
        f'{G}.bf16_from': 16,
        f'{G}.recompute_from': 16
    }
    return dict(
        paper=(TINY, None, FEW | paper),
        custom=('custom', 128, custom),
        strans_d=(TINY, 32, FEW | {
            f'{G}.attention': dict(type='MultiAxisAttention'),
            f'{G}.norm': dict(type='AdaLN'),
            D: dict(type='STransDiscriminator', max_channels=8, depth=1),
            'model.loss': dict(type='RelativisticLoss'),
            'model.regularizers.r2': dict(type='R2', interval=4),
            'model.augment': None
        }),
        biggan=(TINY, 32, FEW | {
            f'{G}.attention': dict(type='GridAttention'),
            D: dict(type='BigGANDiscriminator', channels=2, attention_at=16),
            'model.triton': False,
            'model.loss': dict(type='HingeLoss'),
            'model.regularizers': dict(_delete_=True, bcr=dict(type='BCR')),
            'model.augment': None,
            'optim_wrapper.generator.clip_grad': dict(max_norm=1)
        }),
        planted=(TINY, None, FEW | {
            'model.augment': dict(type='Reads'),
            f'{G}.depths': 0
        }),
        mismatch=(TINY, None, FEW | {
            'model.augment': dict(type='StaysBehind'),
            'model.compile': False
        }),
        deterministic=('custom', 128, custom | {
            'model.augment': dict(type='ADA'),
            'model.compile': False
        }))


def known_answers(device):
    found = {}
    with device.mode, device.counter:
        a, b = (
            torch.empty(shape, dtype=torch.bfloat16, device=CUDA) for shape in ((8, 16), (16, 32)))
        x, fused = torch.empty(1000, device=CUDA), torch.compile(lambda x: x.sin().exp() + 1)
        device.counter.reset()
        a @ b
        found['product'] = list(device.counter.launches)
        fused(x)
        device.counter.reset()
        fused(x)
        found['fused'] = [launch[1:] for launch in device.counter.launches]
    return found


def self_check_parts(device):
    """The check's own step, with its draws sent through the CPU."""
    model = MODELS.build(load_config(TINY, options=FEW).model)
    device.take(model)
    with device.mode, DrawsOnTheCPU():
        batch = Batch(torch.empty(2, 1, 16, 16, device=CUDA), torch.zeros(2, device=CUDA).long())
        return list(collect(model, batch))


def main(backbone):
    device = FakeDevice()
    found = known_answers(device) | dict(parts=self_check_parts(device))
    # Dynamo alone finds the graph breaks, in a tenth of the time.
    trace = partial(torch.compile, backend='eager', dynamic=False)
    torch.compile = lambda network, **_: trace(network)
    save_file(timm.create_model('test_resnet').state_dict(), backbone)
    for name, (config, size, options) in cases(backbone).items():
        torch.use_deterministic_algorithms(name == 'deterministic')
        plan = resolve(load_config(config, size=size, options=options), Launch('describe'))
        try:
            found[name] = count(device, plan, batch=2, lazy=True)
        except RuntimeError as error:
            if name != 'mismatch':
                raise
            found[name] = str(error)
    Path(sys.argv[1]).write_text(json.dumps(found))


if __name__ == '__main__':
    with tempfile.TemporaryDirectory() as folder:
        main(f'{folder}/backbone.safetensors')
