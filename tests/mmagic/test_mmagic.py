"""These need mmagic, and fail without it. It is imported by the names in the configs."""
import re

import numpy as np
import pytest
import torch
from helpers import ROOT, cli, picture, randomize, run, write_pictures
from mmengine import Config
from mmengine.runner import Runner
from PIL import Image

from stransgan_mm import apis
from stransgan_mm.datasets import build_dataset
from stransgan_mm.errors import UserError
from stransgan_mm.evaluation import GANEvaluator, Images
from stransgan_mm.models import BigGANDiscriminator, StyleGAN2Discriminator
from stransgan_mm.models.networks import build_discriminator, build_generator
from stransgan_mm.storage.history import read_history

pytestmark = pytest.mark.mmagic
PARTS = ROOT / 'configs/mmagic/mmagic_parts.py'


@pytest.fixture
def photos(tmp_path):
    return write_pictures(
        tmp_path / 'photos', [f'{name}/{i}.png' for name in ('cat', 'dog') for i in range(3)],
        width=32,
        height=32)


def test_our_networks_train_and_sample_in_mmagics_model(photos, tmp_path):
    cfg = Config.fromfile(ROOT / 'configs/mmagic/strans_in_mmagic.py')
    cfg.merge_from_dict({
        'work_dir': str(tmp_path),
        'train_cfg.max_iters': 3,
        'train_dataloader.batch_size': 2,
        'train_dataloader.dataset.data_root': str(photos)
    })
    runner = Runner.from_cfg(cfg)
    model = runner.model
    weights = [
        model.generator.stages[3][1].attn.bias_table,
        model.discriminator.stages[0][0].mlp.fc1.weight
    ]
    before = [weight.clone() for weight in weights]
    runner.train()
    assert type(model).__module__.startswith('mmagic.') and (tmp_path / 'iter_3.pth').exists()
    assert all(weight.isfinite().all() and not torch.equal(weight, old)
               for weight, old in zip(weights, before, strict=True))
    assert model.val_step(
        dict(inputs=dict(num_batches=2, sample_model='ema')))[0].fake_img.shape == (3, 32, 32)


@pytest.mark.parametrize('options', [
    {},
    {
        'model.discriminator': dict(type='mmagic.BigGANDiscriminator', base_channels=4),
        'model.generator.num_classes': 2,
        'train_dataloader.dataset': dict(type='ImageDataset', path='PHOTOS', size=32)
    },
    {
        'model.generator': dict(type='mmagic.StyleGAN2Generator', style_channels=8, num_mlps=1),
        'model.discriminator': dict(type='StyleGAN2Discriminator', max_channels=8)
    },
])
def test_mmagics_parts_train_score_and_sample_in_ours(photos, tmp_path, options):
    cfg = apis.load_config(
        PARTS,
        photos,
        options={
            'work_dir': str(tmp_path / 'run'),
            'train_cfg.max_iters': 1,
            'train_cfg.total_batch': 2,
            'val_evaluator.num_samples': 5,
            'default_hooks.samples.side': 2,
            **options
        })
    if 'path' in cfg.train_dataloader.dataset:
        cfg.train_dataloader.dataset.path = str(photos)
    apis.train(cfg)
    row, = read_history(tmp_path / 'run')
    assert row['val/swd'] > 0 and 0 <= row['val/ms_ssim'] <= 1 and row['train/loss_r1'] > 0
    assert row['train/skipped_g'] == row['train/skipped_d'] == row['train/skipped_r1'] == 0
    assert apis.evaluate(cfg, tmp_path / 'run').scores['swd'] == pytest.approx(row['val/swd'])
    generator = apis.load_generator(tmp_path / 'run')
    assert torch.equal(apis.sample(generator, [3]), apis.sample(generator, [3]))


@pytest.mark.parametrize('order', ['bgr', 'rgb'])
def test_mmagics_data_arrives_as_rgb(photos, order):
    cfg = apis.load_config(PARTS, photos).train_dataloader.dataset
    cfg.pipeline[0].channel_order = order
    found = build_dataset(cfg).read(range(6)).permute(0, 2, 3, 1)
    assert {image.numpy().tobytes()
            for image in found} == {picture(seed, 32, 32).tobytes()
                                    for seed in range(6)}


def test_mmagics_labelled_data_keeps_its_classes(photos):
    dataset = build_dataset(
        dict(
            type='mmagic.BasicConditionalDataset',
            data_root=str(photos),
            pipeline=[dict(type='LoadImageFromFile', key='gt'),
                      dict(type='PackInputs')]))
    assert dataset.classes == ['cat', 'dog'] and dataset.labels.tolist() == [0, 0, 0, 1, 1, 1]


def test_mmagics_generator_arrives_as_rgb():
    generator = build_generator(
        dict(type='mmagic.StyleGAN2Generator', out_size=8, style_channels=8, num_mlps=1)).eval()
    generator.net.to_rgbs[-1].bias.data[0, 0] = 1000  # Blue, to mmagic.
    assert generator(torch.zeros(1, 8)).mean((0, 2, 3)).argmax() == 2


def test_mmagics_metrics_rank_as_they_should():
    clothes = build_dataset(dict(type='ImageDataset', path='builtin:fashion-mnist',
                                 size=32)).read(range(64))

    def score(x):
        fake, real = (Images(len(t), t.__getitem__, {}) for t in (x, clothes[32:]))
        return GANEvaluator(['mmagic.SWD',
                             'mmagic.MS_SSIM']).evaluate(fake, real, 8, torch.device('cpu')).scores

    assert score(clothes[:32])['swd'] < score(
        torch.randint(256, (32, 1, 32, 32), dtype=torch.uint8))['swd']
    assert score(clothes[:32])['ms_ssim'] < 0.6 and score(
        clothes[[0] * 32])['ms_ssim'] == pytest.approx(
            1, abs=1e-3)


def test_our_stylegan2_discriminator_gives_mmagics_logits():
    theirs = build_discriminator(dict(type='mmagic.StyleGAN2Discriminator', in_size=16))
    ours = StyleGAN2Discriminator(16, mbstd_group=4)
    for kind in 'weight', 'bias':
        pairs = [[p
                  for name, p in net.named_parameters()
                  if kind in name]
                 for net in (ours, theirs)]
        for mine, other in zip(*pairs, strict=True):
            mine.data = other.data.normal_().view(mine.shape)
    x = torch.randn(8, 3, 16, 16)
    torch.testing.assert_close(ours(x), theirs.net(x), atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(ours(x.flip(1)), theirs(x), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize('size', [32, 128])
def test_our_biggan_discriminator_gives_mmagics_logits(size):
    theirs = build_discriminator(
        dict(type='mmagic.BigGANDiscriminator', input_scale=size, num_classes=5,
             base_channels=8)).net
    ours = BigGANDiscriminator(size, channels=8, num_classes=5)
    words = dict(
        conv_blocks='blocks',
        shortcut='skip',
        theta='query',
        phi='key',
        g='value',
        o='proj',
        gamma='gain',
        decision='out',
        proj_y='class_embedding',
        weight='parametrizations.weight.original',
        u0='parametrizations.weight.0.u')
    shapes = ours.state_dict()
    renamed = {
        '.'.join(words.get(word, word) for word in key.split('.') if word != 'conv'): value
        for key, value in randomize(theirs).state_dict().items() if not key.endswith('sv0')
    }
    ours.load_state_dict({key: value.view(shapes[key].shape) for key, value in renamed.items()})
    x, labels = torch.randn(2, 3, size, size), torch.tensor([1, 4])
    for training in False, True, True:
        torch.testing.assert_close(
            ours.train(training)(x, labels),
            theirs.train(training)(x, labels),
            atol=1e-3,
            rtol=1e-4)


def test_the_quickstart_runs_and_resumes_here_with_ada(tmp_path):
    assert np.__version__ < '2' and torch.__version__.startswith(
        '2.1.')  # Installing changed neither.
    options = [
        '--work-dir', tmp_path, '--cfg-options', 'val_evaluator.num_samples=8',
        'model.augment.type=ADA'
    ]
    run('dist_train.sh', 'quickstart', 2, *options, 'train_cfg.max_iters=2')
    cli('train', 'quickstart', '--resume', *options, 'train_cfg.max_iters=3')
    cli('export', tmp_path, '--out', tmp_path / 'g.safetensors')
    cli('sample', tmp_path / 'g.safetensors', '--out', tmp_path / 'grid.png')
    assert read_history(tmp_path)[-1]['iter'] == 3 and (tmp_path / 'grid.png').exists()


def test_a_run_on_mmagics_parts_resumes_and_prepares_images_without_its_config(photos, here):
    cli('train', PARTS, '--data', photos, '--work-dir', 'run', '--no-validate', '--cfg-options',
        'train_cfg.max_iters=1', 'train_cfg.total_batch=2', 'default_hooks.samples=None',
        'train_dataloader.dataset.pipeline.1.scale=(16,16)', 'model.generator.size=16')
    cli('train', 'run', '--resume', '--cfg-options', 'train_cfg.max_iters=2')
    cli('export', 'run', '--out', 'g.safetensors')
    cli('project', 'g.safetensors', photos / 'cat/0.png', '--out', 'z.npz', '--steps', 1)
    target = torch.tensor(np.asarray(Image.open('z.preview.png'))[:, :16]).permute(2, 0, 1)
    assert apis.nearest(target[None], apis.load_training_data('run'), 1).distances < 1e-4
    assert str(photos).encode() not in (here / 'run/iter_2.pth').read_bytes()


@pytest.mark.parametrize(
    'step', [dict(type='Flip', keys=['gt']),
             dict(type='Crop', keys=['gt'], crop_size=(16, 16))])
def test_mmagics_random_steps_are_refused_whatever_their_names(photos, step):
    cfg = apis.load_config(PARTS, photos).train_dataloader.dataset
    cfg.pipeline.insert(1, step)
    with pytest.raises(UserError, match=f"random step {step['type']}"):
        build_dataset(cfg)


def test_mmagics_discriminator_matches_classes_by_name(photos, here):
    others = write_pictures(here / 'others', ['ant/1.png', 'bee/1.png', 'cat/1.png'])
    rows = []
    for data, name, source in (photos, 'old', None), (others, 'new', 'old'):
        cfg = apis.load_config(
            'quickstart_conditional',
            data,
            options={
                'model.discriminator': dict(type='mmagic.BigGANDiscriminator', base_channels=4),
                'optim_wrapper.discriminator.optimizer.lr': 0,
                'train_cfg.max_iters': 1,
                'train_cfg.total_batch': 2,
                'train_cfg.imitation_steps': 0,
                'work_dir': name,
                'load_from': source
            })
        rows.append(apis.train(cfg, validate=False).model.discriminator.net.proj_y.weight)
    assert torch.equal(rows[0][0], rows[1][2])


def test_the_docs_snippet_runs(photos, here):
    code, = re.findall(r'```python\n(.*?)```', (ROOT / 'docs/mmagic.md').read_text(), re.S)
    (here / 'configs').symlink_to(ROOT / 'configs')
    exec(code.replace('Runner.from_cfg', 'cfg.train_cfg.max_iters = 1; Runner.from_cfg'), {})
    assert (here / 'work_dirs/in_mmagic/iter_1.pth').exists()
