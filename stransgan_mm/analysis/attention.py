"""Where attention looks: Figs. 3(c) and 3(d)."""
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import UserError
from ..models.layers import GroupedAttention
from ..ops.windows import offsets
from ..utils.images import to_rgb
from .plotting import panels


def layers_at(network: nn.Module, side: int | None = None) -> list[GroupedAttention]:
    """The attention layers whose map has this longer side, by default the largest."""
    layers = [module for module in network.modules() if isinstance(module, GroupedAttention)]
    sides = sorted({max(layer.height, layer.width) for layer in layers})
    if not sides or side not in (None, *sides):
        raise UserError(
            f'{type(network).__name__} has Transformer attention at the resolutions {sides}.')
    return [layer for layer in layers if max(layer.height, layer.width) == (side or sides[-1])]


@torch.no_grad()
def layer_inputs(layers: Sequence[nn.Module], network: nn.Module, batch: tuple) -> list[Tensor]:
    """What each layer is given when the network runs on ``batch``."""
    seen: list[Tensor] = []
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(
                layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])))
        network(*batch)
    return seen


@torch.no_grad()
def attention_distances(layer: GroupedAttention, x: Tensor) -> Tensor:
    """``(B, heads, H * W)``: each query's mean distance to its keys, by their weights."""
    parts = []
    for groups, weights in layer.weights(x):
        dy, dx = offsets(groups.float(), layer.width)
        distances = torch.einsum('bghqk,gqk->bhgq', weights, dy.hypot(dx))
        parts.append(distances.flatten(2)[..., groups.flatten().argsort()])
    return torch.cat(parts, dim=1)


@torch.no_grad()
def key_weights(layer: GroupedAttention, x: Tensor, queries: Sequence[int]) -> Tensor:
    """``(queries, H * W)``: for one image, each query's weights, summed over the heads."""
    totals = x.new_zeros(len(queries), layer.height * layer.width)
    for groups, weights in layer.weights(x):
        for row, query in enumerate(queries):
            group, place = (groups == query).nonzero()[0]
            totals[row, groups[group]] += weights[0, group, :, place].sum(0)
    return totals


def strongest_keys(layer: GroupedAttention, x: Tensor, queries: Sequence[int]) -> list[int]:
    """For one image, the other token that each query weighs most, over all heads."""
    totals = key_weights(layer, x, queries)
    totals[range(len(queries)), list(queries)] = 0
    return totals.argmax(1).tolist()


def plot_attention(runs: dict[str, dict], pictures: dict[str, Tensor], path: Path) -> None:
    """The runs' distributions in one panel, then each run's arrows on its picture."""
    with panels(1 + len(runs), path, size=(4.5, 4.5)) as (distribution, *others):
        for (run, found), axes in zip(runs.items(), others, strict=True):
            distribution.stairs(
                found['share'], found['edges'], label=f"{run} (mean {found['mean']:.2f})")
            image = to_rgb(pictures[run]).permute(1, 2, 0)
            height, width = (
                found['resolution'] * side / max(image.shape[:2]) for side in image.shape[:2])
            axes.imshow(image.cpu().numpy(), extent=(-0.5, width - 0.5, height - 0.5, -0.5))
            for arrow in found['arrows']:
                axes.annotate(
                    '',
                    arrow['key'],
                    arrow['query'],
                    arrowprops=dict(arrowstyle='->', color='yellow', shrinkA=0, shrinkB=0))
            axes.set_title(run)
            axes.axis('off')
        distribution.set(xlabel='mean attention distance, in tokens', ylabel='share of queries')
        distribution.legend()
