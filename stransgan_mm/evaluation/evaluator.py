"""Runs a scoring protocol, and records it with the result."""
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from mmengine.dist import is_main_process
from mmengine.logging import print_log

from ..errors import UserError, check_count
from ..registry import EVALUATOR, EXTRACTORS, METRICS
from ..utils.files import atomic_write, cache_dir, digest
from ..utils.mmagic import is_mmagic
from ..utils.ranks import broadcast_object
from ..utils.settings import same, to_plain
from ..utils.signatures import defaults
from ..utils.timm_hub import architecture
from .extractors import Extractor
from .features import Features, Images, extract
from .metrics import Metric
from .mmagic import MMagicMetric

VERSION = 1  # Raise it when the cached features of any extractor change.
MAX_REAL_ROWS = 200_000  # For KID, precision and recall. The moments use every image.


class Report(NamedTuple):
    scores: dict[str, float]
    protocol: dict

    def to_dict(self) -> dict:
        return {**self.scores, 'protocol': self.protocol}

    def __str__(self) -> str:
        scores = '  '.join(f'{name} {value:.5g}' for name, value in self.scores.items())
        facts = self.protocol
        if flattered := facts.get('trained_against'):
            scores += (f'  NOT TO BE TRUSTED: the generator trained against the network that gives '
                       f'{", ".join(flattered)}.')
        return (f"{scores}  ({facts['num_samples']:,} samples against {facts['num_real']:,} of "
                f"{facts['reference']['path']}, seed {facts['seed']})")


@EVALUATOR.register_module()
class GANEvaluator:
    """Scores generated against real images, in one pass over each.

    Args:
        metrics: Names or configs. A config may have an ``extractor`` of its own.
        extractor: For the metrics that have none.
        num_samples: Generated images.
        num_real: At most this many real images, chosen at random; None for all.
        seed: Fixes the generated images and the choice of real ones.
    """

    def __init__(self,
                 metrics: str | Sequence[str | dict] = 'FrechetDistance',
                 extractor: dict | None = None,
                 num_samples: int = 50_000,
                 num_real: int | None = None,
                 seed: int = 0) -> None:
        check_count('num_samples', num_samples, least=2)
        check_count('num_real', 2 if num_real is None else num_real, least=2)
        check_count("The evaluator's seed", seed, least=0)
        self.num_samples, self.num_real, self.seed = num_samples, num_real, seed
        self.extractors: dict[str, Extractor] = {}
        self.metrics: list[tuple[Metric, str]] = []
        self.pixel_metrics: list[MMagicMetric] = []
        self.left_out: list[str] = []
        self.settings: dict[str, dict] = {}  # By score: what its metric has other than defaults.
        built: dict[str, str] = {}
        for entry in [metrics] if isinstance(metrics, str) else metrics:
            cfg: dict = dict(type=entry) if isinstance(entry, str) else dict(entry)
            if is_mmagic(cfg):
                self.pixel_metrics.append(MMagicMetric(cfg))
                self._note_settings([self.pixel_metrics[-1].name], cfg, {})
                continue
            own = cfg.pop('extractor', None) or extractor or dict(type='FIDInception')
            if digest(own) not in built:
                network = EXTRACTORS.build(own).eval()
                key = built[digest(own)] = network.fingerprint()
                self.extractors[key] = network
            self._add(cfg, built[digest(own)])
        names = self.names
        if not names or len(set(names)) < len(names):
            raise UserError(f'The metrics must give one or more distinct scores, not {names}. ' +
                            ' '.join(self.left_out))

    def _add(self, cfg: dict, key: str) -> None:
        metric, extractor = METRICS.build(cfg), self.extractors[key]
        if metric.needs_logits and not extractor.has_logits:
            self.left_out.append(f'{type(metric).__name__} is left out: the extractor '
                                 f'{extractor.name} has no class logits.')
        else:
            self.metrics.append((metric, key))
            self._note_settings(metric.names(extractor), cfg, defaults(type(metric)))

    def _note_settings(self, names: list[str], cfg: dict, usual: dict) -> None:
        unusual = {
            name: to_plain(value)
            for name, value in cfg.items()
            if name != 'type' and not same(value, usual.get(name))
        }
        if unusual:
            self.settings |= dict.fromkeys(names, unusual)

    def higher_is_better(self, score: str) -> bool | None:
        for metric, key in self.metrics:
            if score in metric.names(self.extractors[key]):
                return metric.higher_is_better
        return False  # mmagic's SWD and MS-SSIM.

    def scores_by(self, models: Sequence[str]) -> list[str]:
        """The scores whose extractor has the architecture of one of these timm models."""
        return [
            name for metric, key in self.metrics for name in metric.names(self.extractors[key])
            if set(map(architecture, models)) & set(self.extractors[key].architectures)
        ]

    @property
    def names(self) -> list[str]:
        names = [
            name for metric, key in self.metrics for name in metric.names(self.extractors[key])
        ]
        return names + [metric.name for metric in self.pixel_metrics]

    def check_counts(self, real_images: int) -> None:
        real_images = min(real_images, self.num_real or real_images)
        for metric, _ in self.metrics:
            fewest = self.num_samples if metric.needs_logits else min(self.num_samples, real_images)
            if fewest < metric.least_images:
                raise UserError(f'{type(metric).__name__} needs at least {metric.least_images} '
                                f'images in a set, and has {fewest}.')

    def evaluate(self, fake: Images, real: Images, batch_size: int, device: torch.device) -> Report:
        """All ranks call this together, and all get the report."""
        self.check_counts(real.total)
        for extractor in self.extractors.values():
            extractor.to(device)
        real_indices = self._choose(real.total, self.num_real)
        fake_indices = self._choose(fake.total, self.num_samples)
        reals = self._real_features(real, real_indices, batch_size, device)
        fakes = extract(fake, fake_indices, np.ones(len(fake_indices), bool),
                        list(self.extractors.values()), batch_size, device)
        scores: dict[str, float] = {}
        for metric, key in self.metrics:
            ours, theirs = fakes[list(self.extractors).index(key)], reals[key]
            if ours is not None and theirs is not None:
                pair = (x._replace(rows=x.rows.to(device)) for x in (ours, theirs))
                scores.update(
                    zip(metric.names(self.extractors[key]), metric.compute(*pair), strict=True))
        for each in self.pixel_metrics if is_main_process() else ():
            scores[each.name] = each.compute(fake, fake_indices, real, real_indices, self.seed)
        for extractor in self.extractors.values():
            extractor.cpu()  # Training needs the memory.
        protocol = dict(
            extractors={
                each.name: key
                for key, each in self.extractors.items()
            },
            num_samples=len(fake_indices),
            num_real=len(real_indices),
            seed=self.seed,
            generated=fake.facts,
            reference={
                **real.facts, 'fingerprint': real.fingerprint
            })
        if self.settings:
            protocol['metrics'] = self.settings
        return Report(broadcast_object(scores), protocol)

    def _choose(self, total: int, most: int | None) -> np.ndarray:
        return np.sort(np.random.RandomState(self.seed).permutation(total)[:most])

    def _real_features(self, real: Images, indices: np.ndarray, batch_size: int,
                       device: torch.device) -> dict[str, Features | None]:
        """From the cache, whose key is the pixels, the choice of them and the extractor."""
        keep = np.zeros(len(indices), bool)
        if any(metric.needs_rows for metric, _ in self.metrics):
            keep[self._choose(len(indices), MAX_REAL_ROWS)] = True
        choice = (len(indices), int(keep.sum()), self.seed)
        paths = {
            key:
            cache_dir('features') / f'{digest(VERSION, real.fingerprint, choice, key)}.safetensors'
            for key in self.extractors
        }
        found = {
            key: _load(path) if real.fingerprint and is_main_process() else None
            for key, path in paths.items()
        }
        if missing := broadcast_object([key for key in found if found[key] is None]):
            fresh = extract(real, indices, keep, [self.extractors[key] for key in missing],
                            batch_size, device)
            for key, features in zip(missing, fresh, strict=True):
                found[key] = features
                if features is not None and real.fingerprint:
                    _save(features, paths[key])
        return found


def _save(features: Features, path: Path) -> None:
    tensors = features._replace(logits=torch.empty(0))._asdict()
    try:
        with atomic_write(path) as file:
            file.write(safetensors.torch.save(tensors))
    except OSError as error:  # The cache saves time, and is not worth a run.
        print_log(
            f"The real images' features could not be cached ({error}), so every score computes "
            'them again. Make room there, or set STRANSGAN_CACHE.', 'current', logging.WARNING)


def _load(path: Path) -> Features | None:
    try:
        return Features(**safetensors.torch.load_file(path))
    except (OSError, safetensors.SafetensorError):
        return None
