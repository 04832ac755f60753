"""The EMA generator as a file to ship."""
import copy
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from mmengine.utils import digit_version

from ..errors import UserError
from ..models import GroupedAttention
from ..storage.outputs import check_outputs
from ..storage.trained_generator import TrainedGenerator, write_export
from ..utils.files import atomic_write, with_suffix
from ..utils.seeds import seeded_noise
from .generator import Checkpoint, as_generator

ONNX_FORMAT_VERSION = 1
TOLERANCE = 1e-3


def export(checkpoint: Checkpoint, out: str | Path) -> None:
    """Write a .safetensors file for this package, or an .onnx file for any runtime."""
    out, generator = with_suffix(out, '.safetensors', '.onnx'), as_generator(checkpoint)
    check_outputs([out], inputs=generator.inputs)
    (export_onnx if out.suffix.lower() == '.onnx' else write_export)(generator, out)


def _inputs(generator: TrainedGenerator, count: int) -> dict[str, torch.Tensor]:
    noise = dict(noise=seeded_noise(range(count), generator.noise_size))
    return {
        **noise, 'label': torch.arange(count) % len(generator.classes)
    } if generator.classes else noise


@torch.no_grad()
def export_onnx(generator: TrainedGenerator, out: Path) -> None:
    """The file is written only after onnxruntime has given torch's pictures from it."""
    if digit_version(torch.__version__) < (2, 6):
        raise UserError('ONNX export needs torch 2.6 or later. Export a .safetensors file here, '
                        'and convert it under a newer torch.')
    if not all(map(find_spec, ('onnx', 'onnxruntime', 'onnxscript'))):
        raise UserError('ONNX export needs three more packages: pip install onnx onnxruntime '
                        'onnxscript. If onnxruntime has no build for your Python, use Python 3.14.')
    import onnx
    import onnxruntime

    network = copy.deepcopy(generator.network).cpu().eval()
    for layer in network.modules():
        if isinstance(layer, GroupedAttention):
            layer.fused = False  # The fused path branches on the batch size.
    example, batch = _inputs(generator, 2), torch.export.Dim('batch')
    logging.getLogger('torch.onnx').setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # About the exporter's own internals.
        program = torch.onnx.export(
            network,
            tuple(example.values()),
            input_names=list(example),
            output_names=['image'],
            dynamic_shapes=[{
                0: batch
            }] * len(example),
            dynamo=True,
            verbose=False)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:  # Stack traces, with paths on the author's machine.
        del node.metadata_props[:]
    facts = dict(format_version=ONNX_FORMAT_VERSION, classes=generator.classes)
    onnx.helper.set_model_props(model, dict(stransgan_mm=json.dumps(facts)))
    data = model.SerializeToString()

    session = onnxruntime.InferenceSession(data, providers=['CPUExecutionProvider'])
    for count in 1, 3:
        inputs = _inputs(generator, count)
        theirs, = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        gap = float((network(*inputs.values()) - torch.from_numpy(theirs)).abs().max())
        if not gap <= TOLERANCE:
            raise UserError(f'{out} was not written: onnxruntime differs from torch by {gap:.2g}.')
    with atomic_write(out) as file:
        file.write(data)
