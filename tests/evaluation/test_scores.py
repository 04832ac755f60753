import hashlib
import os

import numpy as np
import pytest
import scipy.linalg
import torch
import torch_fidelity
from hypothesis import given
from hypothesis import strategies as st
from torch_fidelity.metric_prc import prc_features_to_metric
from torchvision.transforms.functional import gaussian_blur

from stransgan_mm.datasets import ImageDataset
from stransgan_mm.errors import UserError
from stransgan_mm.evaluation import (
    Features,
    FIDInception,
    GANEvaluator,
    Images,
    InceptionV3,
    Pixels,
    PrecisionRecall,
    inception,
)

CPU = torch.device('cpu')
ALL_METRICS = [
    'FrechetDistance',
    dict(type='InceptionScore', splits=3),
    dict(type='KernelDistance', subsets=5, subset_size=5)
]


def images(tensor, fingerprint=None):
    return Images(len(tensor), lambda indices: tensor[indices], dict(path='memory'), fingerprint)


def noise(count, side=8):
    return torch.randint(256, (count, 3, side, side), dtype=torch.uint8)


@pytest.fixture(scope='module')
def clothes():
    return ImageDataset('builtin:fashion-mnist', 32, channels=3).read(range(600))


@pytest.fixture(scope='module')
def seeded_inception(tmp_path_factory):
    """Weights of the FID architecture, scaled so that its features neither die nor blow up."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch_fidelity.FeatureExtractorInceptionV3, 'load_state_dict',
                      lambda *_: None)
        patch.setattr(torch, 'load', lambda *_, **__: None)
        net = torch_fidelity.FeatureExtractorInceptionV3('net', ['2048'], 'unused')
    torch.manual_seed(0)
    for weight in net.parameters():
        if weight.dim() > 1:
            torch.nn.init.kaiming_normal_(weight)
    path = tmp_path_factory.mktemp('weights') / 'seeded.pth'
    torch.save(net.state_dict(), path)
    return path


class Tensors(torch.utils.data.Dataset):

    def __init__(self, tensor):
        self.tensor = tensor

    def __len__(self):
        return len(self.tensor)

    def __getitem__(self, index):
        return self.tensor[index]


def assert_agrees_with_torch_fidelity(extractor, weights, clothes):
    fake, real = clothes[:11].clone(), clothes[11:24]
    fake[:, 0] //= 3  # Colour, so that the order of the channels counts.
    ours = GANEvaluator(ALL_METRICS, extractor).evaluate(images(fake), images(real), 4, CPU).scores
    theirs = torch_fidelity.calculate_metrics(
        input1=Tensors(fake),
        input2=Tensors(real),
        cuda=False,
        fid=True,
        isc=True,
        kid=True,
        isc_splits=3,
        kid_subsets=5,
        kid_subset_size=5,
        feature_extractor_weights_path=str(weights),
        verbose=False,
        save_cpu_ram=True,
        cache=False)
    fid, score, score_std, kid, kid_std = ours.values()
    assert fid == pytest.approx(theirs['frechet_inception_distance'], rel=1e-4)
    assert score - 1 == pytest.approx(theirs['inception_score_mean'] - 1, rel=1e-4)
    assert score_std == pytest.approx(theirs['inception_score_std'], rel=1e-3)
    assert (kid, kid_std) == pytest.approx(
        (theirs['kernel_inception_distance_mean'], theirs['kernel_inception_distance_std']),
        rel=1e-3)
    return ours


def test_scores_agree_with_torch_fidelity_and_other_weights_are_not_called_fid(
        seeded_inception, clothes):
    scores = assert_agrees_with_torch_fidelity(
        dict(type='InceptionV3', weights=str(seeded_inception)), seeded_inception, clothes)
    assert [name[:13]
            for name in scores][::2] == ['fd_inception_', 'is_inception_', 'kd_inception_']


@pytest.mark.skipif(
    'STRANSGAN_FID_WEIGHTS' not in os.environ,
    reason='name the real weights file in STRANSGAN_FID_WEIGHTS')
def test_the_real_fid_network(clothes):
    weights = os.environ['STRANSGAN_FID_WEIGHTS']
    scores = assert_agrees_with_torch_fidelity(
        dict(type='FIDInception', weights=weights), weights, clothes)
    assert list(scores) == ['fid', 'is', 'is_std', 'kid', 'kid_std']


def test_fid_weights_are_checked_and_never_substituted(seeded_inception, tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    with pytest.raises(UserError, match='is not the FID network'):
        FIDInception(seeded_inception)
    for source in tmp_path / 'absent.pth', seeded_inception:
        monkeypatch.setattr(inception, 'URL', source.as_uri())
        with pytest.raises(UserError, match='(?s)download failed.*--no-validate'):
            FIDInception()
    assert not list(tmp_path.rglob('*.pth'))
    monkeypatch.setattr(inception, 'SHA256',
                        hashlib.sha256(seeded_inception.read_bytes()).hexdigest())
    assert GANEvaluator(ALL_METRICS).names == ['fid', 'is', 'is_std', 'kid', 'kid_std']


def test_inception_weights_cannot_run_code(tmp_path):

    class Trap:

        def __reduce__(self):
            return os.mkdir, (str(tmp_path / 'ran'), )

    torch.save(Trap(), tmp_path / 'trap.pth')
    with pytest.raises(UserError, match='plain tensors'):
        InceptionV3(tmp_path / 'trap.pth')
    assert not (tmp_path / 'ran').exists()


@given(st.integers(30, 90), st.integers(30, 90), st.integers(1, 40))
def test_frechet_distance_matches_scipy_at_any_batch_size(fakes, reals, batch):
    a, b = noise(fakes, 2), noise(reals, 2) // 2
    x, y = (t.flatten(1).numpy() / 255 for t in (a, b))
    s1, s2 = np.cov(x.T), np.cov(y.T)
    expected = (
        (x.mean(0) - y.mean(0))**2).sum() + np.trace(s1 + s2 - 2 * scipy.linalg.sqrtm(s1 @ s2).real)
    report = GANEvaluator(extractor=dict(type='Pixels', size=2)).evaluate(
        images(a), images(b), batch, CPU)
    assert report.scores == pytest.approx(dict(fd_pixels2=expected), rel=1e-5)


@given(st.integers(10, 200), st.integers(10, 200), st.integers(0, 99))
def test_precision_and_recall_match_torch_fidelity(fakes, reals, seed):
    torch.manual_seed(seed)
    fake, real = 0.6 * torch.randn(fakes, 6) + 0.5, torch.randn(reals, 6)
    theirs = prc_features_to_metric(fake, real, verbose=False)
    ours = PrecisionRecall().compute(
        Features(None, None, fake, None), Features(None, None, real, None))
    assert ours == pytest.approx([theirs['precision'], theirs['recall']])


def test_a_narrow_generator_has_precision_without_recall():
    fake, real = 0.01 * torch.randn(200, 4), torch.randn(200, 4)
    precision, recall = PrecisionRecall().compute(
        Features(None, None, fake, None), Features(None, None, real, None))
    assert precision > 0.95 and recall < 0.05


def test_one_pass_feeds_all_metrics_and_the_cache_is_never_stale(tmp_path, monkeypatch):
    monkeypatch.setenv('STRANSGAN_CACHE', str(tmp_path))
    fake, real, reads = noise(30), noise(40), []

    def counted(tensor, name):
        return Images(
            len(tensor), lambda i: reads.extend([name] * len(i)) or tensor[i], dict(path=name),
            name)

    def score(reference='real', size=2, **options):
        reads.clear()
        metrics = [
            'FrechetDistance', 'PrecisionRecall',
            dict(type='KernelDistance', extractor=dict(type='Pixels', size=4))
        ]
        report = GANEvaluator(metrics, dict(type='Pixels', size=size), **options).evaluate(
            counted(fake, 'fake'), counted(real, reference), 7, CPU)
        assert reads.count('fake') == 30
        return report, len(reads) - 30

    first, read = score()
    assert read == 40 and score() == (first, 0)
    assert [
        score('changed')[1],
        score(size=3)[1],
        score(num_real=20)[1],
        score(num_real=20, seed=1)[1]
    ] == [40, 40, 20, 20]
    for path in tmp_path.rglob('*.safetensors'):
        os.truncate(path, 100)
    assert score() == (first, 40)
    facts = first.to_dict()['protocol']
    assert (list(facts['extractors']), facts['num_samples'], facts['num_real'], facts['seed'],
            facts['reference']['path']) == (['pixels2', 'pixels4'], 30, 40, 0, 'real')


def test_a_fingerprint_follows_the_weights():
    first, second = Pixels(), Pixels()
    first.layer, second.layer = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
    assert first.fingerprint() != second.fingerprint()


def test_too_few_images_are_refused():
    with pytest.raises(UserError, match='at least 4'):
        GANEvaluator('PrecisionRecall', dict(type='Pixels')).check_counts(3)


@pytest.mark.hub
@pytest.mark.parametrize('extractor', [
    dict(type='Timm', model='resnet18.a1_in1k', size=64),
    dict(type='DINOv2', model='vit_small_patch14_dinov2.lvd142m', size=56),
])
def test_a_hub_model_ranks_real_then_blurred_then_noise(extractor, clothes):
    evaluator, held_out = GANEvaluator(extractor=extractor), clothes[100:200]
    scores = [
        next(
            iter(
                evaluator.evaluate(images(x), images(clothes[:100], 'clothes'), 50,
                                   CPU).scores.values()))
        for x in (held_out, gaussian_blur(held_out, 5, 1.0), noise(100, 32))
    ]
    assert 0 < scores[0] < scores[1] < scores[2]
