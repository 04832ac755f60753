"""A pretrained timm model as a fixed function from images to feature maps."""
import hashlib
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import UserError
from ...ops.resample import area
from ...utils.hardware import conv_layout
from ...utils.timm_hub import load_pretrained, pretrained_facts


def _fold_batch_norms(net: nn.Module, probe: Tensor) -> nn.Module:
    """Fold each batch norm into the convolution listed before it, if that keeps the function."""
    folded = deepcopy(net)
    for parent in list(folded.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if type(conv) is not nn.Conv2d or type(norm) is not nn.BatchNorm2d:
                continue
            if conv.out_channels == norm.num_features:
                setattr(parent, first, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())
    pairs = zip(folded(probe), net(probe), strict=True)
    return folded if all((a - b).norm() <= 1e-3 * b.norm() for a, b in pairs) else net


def _freeze(net: nn.Module) -> None:
    """As buffers that are not persistent, the weights reach no optimiser and no checkpoint."""
    module: Any
    for module in net.modules():
        tensors = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        for name, tensor in tensors:
            delattr(module, name)
            value = conv_layout(tensor) if tensor.ndim == 4 else tensor
            module.register_buffer(name, value.detach(), persistent=False)
        if hasattr(module, 'track_running_stats'):  # Or loading would look for its step count.
            module.track_running_stats = False
        if hasattr(module, 'fused_attn'):  # It has no second derivative, which R1 needs.
            module.fused_attn = False


def _digest(net: nn.Module) -> Tensor:
    found = hashlib.sha256()
    for tensor in net.state_dict().values():
        found.update(tensor.numpy().tobytes())
    return torch.tensor(list(found.digest()), dtype=torch.uint8)


class FrozenBackbone(nn.Module):
    """``(B, C, H, W)`` in [-1, 1] to a ``(B, C, H, W)`` map for each of timm's ``stages``.

    Its state is only a digest of the weights. Loading another digest is an error.

    Attributes:
        shapes: Each map's channels, height and width.
    """
    digest: Tensor
    gain: Tensor
    offset: Tensor

    def __init__(self, model: str, weights: str | None, stages: Sequence[int],
                 input_size: tuple[int, int]) -> None:
        super().__init__()
        self.model, self.input_size = model, input_size
        facts = pretrained_facts(model)
        options: dict = dict(img_size=input_size) if facts.fixed_input_size else {}
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            net = load_pretrained(
                model, weights, features_only=True, out_indices=tuple(stages), **options)
            self.register_buffer('digest', _digest(net))
            probe = torch.randn(1, 3, *input_size)
            self.net = _fold_batch_norms(net, probe)
            _freeze(self.net)
        self.channels_last = getattr(net, 'output_fmt', None) == 'NHWC'
        mean, std = (torch.tensor(values).view(3, 1, 1) for values in (facts.mean, facts.std))
        self.register_buffer('gain', 0.5 / std, persistent=False)
        self.register_buffer('offset', (0.5 - mean) / std, persistent=False)
        self.shapes = [tuple(features.shape[1:]) for features in self(probe)]

    def forward(self, images: Tensor) -> list[Tensor]:
        x = images[:, :3].expand(-1, 3, -1, -1)  # RGBA comes premultiplied, that is, over grey.
        if x.shape[2] > self.input_size[0]:
            x = area(x, self.input_size)
        elif x.shape[2:] != self.input_size:
            x = F.interpolate(x, self.input_size, mode='bilinear')
        x = conv_layout(torch.addcmul(self.offset, x, self.gain))
        return [each.permute(0, 3, 1, 2) if self.channels_last else each for each in self.net(x)]

    def train(self, mode: bool = True) -> 'FrozenBackbone':
        return super().train(False)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any,
                              **kwargs: Any) -> None:
        if not state_dict.get(f'{prefix}digest', self.digest).cpu().equal(self.digest.cpu()):
            raise UserError(f'These weights of {self.model} are not those that the discriminator '
                            "was trained on. Give the run's own file as its `weights`.")
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
