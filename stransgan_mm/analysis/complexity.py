"""Parameters and FLOPs: Table 4(b)."""
from pathlib import Path

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from .plotting import panels


def complexity(network: nn.Module, *inputs: torch.Tensor | None) -> dict[str, int]:
    """Count matrix products and convolutions, at two FLOPs a multiply-add.

    The network is moved to the meta device, where nothing is computed or stored.
    """
    network.to('meta').eval()
    with FlopCounterMode(display=False) as counter:
        network(*(None if x is None else x.to('meta') for x in inputs))
    return dict(
        parameters=sum(p.numel() for p in network.parameters()), flops=counter.get_total_flops())


def plot_complexity(runs: dict[str, dict[str, dict]], path: Path) -> None:
    rows = {
        f'{run} {name}': counts
        for run, networks in runs.items()
        for name, counts in networks.items()
    }
    with panels(2, path, size=(6, 1.5 + 0.35 * len(rows))) as grid:
        for axes, key, unit, title in zip(
                grid, ('parameters', 'flops'), (1e6, 1e9), ('million parameters', 'GFLOP an image'),
                strict=True):
            axes.bar_label(
                axes.barh(list(rows), [row[key] / unit for row in rows.values()]), fmt='%.2f')
            axes.invert_yaxis()
            axes.set(xlabel=title)
