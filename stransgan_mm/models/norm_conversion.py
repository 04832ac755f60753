"""Makes a generator's new AdaNorms act as nearly as they can like what they replace."""
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .layers import AdaNorm, TransformerBlock


def _regress(x: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The scale and shift for each channel that take ``x`` nearest to ``target``."""
    x, target = x.flatten(0, 2), target.flatten(0, 2)
    centred = x - x.mean(0)
    scale = (centred * target).mean(0) / centred.square().mean(0).clamp(min=1e-12)
    return scale, target.mean(0) - scale * x.mean(0)


def _fit(old: tuple[Tensor, Tensor] | None, reader: Any, norm: AdaNorm, inputs: tuple) -> None:
    """``old`` is the LayerNorm that stood here. ``reader`` is the MLP behind a trunk norm."""
    x = inputs[0]
    wanted = x if old is None else F.layer_norm(x, x.shape[-1:], old[0].to(x), old[1].to(x))
    normed = norm.normalize(x)
    gamma, beta = _regress(normed, wanted if reader is None else x)
    norm.modulation.weight.zero_()
    norm.modulation.bias.copy_(torch.cat([gamma - 1, beta]))
    if reader is not None:  # The trunk wants x back, so the MLP makes up the difference.
        scale, shift = _regress(gamma * normed + beta, wanted)
        reader.bias += reader.weight @ shift
        reader.weight *= scale


@torch.no_grad()
def convert_norms(generator: nn.Module, old_state: dict[str, Tensor], inputs: tuple) -> None:
    """Fit, in one pass over ``inputs``, each AdaNorm of a block that had LayerNorms."""
    with ExitStack() as hooks:
        for name, block in generator.named_modules():
            if not (isinstance(block, TransformerBlock) and isinstance(block.attn_norm, AdaNorm)
                    and f'{name}.attn_norm.weight' in old_state):
                continue
            first, second = ((old_state[f'{name}.{norm}.weight'], old_state[f'{name}.{norm}.bias'])
                             for norm in ('attn_norm', 'mlp_norm'))
            if len(first[0]) != block.mlp.fc1.weight.shape[1]:
                continue
            for norm, old, reader in ((block.attn_norm, first, None), (block.attn_gate, None, None),
                                      (block.mlp_norm, second,
                                       block.mlp.fc1 if block.norm_in_trunk else None)):
                if norm is not None:
                    hooks.enter_context(norm.register_forward_pre_hook(partial(_fit, old, reader)))
        generator(*inputs)
