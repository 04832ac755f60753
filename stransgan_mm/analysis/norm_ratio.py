"""How much flows through each shortcut, against its branch: Figs. 4(c) and 5(d)."""
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import UserError
from ..models.layers.block import Residual, TransformerBlock
from .plotting import log_scale, panels


@torch.no_grad()
def norm_ratios(network: nn.Module, batches: Iterable[tuple]) -> list[dict]:
    """``|shortcut| / |branch|`` for every attention and MLP, as a mean over tokens.

    Both are taken where they are added, so skip-proj and config-c's last norm count.
    """
    blocks = [module for module in network.modules() if isinstance(module, TransformerBlock)]
    if not blocks:
        raise UserError(f'{type(network).__name__} has no Transformer blocks to measure.')
    per_image: dict[str, list[Tensor]] = defaultdict(list)
    sides = {}

    def watch(name: str, residual: Residual, inputs: tuple[Tensor, Tensor]) -> None:
        x, branch = inputs
        # A copy, since an activation may work in place.
        ratio = residual.shortcut(x).norm(dim=-1) / residual.closing(branch.clone()).norm(dim=-1)
        per_image[name].append(ratio.mean((1, 2)))
        sides[name] = x.shape[1]

    with ExitStack() as hooks:
        for i, block in enumerate(blocks, 1):
            for name, residual in (f'A{i}', block.attn_residual), (f'M{i}', block.mlp_residual):
                hooks.enter_context(residual.register_forward_pre_hook(partial(watch, name)))
        for batch in batches:
            network(*batch)
    return [
        dict(
            block=name,
            resolution=sides[name],
            ratio=float(torch.cat(values).mean()),
            std=float(torch.cat(values).std(correction=0))) for name, values in per_image.items()
    ]


def plot_norm_ratios(runs: dict[str, list[dict]], path: Path) -> None:
    longest = max(runs.values(), key=len)
    with panels(1, path, size=(max(6, 0.4 * len(longest)), 4)) as (axes, ):
        for run, rows in runs.items():
            axes.errorbar(
                range(len(rows)), [row['ratio'] for row in rows], [row['std'] for row in rows],
                fmt='o-',
                capsize=2,
                label=run)
        for i, row in enumerate(longest):
            if i == 0 or row['resolution'] != longest[i - 1]['resolution']:
                axes.axvline(i - 0.5, color='red', linewidth=0.7)
                axes.text(
                    i - 0.4,
                    1.01,
                    f"{row['resolution']}x{row['resolution']}",
                    transform=axes.get_xaxis_transform())
        axes.set_xticks(range(len(longest)), [row['block'] for row in longest])
        axes.set(ylabel='|shortcut| / |branch|')
        log_scale(axes)
        axes.legend()
