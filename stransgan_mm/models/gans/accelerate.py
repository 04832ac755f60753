"""The fast paths, which are put on a GAN from outside. engine/fast_paths.py chooses among them."""
from collections.abc import Callable, Collection
from functools import partial
from importlib.util import find_spec

import torch
from torch import nn

from ...ops import penalty_conv, winograd
from ..augments import ADA
from ..discriminators import FeatureDiscriminator
from ..generators import STransGenerator
from .gan import GAN

# Each path, in the order in which they are tried, with the model's setting that governs it.
PATHS = dict(
    kept_activations=None, triton_attention='triton', triton_mlp='triton', compile='compile')
# With torch's own random numbers, a compiled augmentation draws what the plain one does.
INDUCTOR = dict(fallback_random=True)
if torch.__version__ >= '2.9':
    INDUCTOR['combo_kernels'] = True  # Hundreds of casts of weights become a few kernels.


def allowed_paths(model: GAN) -> list[str]:
    """Those that the settings do not switch off."""
    return [path for path, setting in PATHS.items() if not setting or model.fast_paths[setting]]


def accelerate(model: GAN, paths: Collection[str]) -> None:
    """Use these of :data:`PATHS`, and no other."""
    if isinstance(model.generator, STransGenerator):
        model.generator.has_room = 'kept_activations' in paths
    for layer, (method, _) in model.overrides.items():
        del vars(layer)[method]
    model.overrides = {}
    for path in paths:
        model.overrides |= triton_overrides(model, path)
    for layer, (method, replacement) in model.overrides.items():
        vars(layer)[method] = replacement

    compiles = 'compile' in paths
    model.compiled = dict(generator=_compiled(model.generator)) if compiles else {}
    for adversary in model.adversaries.values():
        adversary.convolutions = _convolutions(model, compiles)
        adversary.compiled = {}
        if compiles:
            adversary.compiled['discriminator'] = _compiled(adversary.discriminator)
        # ADA's time is in products and sampling, which compiling does not shorten.
        if compiles and not any(isinstance(each, ADA) for each in adversary.augment):
            adversary.compiled['augment'] = _compiled(adversary.augment)
    if compiles and hasattr(torch._functorch.config, 'donated_buffer'):
        # Simultaneous updates run one backward pass twice, so it must leave its inputs alone.
        torch._functorch.config.donated_buffer = False


def _convolutions(model: GAN, compiles: bool) -> dict[str, Callable]:
    """These are part of the plain path. Each is the slower on the other's device."""
    if model.device.type != 'cpu':
        return dict(r1=penalty_conv.conv2d)
    return {} if model.uses_bf16 or compiles else dict(r1=winograd.conv2d, other=winograd.conv2d)


def has_triton() -> bool:
    """Triton 3 comes with the CUDA builds of torch 2.4 and later."""
    return torch.__version__ >= '2.4' and find_spec('triton') is not None


def triton_overrides(model: GAN, path: str) -> dict:
    """The layers that a path puts on a Triton kernel."""
    if PATHS[path] != 'triton':
        return {}
    if not has_triton():
        raise ImportError('it needs Triton 3, which comes with torch 2.4 and later')
    from .triton_layers import attention_overrides, mlp_overrides

    find = attention_overrides if path == 'triton_attention' else mlp_overrides
    return find(model.generator, torch.bfloat16 if model.uses_bf16 else torch.float32)


def _compiled(network: nn.Module) -> Callable:
    compile = partial(torch.compile, dynamic=False, options=dict(INDUCTOR))
    if not isinstance(network, FeatureDiscriminator):
        return compile(network)
    # Apart, so that the heads' own gradient needs no backward pass through the backbone.
    backbone, heads = compile(network.backbone), compile(network.logits)
    return lambda images, label: heads(backbone(images), label)
