"""The paper's analyses. Each writes a PNG, and its numbers beside it as JSON."""
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config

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
from ..config import check_config
from ..config.fit import fit_networks, follow_networks
from ..datasets import ImageDataset
from ..errors import check_choice, check_count
from ..models.networks import build_discriminator, build_generator
from ..models.sampling import Generator, sampling_batch
from ..storage.checkpoint import part_of, read_checkpoint
from ..storage.history import read_history
from ..storage.stored_model import build_stored
from ..utils.files import with_suffix, write_json
from ..utils.hardware import best_device
from ..utils.images import from_bytes
from .generator import load_generator
from .sample import inputs_of, latents_for, sample

Paths = Sequence[str | Path]


def _report(numbers: dict, out: Path) -> dict:
    write_json(out.with_suffix('.json'), numbers)
    return numbers


def _noise_batches(generator: Generator, seeds: range, step: int) -> Iterator[tuple]:
    for start in range(0, len(seeds), step):
        inputs = inputs_of(generator, latents_for(generator, seeds[start:start + step]))
        yield tuple(None if x is None else x.to(best_device()) for x in inputs)


def norm_ratio(checkpoints: Paths,
               out: str | Path,
               network: str = 'generator',
               samples: int = 64,
               data: str | Path | None = None) -> dict:
    """Figs. 4(c) and 5(d). The discriminator is shown ``data``, or else EMA samples."""
    check_choice('network', network, ('generator', 'discriminator'))
    check_count('The number of samples', samples)
    out, runs, device = with_suffix(out, '.png'), {}, best_device()
    for path in checkpoints:
        generator = load_generator(path, device)
        batches = _noise_batches(generator, range(samples), sampling_batch(generator.size))
        if network == 'generator':
            runs[str(path)] = norm_ratios(generator, batches)
            continue
        content = read_checkpoint(path)
        discriminator = build_stored(content['config']['model']['discriminator'],
                                     part_of(content['state_dict'], 'discriminator'),
                                     build_discriminator).to(device)
        shown = (
            _real_batches(data, generator, samples) if data else
            ((generator(noise, labels), labels) for noise, labels in batches))
        runs[str(path)] = norm_ratios(discriminator, shown)
    plot_norm_ratios(runs, out)
    return _report(runs, out)


def _real_batches(data: str | Path, generator: Generator, count: int) -> Iterator[tuple]:
    """Images, each with class 0: a label reaches the head only, after every block."""
    dataset = ImageDataset(data, generator.size, generator.out_channels)
    chosen = torch.from_numpy(np.random.RandomState(0).permutation(len(dataset))[:count])
    for part in chosen.split(sampling_batch(generator.size)):
        yield from_bytes(dataset.read(part.numpy())).to(best_device()), torch.zeros_like(part).to(
            best_device())


def attention(checkpoints: Paths,
              out: str | Path,
              resolution: int | None = None,
              samples: int = 64,
              seed: int = 0) -> dict:
    """Figs. 3(c) and 3(d), for one stage of the generator: the last, by default."""
    check_count('The number of samples', samples)
    out, runs, pictures = with_suffix(out, '.png'), {}, {}
    for path in checkpoints:
        generator = load_generator(path, best_device())
        layers = layers_at(generator, resolution)
        side = layers[0].side
        edges = torch.arange(0, side * 1.5, 0.25, dtype=torch.float64)
        counts, total = torch.zeros(len(edges) - 1, dtype=torch.float64), 0.0
        for batch in _noise_batches(generator, range(samples), 1):
            for layer, x in zip(layers, layer_inputs(layers, generator, batch), strict=True):
                distances = attention_distances(layer, x).cpu().double()
                counts += distances.histogram(edges).hist
                total += float(distances.sum())
        used = int(counts.nonzero().max()) + 1

        pictures[str(path)] = sample(generator, [seed])[0]
        x, = layer_inputs(layers[-1:], generator,
                          next(_noise_batches(generator, range(seed, seed + 1), 1)))
        along = sorted({side * i // 7 for i in range(1, 7)})
        queries = [row * side + column for row in along for column in along]
        arrows = [
            dict(query=divmod(query, side)[::-1], key=divmod(key, side)[::-1])
            for query, key in zip(queries, strongest_keys(layers[-1], x, queries), strict=True)
        ]
        runs[str(path)] = dict(
            resolution=side,
            mean=total / float(counts.sum()),
            edges=edges[:used + 1].tolist(),
            share=(counts[:used] / counts.sum()).tolist(),
            arrows=arrows)
    plot_attention(runs, pictures, out)
    return _report(runs, out)


def curves(work_dirs: Paths, out: str | Path) -> dict:
    """Figs. 7(b) and 7(c). A checkpoint stands for the directory that holds it."""
    folders = {
        str(path): Path(path).parent if Path(path).is_file() else Path(path)
        for path in work_dirs
    }
    out = with_suffix(out, '.png')
    return _report(
        plot_curves({
            name: read_history(folder)
            for name, folder in folders.items()
        }, out), out)


def flops(configs: dict[str, Config], out: str | Path) -> dict:
    """Table 4(b): the parameters and forward FLOPs an image of each config's networks."""
    out, runs = with_suffix(out, '.png'), {}
    for name, cfg in configs.items():
        check_config(cfg)
        size = cfg.train_dataloader.dataset.size
        channels = cfg.model.generator.get('out_channels', 3)
        follow_networks(cfg)
        fit_networks(cfg, size, channels)
        generator: Generator = build_generator(cfg.model.generator)
        discriminator = build_discriminator(cfg.model.discriminator)
        label = torch.zeros(1, dtype=torch.long) if cfg.model.generator.get('num_classes') else None
        runs[name] = dict(
            generator=complexity(generator, torch.zeros(1, generator.noise_size), label),
            discriminator=complexity(discriminator, torch.zeros(1, channels, size, size), label))
    plot_complexity(runs, out)
    return _report(runs, out)
