"""A generator's styles as one ``(B, stages, width)`` tensor, so that they can be edited.

Each stage's row has ``noise_size`` values from the noise, and then the class's embedding.
"""
from typing import Any

import torch
from torch import Tensor


def stacked_styles(generator: Any, noise: Tensor, label: Tensor | None) -> Tensor:
    start, *conditions = generator.styles(noise, label)
    embedding = conditions[0][:, generator.noise_size:]  # The stem ignores its copy.
    return torch.stack([torch.cat([start, embedding], dim=1), *conditions], dim=1)


def from_styles(generator: Any, styles: Tensor) -> Tensor:
    start, *conditions = styles.transpose(0, 1).contiguous()
    return generator.synthesize([start[:, :generator.noise_size].contiguous(), *conditions])
