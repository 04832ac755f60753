"""Features from any of timm's pretrained models."""
import re
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..registry import EXTRACTORS
from ..utils.timm_hub import architecture, load_pretrained, pretrained_facts
from .extractors import Extractor


@EXTRACTORS.register_module()
class Timm(Extractor):
    """Pooled features, after an anti-aliased bicubic resize and the model's own scaling.

    Args:
        model: A timm name, such as 'resnet18.a1_in1k'.
        size: The input's side; by default, the one that the model was trained at.
        weights: A local file, in place of the download from the Hugging Face Hub.
    """
    mean: Tensor
    std: Tensor

    def __init__(self,
                 model: str,
                 size: int | None = None,
                 weights: str | Path | None = None) -> None:
        super().__init__()
        self.architectures = (architecture(model), )
        facts = pretrained_facts(model)
        options: dict = dict(img_size=size) if size and facts.fixed_input_size else {}
        self.net: Any = load_pretrained(model, weights, **options)
        self.size = size or facts.input_size[-1]
        self.name = re.sub(r'\W', '_', model) + (f'_{size}px' if size else '')
        self.has_logits = bool(self.net.num_classes)
        self.register_buffer('mean', torch.tensor(facts.mean).view(-1, 1, 1))
        self.register_buffer('std', torch.tensor(facts.std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        x = F.interpolate(images / 255, self.size, mode='bicubic', antialias=True).clamp(0, 1)
        x = self.net.forward_features((x - self.mean) / self.std)
        logits = self.net.forward_head(x) if self.has_logits else None
        return self.net.forward_head(x, pre_logits=True), logits


@EXTRACTORS.register_module()
class DINOv2(Timm):
    """DINOv2 at 224 pixels; ViT-L/14 by default."""

    def __init__(self,
                 model: str = 'vit_large_patch14_dinov2.lvd142m',
                 size: int = 224,
                 weights: str | Path | None = None) -> None:
        super().__init__(model, size, weights)


@EXTRACTORS.register_module()
class SmallDINOv2(Timm):
    """ViT-S/14 at 98 pixels: a download of 88 MB, and light enough for a CPU."""

    def __init__(self,
                 model: str = 'vit_small_patch14_dinov2.lvd142m',
                 size: int = 98,
                 weights: str | Path | None = None) -> None:
        super().__init__(model, size, weights)
