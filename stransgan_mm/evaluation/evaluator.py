"""Runs a scoring protocol, and records it with the result."""
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from mmengine.dist import is_main_process

from ..errors import UserError, check_count
from ..registry import EVALUATOR, EXTRACTORS, METRICS
from ..utils.files import digest, with_suffix
from ..utils.mmagic import is_mmagic
from ..utils.ranks import broadcast_object
from ..utils.settings import same, to_plain
from ..utils.signatures import defaults
from ..utils.timm_hub import architecture
from .extractors import Extractor
from .feature_cache import cached_features
from .features import Features, Images, extract
from .metrics import Metric
from .mmagic import MMagicMetric
from .report import Report
from .statistics import Statistics, read_statistics, write_statistics

MAX_SAMPLES = 1_000_000
MAX_REAL_ROWS = 200_000  # For the metrics that read rows. The moments use every image.


@EVALUATOR.register_module()
class GANEvaluator:
    """Scores generated against real images, in one pass over each.

    Args:
        metrics: Names or configs. A config may have an ``extractor`` of its own.
        extractor: For the metrics that have none.
        num_samples: Generated images.
        num_real: At most this many real images, chosen at random; None for all.
        seed: Fixes the generated images and the choice of real ones.
        statistics: An ``.npz`` with ``mu`` and ``sigma``, in place of the real images.
        save_statistics: Where to write such a file of the real images.
    """

    def __init__(self,
                 metrics: str | Sequence[str | dict] = 'FrechetDistance',
                 extractor: dict | None = None,
                 num_samples: int = 50_000,
                 num_real: int | None = None,
                 seed: int = 0,
                 statistics: str | None = None,
                 save_statistics: str | None = None) -> None:
        check_count('num_samples', num_samples, least=2)
        if num_samples > MAX_SAMPLES:
            raise UserError(f'num_samples is {num_samples:,}, past the limit of {MAX_SAMPLES:,}.')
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
        self.statistics: Statistics | None = None
        self.save_statistics = with_suffix(save_statistics, '.npz') if save_statistics else None
        if save_statistics and len(self.extractors) != 1:
            raise UserError('A file of statistics is for one extractor, and the metrics have '
                            f'{len(self.extractors)}.')
        if statistics:
            self.use_statistics(statistics)

    @property
    def needs_real_images(self) -> bool:
        """Whether one mean and covariance are not enough."""
        needs_rows = any(metric.needs_rows for metric, _ in self.metrics)
        return needs_rows or bool(self.pixel_metrics) or len(self.extractors) != 1

    def use_statistics(self, path: str) -> None:
        if self.save_statistics:
            raise UserError(f'Statistics are saved from real images, and {path} is not those.')
        if self.needs_real_images:
            raise UserError(f'{path} has only a mean and a covariance, which give the Frechet '
                            f'distance by one extractor, and not all of {", ".join(self.names)}.')
        self.statistics = read_statistics(path)
        self.statistics.check(*self.extractors.values())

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

    def check_size(self, size: int | str) -> None:
        was = self.statistics.facts.get('size', size) if self.statistics else size
        if was != size:
            raise UserError(f'The statistics are of images of size {was}, and these have {size}.')

    def check_counts(self, real_images: int) -> None:
        real_images = min(real_images, self.num_real or real_images)
        for metric, _ in self.metrics:
            fewest = self.num_samples if metric.needs_logits else min(self.num_samples, real_images)
            if fewest < metric.least_images:
                raise UserError(f'{type(metric).__name__} needs at least {metric.least_images} '
                                f'images in a set, and has {fewest}.')

    def evaluate(self, fake: Images, real: Images | None, batch_size: int,
                 device: torch.device) -> Report:
        """All ranks call this together, and all get the report. With statistics, no ``real``."""
        for extractor in self.extractors.values():
            extractor.to(device)
        if self.statistics:
            reals: dict = dict.fromkeys(self.extractors, self.statistics.features)
            num_real, reference = self.statistics.num_real, self.statistics.facts
        else:
            assert real is not None
            real_indices = self._choose(real.total, self.num_real)
            num_real, reference = len(real_indices), real.facts | dict(fingerprint=real.fingerprint)
            self.check_counts(num_real)
            reals = self._real_features(real, real_indices, batch_size, device)
        if self.save_statistics and is_main_process():
            (key, extractor), = self.extractors.items()
            write_statistics(self.save_statistics, reals[key], extractor, num_real, reference)

        fake_indices = self._choose(fake.total, self.num_samples)
        fakes = extract(fake, fake_indices, np.ones(len(fake_indices), bool),
                        list(self.extractors.values()), batch_size, device)
        scores, caveats = self._compute(
            dict(zip(self.extractors, fakes, strict=True)), reals,
            min(len(fake_indices), num_real or MAX_SAMPLES), device)
        for each in self.pixel_metrics if is_main_process() else ():
            assert real is not None
            scores[each.name] = each.compute(fake, fake_indices, real, real_indices, self.seed)
        for extractor in self.extractors.values():
            extractor.cpu()  # Training needs the memory.
        scores, caveats = broadcast_object((scores, caveats))
        names = {each.name: key for key, each in self.extractors.items()}
        protocol = dict(
            extractors=names,
            num_samples=len(fake_indices),
            num_real=num_real,
            seed=self.seed,
            generated=fake.facts,
            reference=reference)
        optional = dict(metrics=self.settings, caveats=caveats)
        return Report(scores, protocol | {name: each for name, each in optional.items() if each})

    def _compute(self, fakes: dict[str, Features | None], reals: dict[str, Features | None],
                 fewest: int, device: torch.device) -> tuple[dict[str, float], list[str]]:
        scores: dict[str, float] = {}
        caveats = defaultdict(list)
        for metric, key in self.metrics:
            ours, theirs, names = fakes[key], reals[key], metric.names(self.extractors[key])
            if ours is not None and theirs is not None:
                pair = (x._replace(rows=x.rows.to(device)) for x in (ours, theirs))
                scores.update(zip(names, metric.compute(*pair), strict=True))
                if caveat := metric.caveat(fewest, ours, theirs):
                    caveats[caveat].append(names[0])
        return scores, [f'{", ".join(names)}: {caveat}.' for caveat, names in caveats.items()]

    def _choose(self, total: int, most: int | None) -> np.ndarray:
        return np.sort(np.random.RandomState(self.seed).permutation(total)[:most])

    def _real_features(self, real: Images, indices: np.ndarray, batch_size: int,
                       device: torch.device) -> dict[str, Features | None]:
        keep = np.zeros(len(indices), bool)
        if any(metric.needs_rows for metric, _ in self.metrics):
            keep[self._choose(len(indices), MAX_REAL_ROWS)] = True

        def compute(keys: list[str]) -> list[Features | None]:
            extractors = [self.extractors[key] for key in keys]
            return extract(real, indices, keep, extractors, batch_size, device)

        choice = (len(indices), int(keep.sum()), self.seed)
        return cached_features(real.fingerprint, choice, list(self.extractors), compute)
