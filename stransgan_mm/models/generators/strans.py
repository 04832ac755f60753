"""STrans-G: Fig. 2(b) and appendix A.1.1."""
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import UserError, check_choice, check_count
from ...ops.recompute import call
from ...registry import MODELS
from ...utils.hardware import full_precision, widen
from ...utils.sizes import Size, parse_size, shape_of
from ..layers.equalized import SLOPE
from ..layers.grids import grids
from ..layers.labels import require_label
from ..layers.linear import Linear, truncated_normal
from ..layers.norms import LayerNorm
from ..layers.stage import Stage, Upsample, at_stage, attention_at, swin_by_default
from .conv_ending import ConvEnding

RECOMPUTE_FROM = 128
GLOBAL = dict(type='GlobalAttention')
# A branch starts at half the trunk's size, and an AdaNorm near to a plain norm.
BLOCK_GAINS = dict(proj=0.5, fc2=0.5, modulation=0.16)


def _fan_in(layer: Any, gain: float = 1) -> Tensor:
    return nn.init.normal_(layer.weight, std=gain / layer.weight.shape[1]**0.5)


class ToRGB(nn.Module):
    """Fig. 8(a): an MLP, with a linear layer on its shortcut."""

    def __init__(self, dim: int, hidden_dim: int, channels: int, norm: Callable) -> None:
        super().__init__()
        self.hidden = nn.Sequential(norm(dim), Linear(dim, hidden_dim), nn.GELU())
        self.out = Linear(hidden_dim, channels)
        self.shortcut = Linear(dim, channels)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        norm, linear, activation = self.hidden
        hidden = activation(linear(norm(x, condition)))
        # The last layers have the trunk's precision.
        with nullcontext() if x.dtype == torch.bfloat16 else full_precision(x):
            return widen(self.shortcut(x)) + self.out(hidden.to(x.dtype))


@MODELS.register_module()
class STransGenerator(nn.Module):
    """A generator of Transformer blocks: global attention first, then local.

    A per-stage setting is one value or a list. A list runs from the lowest resolution
    up, and its last value holds for the remaining stages, so it suits any ``size``.

    Args:
        size: The images' side, or 'WIDTHxHEIGHT'. The base grid counts as 4x4 whatever its shape,
            and so on up.
        widths: Per stage, from 4x4.
        depths: Blocks per stage, from 4x4.
        num_heads: Per stage, from 4x4.
        upsamplers: Per stage, from the step into 8x8: the paper's 'bilinear' or 'pixel_shuffle',
            or 'smooth_shuffle', whose low-pass filter removes the shuffle's checkerboard.
        local_from: The first resolution that uses ``attention``.
        attention: Swin by default. Its ``window_size`` is per stage, from ``local_from``.
            A dictionary of such values gives each kind of attention its own.
        global_attention: The attention below ``local_from``.
        num_classes: 0 for an unconditional generator.
        norm: An AdaNorm. Its condition is the noise, joined with the class embedding
            if there are classes. Without one, the blocks use LayerNorm.
        placement: Where the AdaNorms stand; 'config-c' is AdaNorm-T.
        init: 'swin' is the paper's. 'unit' starts the trunk at unit variance and free of
            checkerboards, which a narrow generator needs to learn quickly. 'fan_in' also scales
            the blocks' weights to their width, so that their branches are not tiny at first.
        recompute_from: From this resolution on, the backward pass computes the activations again,
            which saves most of the memory. None keeps them all. 'auto' is 128, where few of the
            FLOPs are, or None if training finds room on its GPU.
        mapping_depth: Linear layers between the noise and the condition, as in StyleGAN. With a
            ``norm`` this is self-modulation (Chen et al., 2019), and needs no classes.
        adaptive_rgb: Whether toRGB has ``norm`` too, in place of its LayerNorm.
        conv_from: From this resolution on, a stage is one modulated convolution, and toRGB is a
            convolution. None gives the paper's generator, which has neither.
        bf16_from: From this resolution on, training in bfloat16 has the trunk and toRGB in it
            too. None leaves them in fp32.

    Attributes:
        has_styles: Whether the noise steers any layer after the stem.
        style_sides: The resolution at which each of :meth:`styles` acts.
    """
    has_room = False  # For all activations. Training sets it.

    def __init__(self,
                 size: Size = 256,
                 out_channels: int = 3,
                 noise_size: int = 256,
                 widths: int | Sequence[int] = (512, 512, 512, 512, 128),
                 depths: int | Sequence[int] = 2,
                 num_heads: int | Sequence[int] = 4,
                 mlp_ratio: float = 2,
                 upsamplers: str | Sequence[str] = ('bilinear', 'bilinear', 'bilinear',
                                                    'pixel_shuffle', 'bilinear'),
                 local_from: int = 16,
                 attention: dict | None = None,
                 global_attention: dict | None = None,
                 num_classes: int = 0,
                 class_dim: int = 256,
                 norm: dict | None = None,
                 placement: str = 'config-c',
                 init: str = 'swin',
                 recompute_from: int | str | None = 'auto',
                 mapping_depth: int = 0,
                 adaptive_rgb: bool = False,
                 conv_from: int | None = None,
                 bf16_from: int | None = None) -> None:
        super().__init__()
        check_choice('init', init, ('swin', 'unit', 'fan_in'))
        check_count('mapping_depth', mapping_depth, least=0)
        if num_classes and norm is None:
            raise UserError('A conditional generator needs a norm to carry the class, '
                            'such as model.generator.norm.type=AdaIN.')
        self.size, self.out_channels = parse_size(size), out_channels
        self.noise_size, self.num_classes = noise_size, num_classes
        attention = swin_by_default(attention)
        global_attention = global_attention or GLOBAL
        check_count('conv_from', 8 if conv_from is None else conv_from, least=8)
        if recompute_from != 'auto':
            check_count('recompute_from', recompute_from or 1)
        check_count('bf16_from', bf16_from or 1)
        self.recompute_from, self.bf16_from = recompute_from, bf16_from
        maps = grids(size)
        all_dims = [at_stage(widths, i) for i in range(len(maps))]
        sides = [side for side in maps if side < (conv_from or math.inf)]
        dims = all_dims[:len(sides)]
        first_local = sum(side < local_from for side in sides)
        condition_dim = noise_size + (class_dim if num_classes else 0)

        def make_norm(dim: int) -> nn.Module:
            if norm is None:
                return LayerNorm(dim)
            return MODELS.build(norm, default_args=dict(dim=dim, condition_dim=condition_dim))

        self.class_embedding = nn.Embedding(num_classes, class_dim) if num_classes else None
        self.mapping = nn.ModuleList(Linear(noise_size, noise_size) for _ in range(mapping_depth))
        rows, columns = shape_of(maps[4])
        self.stem = Linear(noise_size, rows * columns * dims[0])
        self.position = truncated_normal(rows, columns, dims[0])
        self.upsamplers = nn.ModuleList(
            Upsample(*pair, at_stage(upsamplers, i)) for i, pair in enumerate(pairwise(dims)))
        self.stages = nn.ModuleList()
        for i, side in enumerate(sides):
            kind = global_attention if i < first_local else attention_at(attention, i - first_local)
            self.stages.append(
                Stage(
                    dims[i],
                    maps[side],
                    at_stage(depths, i),
                    at_stage(num_heads, i),
                    kind,
                    mlp_ratio=mlp_ratio,
                    norm=make_norm,
                    placement=placement if norm else 'config-a'))
        self.to_rgb: Any
        if conv_from:
            self.to_rgb = ConvEnding(all_dims[len(dims) - 1:], condition_dim, out_channels)
        else:
            self.to_rgb = ToRGB(dims[-1], int(dims[-1] * mlp_ratio), out_channels,
                                make_norm if adaptive_rgb else LayerNorm)
        self.has_styles = norm is not None or len(sides) < len(maps)
        self.style_sides = [4, *maps] if conv_from else [4, *maps, max(maps)]
        for layer in self.mapping:
            _fan_in(layer, gain=2**0.5)
        if init != 'swin':
            self._start_at_unit_variance()
        if init == 'fan_in':
            self._start_blocks_by_fan_in()

    @classmethod
    def complete_settings(cls, settings: dict, given: dict) -> dict:
        """For a description: what None stands for."""
        return settings | dict(
            attention=swin_by_default(settings.get('attention')),
            global_attention=settings.get('global_attention') or GLOBAL)

    @torch.no_grad()
    def _start_at_unit_variance(self) -> None:
        self.position.normal_()
        _fan_in(self.stem)
        for step in self.upsamplers:
            if isinstance(step.proj, Linear):
                weight = _fan_in(step.proj)
                if step.shuffle:  # ICNR: the four pixels of a cell start alike.
                    weight.copy_(weight[::4].repeat_interleave(4, dim=0))

    def _start_blocks_by_fan_in(self) -> None:
        for name, layer in self.stages.named_modules():
            if isinstance(layer, Linear):
                _fan_in(layer, BLOCK_GAINS.get(name.rpartition('.')[2], 1))
        if isinstance(self.to_rgb, ToRGB):
            _fan_in(self.to_rgb.hidden[1])

    def forward(self,
                noise: Tensor,
                label: Tensor | None = None,
                return_noise: bool = False) -> Any:
        """``(B, noise_size)`` to ``(B, C, H, W)`` in about [-1, 1].

        Args:
            label: Class indices, or ``(B, num_classes)`` weights that blend the classes.
            return_noise: Returns mmagic's dictionary of images and noise.
        """
        images = self.synthesize(self.styles(noise, label))
        return dict(fake_img=images, noise_batch=noise, label=label) if return_noise else images

    def styles(self, noise: Tensor, label: Tensor | None = None) -> list[Tensor]:
        """The stem's input, and then the condition of each stage and of toRGB, if that has one."""
        start = style = noise
        if self.mapping:
            for layer in self.mapping:
                style = F.leaky_relu(layer(style), SLOPE)
            start = (noise + style) * 0.5**0.5  # From the style alone, colours lose their variety.
        return [start] + [self._condition(style, label)] * (len(self.style_sides) - 1)

    def synthesize(self, styles: Sequence[Tensor]) -> Tensor:
        """Images from :meth:`styles`, each of which may come from other noise."""
        start, *conditions = styles
        stem = self.stem(start)  # In autocast's precision.
        x = stem.unflatten(1, self.position.shape) + self.position
        for i, stage in enumerate(self.stages):
            side = 4 << i
            x = self.upsamplers[i - 1](x) if i else x
            x = x.to(stem.dtype) if self.bf16_from and side >= self.bf16_from else x
            x = stage(x, conditions[i], self._recomputes(side))
        if isinstance(self.to_rgb, ConvEnding):
            pixels = self.to_rgb(x, conditions[len(self.stages):])
        else:
            pixels = call(self.to_rgb, x, conditions[-1], recompute=self._recomputes(side))
        return pixels.permute(0, 3, 1, 2).contiguous()

    @property
    def could_keep_activations(self) -> bool:
        """Whether ``has_room`` makes a difference."""
        return self.recompute_from == 'auto' and 2 << len(self.stages) >= RECOMPUTE_FROM

    def _recomputes(self, side: int) -> bool:
        if isinstance(self.recompute_from, str):
            return side >= RECOMPUTE_FROM and not self.has_room
        return side >= (self.recompute_from or math.inf)

    def _condition(self, noise: Tensor, label: Tensor | None) -> Tensor:
        if self.class_embedding is None:
            return noise
        label = require_label(label)
        is_blend = label.is_floating_point()
        embedded = label @ self.class_embedding.weight if is_blend else self.class_embedding(label)
        return torch.cat([noise, embedded], dim=1)
