"""The paper's analyses. Each writes a PNG, and its numbers beside it as JSON."""
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from torch import nn

from ..analysis.attention import (
    attention_distances,
    layer_inputs,
    layers_at,
    plot_attention,
    strongest_keys,
)
from ..analysis.complexity import complexity, plot_complexity
from ..analysis.curves import plot_curves
from ..analysis.norm_ratio import norm_ratios, plot_norm_ratios
from ..errors import check_choice, check_count
from ..models.networks import build_discriminator, build_generator
from ..models.sampling import sampling_batch
from ..planning import Launch, resolve
from ..storage.history import read_history
from ..storage.outputs import check_outputs, numbers_beside, write_numbers
from ..storage.run_record import data_of
from ..storage.saved_run import read_run
from ..storage.trained_generator import TrainedGenerator
from ..storage.weights import build_stored, part_of
from ..utils.files import with_suffix
from ..utils.hardware import best_device
from ..utils.images import from_bytes, premultiplied
from .generator import load_generator, prepared_like
from .sample import inputs_of, latents_for, sample

Paths = Sequence[str | Path]


def _plot_path(out: str | Path | None, default: str, inputs: Iterable[str | Path | None]) -> Path:
    """Where the plot goes, once it and its numbers may be written there."""
    path = with_suffix(out or f'{default}.png', '.png')
    check_outputs([out or path.parent], [numbers_beside(path), *([] if out else [path])], inputs)
    return path


def _report(numbers: dict, out: Path) -> dict:
    write_numbers(out, numbers)
    return numbers


def _load_all(checkpoints: Paths) -> tuple[dict[str, TrainedGenerator], list]:
    """The generators by name, and the files and data that they stand on."""
    generators = {str(path): load_generator(path) for path in checkpoints}
    return generators, [place for each in generators.values() for place in each.inputs]


def _noise_batches(generator: TrainedGenerator, seeds: range, step: int) -> Iterator[tuple]:
    for start in range(0, len(seeds), step):
        inputs = inputs_of(generator, latents_for(generator, seeds[start:start + step]))
        yield tuple(None if x is None else x.to(best_device()) for x in inputs)


def norm_ratio(checkpoints: Paths,
               out: str | Path | None = None,
               network: str = 'generator',
               samples: int = 64,
               data: str | Path | None = None) -> dict:
    """Figs. 4(c) and 5(d). The discriminator is shown ``data``, or else EMA samples."""
    check_choice('network', network, ('generator', 'discriminator'))
    check_count('The number of samples', samples)
    generators, inputs = _load_all(checkpoints)
    out, runs, device = _plot_path(out, 'norm-ratio', [*inputs, data]), {}, best_device()
    for path, generator in generators.items():
        generator.to(device)
        batches = _noise_batches(generator, range(samples), sampling_batch(generator.size))
        if network == 'generator':
            runs[path] = norm_ratios(generator, batches)
            continue
        shown = (
            _real_batches(data, generator, samples) if data else
            ((generator(noise, labels), labels) for noise, labels in batches))
        shown = ((premultiplied(images), labels) for images, labels in shown)
        runs[path] = norm_ratios(_load_discriminator(path).to(device), shown)
    plot_norm_ratios(runs, out)
    return _report(runs, out)


def _load_discriminator(path: str) -> nn.Module:
    checkpoint = read_run(path).checkpoint
    state = part_of(checkpoint['state_dict'], 'discriminator')
    return build_stored(checkpoint['networks']['discriminator'], state, build_discriminator)


def _real_batches(data: str | Path, generator: TrainedGenerator, count: int) -> Iterator[tuple]:
    """Images, each with class 0: a label reaches the head only, after every block."""
    dataset = prepared_like(generator, data)
    chosen = torch.from_numpy(np.random.RandomState(0).permutation(len(dataset))[:count])
    for part in chosen.split(sampling_batch(generator.size)):
        yield from_bytes(dataset.read(part.numpy())).to(best_device()), torch.zeros_like(part).to(
            best_device())


def attention(checkpoints: Paths,
              out: str | Path | None = None,
              resolution: int | None = None,
              samples: int = 64,
              seed: int = 0) -> dict:
    """Figs. 3(c) and 3(d), for one stage of the generator: the last, by default."""
    check_count('The number of samples', samples)
    generators, inputs = _load_all(checkpoints)
    out, runs, pictures = _plot_path(out, 'attention', inputs), {}, {}
    for path, generator in generators.items():
        layers = layers_at(generator.to(best_device()), resolution)
        height, width = layers[0].height, layers[0].width
        side = max(height, width)
        edges = torch.arange(0, side * 1.5, 0.25, dtype=torch.float64)
        counts, total = torch.zeros(len(edges) - 1, dtype=torch.float64), 0.0
        for batch in _noise_batches(generator, range(samples), 1):
            for layer, x in zip(layers, layer_inputs(layers, generator, batch), strict=True):
                distances = attention_distances(layer, x).cpu().double()
                counts += distances.histogram(edges).hist
                total += float(distances.sum())
        used = int(counts.nonzero().max()) + 1

        pictures[path] = sample(generator, [seed])[0]
        x, = layer_inputs(layers[-1:], generator,
                          next(_noise_batches(generator, range(seed, seed + 1), 1)))
        rows, columns = (sorted({n * i // 7 for i in range(1, 7)}) for n in (height, width))
        queries = [row * width + column for row in rows for column in columns]
        arrows = [
            dict(query=divmod(query, width)[::-1], key=divmod(key, width)[::-1])
            for query, key in zip(queries, strongest_keys(layers[-1], x, queries), strict=True)
        ]
        runs[path] = dict(
            resolution=side,
            mean=total / float(counts.sum()),
            edges=edges[:used + 1].tolist(),
            share=(counts[:used] / counts.sum()).tolist(),
            arrows=arrows)
    plot_attention(runs, pictures, out)
    return _report(runs, out)


def curves(work_dirs: Paths, out: str | Path | None = None) -> dict:
    """Figs. 7(b) and 7(c). A checkpoint stands for the directory that holds it."""
    folders = {
        str(path): Path(path).parent if Path(path).is_file() else Path(path)
        for path in work_dirs
    }
    histories = {name: read_history(folder) for name, folder in folders.items()}
    protocols = (
        row['protocol'] for rows in histories.values() for row in rows if 'protocol' in row)
    data = {protocol['reference']['path'] for protocol in protocols}
    out = _plot_path(out, 'curves', [*data, *chain.from_iterable(map(data_of, folders.values()))])
    return _report(plot_curves(histories, out), out)


def flops(configs: dict[str, Config], out: str | Path | None = None) -> dict:
    """Table 4(b): the parameters and forward FLOPs an image of each config's networks."""
    plans = {name: resolve(cfg, Launch('describe')) for name, cfg in configs.items()}
    inputs = [place for plan in plans.values() for place in plan.request.inputs(plan.config)]
    out, runs = _plot_path(out, 'flops', inputs), {}
    for name, plan in plans.items():
        generator: Any = build_generator(plan.networks['generator'])
        discriminator, data = build_discriminator(plan.networks['discriminator']), plan.data
        label = torch.zeros(1, dtype=torch.long) if data.classes else None
        image = torch.zeros(1, data.channels, data.height, data.width)
        runs[name] = dict(
            generator=complexity(generator, torch.zeros(1, generator.noise_size), label),
            discriminator=complexity(discriminator, image, label))
    plot_complexity(runs, out)
    return _report(runs, out)
