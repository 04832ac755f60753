"""The EMA generator as a file or a folder to ship."""
import copy
import json
import logging
import os
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from mmengine.utils import digit_version

from ..errors import UserError, check_choice
from ..models import GroupedAttention
from ..storage.outputs import check_outputs
from ..storage.trained_generator import TrainedGenerator, write_export
from ..utils.files import File, atomic_write, output_path
from ..utils.seeds import seeded_noise
from .generator import Checkpoint, as_generator
from .share import Scores, export_for_hub

ONNX_FORMAT_VERSION = 1
TOLERANCE = 1e-3


def export(checkpoint: Checkpoint,
           out: File,
           *,
           format: str = 'safetensors',
           from_styles: bool = False,
           scores: Scores | None = None,
           push: str | None = None,
           public: bool = False) -> None:
    """Write a .safetensors file for this package, an .onnx file for any runtime, or a folder for
    the Hugging Face Hub.

    Args:
        format: 'safetensors' or 'onnx', for a file object. A path's suffix decides its own.
        from_styles: Whether the ONNX model takes styles in place of noise and a label.
        scores: For the model card: a report of :func:`evaluate`, or its JSON file. By default,
            those that the run measured for this checkpoint.
        push: A Hub id to upload the folder to. A new repository is private, unless ``public``.
    """
    check_choice('format', format, ('safetensors', 'onnx'))
    kind = _kind_of(out) if isinstance(out, str | os.PathLike) else format
    if from_styles and kind != 'onnx':
        raise UserError('--from-styles is for ONNX. Other exports take styles as they are.')
    if kind != 'folder' and (scores is not None or push is not None):
        raise UserError('--scores and --push are for the Hub: give a folder as --out.')
    if public and push is None:
        raise UserError('--public is for an upload: name its repository with --push.')
    generator = as_generator(checkpoint)
    with output_path(out, f'.{format}') as path:
        check_outputs([path], inputs=generator.inputs)
        if kind == 'folder':
            export_for_hub(generator, path, scores, push, public)
        elif kind == 'onnx':
            export_onnx(generator, path, from_styles)
        else:
            write_export(generator, path)


def _kind_of(out: str | Path) -> str:
    path = Path(out)
    if path.suffix.lower() in ('.safetensors', '.onnx'):
        return path.suffix.lower()[1:]
    if path.is_file() or (path.suffix and not (path.is_dir() or str(out).endswith('/'))):
        raise UserError(f'{out} should end in .safetensors or .onnx, or be a folder for the Hub.')
    return 'folder'


def _inputs(generator: TrainedGenerator, count: int, from_styles: bool) -> dict[str, torch.Tensor]:
    inputs = dict(noise=seeded_noise(range(count), generator.noise_size))
    if generator.classes:
        inputs['label'] = torch.arange(count) % len(generator.classes)
    return dict(styles=generator.map_noise(*inputs.values())) if from_styles else inputs


@torch.no_grad()
def export_onnx(generator: TrainedGenerator, out: Path, from_styles: bool) -> None:
    """The file is written only after onnxruntime has given torch's pictures from it."""
    if from_styles and not generator.has_styles:
        raise UserError('This generator has no styles. Its edited latents are plain noise, so '
                        'export it without --from-styles.')
    if digit_version(torch.__version__) < (2, 6):
        raise UserError('ONNX export needs torch 2.6 or later. Export a .safetensors file here, '
                        'and convert it under a newer torch.')
    if not all(map(find_spec, ('onnx', 'onnxruntime', 'onnxscript'))):
        raise UserError('ONNX export needs three more packages: pip install onnx onnxruntime '
                        'onnxscript. If onnxruntime has no build for your Python, use Python 3.14.')
    import onnx
    import onnxruntime

    network = copy.deepcopy(generator).cpu().float().eval()
    for layer in network.modules():
        if isinstance(layer, GroupedAttention):
            layer.fused = False  # The fused path branches on the batch size.
    example, batch = _inputs(network, 2, from_styles), torch.export.Dim('batch')
    logging.getLogger('torch.onnx').setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # About the exporter's own internals.
        program = torch.onnx.export(
            network if from_styles else network.network,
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
        inputs = _inputs(network, count, from_styles)
        theirs, = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        gap = float((network(*inputs.values()) - torch.from_numpy(theirs)).abs().max())
        if not gap <= TOLERANCE:
            raise UserError(f'{out} was not written: onnxruntime differs from torch by {gap:.2g}.')
    with atomic_write(out) as file:
        file.write(data)
