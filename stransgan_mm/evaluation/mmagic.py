"""mmagic's weights-free metrics, which read pixels and not features."""
import numpy as np
from mmengine.dist import get_world_size

from ..errors import UserError, check_choice
from ..registry import METRICS
from ..utils.images import to_rgb
from ..utils.mmagic import build_mmagic
from ..utils.seeds import reseed
from .features import Images

NAMES = {
    'mmagic.SWD': 'swd',
    'mmagic.SlicedWassersteinDistance': 'swd',
    'mmagic.MS_SSIM': 'ms_ssim',
    'mmagic.MultiScaleStructureSimilarity': 'ms_ssim'
}
BATCH = 8


class MMagicMetric:
    """Runs on the first rank alone, in a pass of its own, on BGR as mmagic expects."""

    def __init__(self, cfg: dict) -> None:
        check_choice('mmagic metric', cfg['type'], NAMES)
        self.cfg, self.name = cfg, NAMES[cfg['type']]
        if cfg.get('fake_nums', 2) < 2:
            raise UserError(f"{cfg['type']} needs fake_nums of 2 or more.")

    def compute(self, fake: Images, fake_indices: np.ndarray, real: Images,
                real_indices: np.ndarray, seed: int) -> float:
        uses_real = self.name == 'swd'
        count = min(
            len(fake_indices), self.cfg.get('fake_nums', 16384),
            len(real_indices) if uses_real else 2**62) // 2 * 2
        # It expects each rank to bring a share of fake_nums.
        cfg = {**self.cfg, 'fake_nums': count * get_world_size()}
        if uses_real:
            cfg['image_shape'] = (3, *real.read(real_indices[:1]).shape[2:])
        metric = build_mmagic(METRICS, cfg)
        metric.num_pairs = count // 2
        reseed(seed)
        real_indices = np.random.permutation(real_indices)
        sets = dict(
            fake_img=(fake, fake_indices),
            **(dict(gt_img=(real, real_indices)) if uses_real else {}))
        for start in range(0, count, BATCH):
            batches = [
                to_rgb(images.read(indices[start:min(start + BATCH, count)]).cpu()).flip(1).float()
                for images, indices in sets.values()
            ]
            metric.process(
                {}, [dict(zip(sets, pair, strict=True)) for pair in zip(*batches, strict=True)])
        results = (metric.fake_results, metric.real_results)[:len(sets)]
        return float(metric.compute_metrics(*results)['avg'])
