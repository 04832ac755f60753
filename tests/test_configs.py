import re

import pytest
import torch
from helpers import CONFIGS, ROOT, TINY, train_tiny, write_pictures

from stransgan_mm.apis import load_config, train
from stransgan_mm.config import check_config, fit_to_data, parse_options
from stransgan_mm.config.fit import follow_networks
from stransgan_mm.datasets import ImageDataset
from stransgan_mm.engine import GANOptimWrapperConstructor
from stransgan_mm.errors import UserError
from stransgan_mm.models import GroupedAttention
from stransgan_mm.registry import MODELS

ALL = sorted(
    path for path in (ROOT / 'configs').glob('*/*.py')
    if path.parent.name not in ('_base_', 'mmagic'))
KINDS = ['GlobalAttention', 'GridAttention', 'MultiAxisAttention', 'SwinAttention']


def shrink(cfg):
    """The config's components, in narrow networks at 32x32."""
    g, d = cfg.model.generator, cfg.model.discriminator
    g.update(
        size=32,
        out_channels=3,
        widths=[16, 16, 8],
        noise_size=8,
        class_dim=4,
        upsamplers=['bilinear', 'pixel_shuffle'])
    d.update(size=32, in_channels=3)
    d.update(
        dict(channels=2, attention_at=16) if d.type == 'BigGANDiscriminator' else dict(
            max_channels=8))
    if g.get('num_classes'):
        g.num_classes = d.num_classes = 3
    return cfg


def assert_trains(cfg):
    model = MODELS.build({**cfg.model, 'precision': 'fp32'})
    wrappers = GANOptimWrapperConstructor(cfg.optim_wrapper)(model)
    before = {
        name: weight.clone()
        for name, weight in model.named_parameters()
        if weight.requires_grad
    }
    for _ in range(3):
        batch = dict(
            img=torch.randint(256, (4, 3, 32, 32), dtype=torch.uint8), label=torch.arange(4) % 3)
        log = model.train_step([batch], wrappers)
        assert all(value.isfinite() for value in log.values())
        assert not any(value for name, value in log.items() if name.startswith('skipped'))
    still = [
        name for name, weight in before.items() if torch.equal(weight, model.get_parameter(name))
    ]
    # A norm cancels the bias before it, and some losses ignore the logit's offset.
    assert not [
        name for name in still if not name.endswith('bias') and 'parametrizations' not in name
    ]


@pytest.mark.parametrize('path', ALL, ids=lambda path: path.stem)
def test_every_config_builds_and_its_components_train(path, monkeypatch):
    cfg = load_config(path)
    check_config(cfg)
    with monkeypatch.context() as patch:  # Full size, without the time to draw the weights.
        for name in 'trunc_normal_', 'orthogonal_', 'kaiming_uniform_':
            patch.setattr(torch.nn.init, name, lambda tensor, *_, **__: tensor)
        patch.setattr(torch, 'randn', torch.empty)
        MODELS.build(cfg.model.generator), MODELS.build(cfg.model.discriminator)
    assert_trains(shrink(cfg))


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('path', sorted(CONFIGS.glob('*.py')), ids=lambda path: path.stem)
def test_one_override_swaps_the_attention(path, kind):
    cfg = load_config(path, options=parse_options([f'model.generator.attention.type={kind}']))
    check_config(cfg)
    cfg.model.generator.widths = 8
    if kind == 'GlobalAttention' and path.stem.startswith('ffhq256'):
        with pytest.raises(UserError, match='GlobalAttention at 256x256'):
            MODELS.build(cfg.model.generator)
        return
    if path.stem.startswith('custom'):
        cfg.model.generator.size = 128
    layers = [
        m for m in MODELS.build(cfg.model.generator).modules() if isinstance(m, GroupedAttention)
    ]
    assert {type(layer).__name__ for layer in layers if layer.side >= 16} == {kind}


@pytest.mark.parametrize('kind', KINDS)
def test_every_attention_trains_in_both_networks_with_r1(kind):
    options = {
        f'model.{network}.attention.type': kind
        for network in ('generator', 'discriminator')
    }
    assert_trains(shrink(load_config(CONFIGS / 'celeba64_strans-d.py', options=options)))


@pytest.mark.parametrize('loss', ['NonSaturatingLoss', 'HingeLoss', 'RelativisticLoss'])
@pytest.mark.parametrize('config', ['cifar10', 'imagenet128', 'celeba64_strans-d'])
def test_losses_regularisers_and_augmentations_combine(config, loss):
    assert_trains(
        shrink(
            load_config(
                CONFIGS / f'{config}.py',
                options={
                    'model.generator.num_classes':
                    3,
                    'model.generator.norm.type':
                    'AdaLN',
                    'model.loss.type':
                    loss,
                    'model.augment': [dict(type='ADA', fixed_p=0.5),
                                      dict(type='DiffAugment')],
                    'model.regularizers':
                    dict(
                        r1=dict(type='R1', interval=2),
                        r2=dict(type='R2'),
                        bcr=dict(type='BCR', interval=3)),
                })))


def test_the_table_of_configs_is_complete():
    listed = set(re.findall(r'\]\(([\w/-]+\.py)\)', (ROOT / 'configs/README.md').read_text()))
    assert listed == {str(path.relative_to(ROOT / 'configs')) for path in ALL}


def test_options_are_read_as_typed():
    assert parse_options([
        'a=1e-4', 'b=true', 'c=None', 'd=[1,2]', 'e=[Grid,Swin]', 'f=my photos/a, b', 'g=two words',
        'h=1,2', 'i={"type":"ADA"}', 'j=config-b'
    ]) == dict(
        a=1e-4,
        b=True,
        c=None,
        d=[1, 2],
        e=['Grid', 'Swin'],
        f='my photos/a, b',
        g='two words',
        h=(1, 2),
        i=dict(type='ADA'),
        j='config-b')
    cfg = load_config(CONFIGS / 'ffhq256.py', options={'model.generator.widths.0': 4})
    assert cfg.model.generator.widths == [4, 512, 512, 512, 128]


@pytest.mark.parametrize('option, message', [
    ('trian_cfg.max_iters=1', "Did you mean 'train_cfg'"),
    ('train_cfg.max_iter=1', "Did you mean 'max_iters'"),
    ('model.generator.attention.type=SwinAtention', "Did you mean 'SwinAttention'"),
    ('model.generator.attention.window=4', "Did you mean 'window_size'"),
    ('model.generator.atention.type=GridAttention', "Did you mean 'attention'"),
    ('model.regularizers.R1.gamma=1', "has no type"),
    ('model.ema.half_life=1', "Did you mean 'half_life_kimg'"),
    ('model.loss.weight=1', "Unknown setting 'weight'"),
    ('default_hooks.checkpont.interval=1', "Did you mean 'checkpoint'"),
    ('optim_wrapper.generator.optimizer.lrr=1', "Did you mean 'lr'"),
    ('optim_wrapper.generator.lr=1', "Unknown setting 'lr'"),
    ('optim_wrapper.optimizer.lr=1', "Unknown setting 'optimizer'"),
    ('train_dataloader.batchsize=1', "Did you mean 'batch_size'"),
    ('train_dataloader.dataset.crop=centre', "Did you mean 'center'"),
    ('val_evaluator.metrics=[FrechetDistanse]', "Did you mean 'FrechetDistance'"),
    ('val_evaluator.extractor.type=Pixel', "Did you mean 'Pixels'"),
    ('param_scheduler.type=ConstantLR', 'by_epoch=False'),
    ('randomness.sed=1', "Did you mean 'seed'"),
    ('randomness.seed=-1', 'whole number'),
    ('train_cfg.max_iters=many', 'whole number'),
    ('train_cfg.max_iters.x=1', 'has no setting'),
    ('model.generator.widths.7=1', 'not an index'),
    ('model.generator.size=32', 'but the data'),
    ('model.generator.num_classes=4', 'has 10'),
    ('default_hooks.checkpoint.save_best=fid', 'fd_pixels4'),
])
def test_mistakes_are_named_before_training(tmp_path, option, message):
    with pytest.raises(UserError, match=message):
        train_tiny(tmp_path, parse_options([option]))
    assert not list(tmp_path.glob('*.pth'))


def test_a_mistyped_section_in_a_file_is_named(tmp_path):
    path = tmp_path / 'mine.py'
    path.write_text(f'_base_ = [{str(TINY)!r}]\nhelper = 3\ntrain_cgf = dict(max_iters=1)\n')
    with pytest.raises(UserError, match="Did you mean 'train_cfg'"):
        train(load_config(path))


@pytest.mark.parametrize('size', [32, 64, 128, 256, 512, 1024])
def test_custom_follows_the_data_at_every_size(tmp_path, size):
    photos = write_pictures(tmp_path, ['cats/1.png', 'cats/2.png', 'dogs/1.png'])
    cfg = load_config(CONFIGS / 'custom.py', photos, size)
    follow_networks(cfg)
    choices = fit_to_data(cfg, ImageDataset(photos, size))
    assert 'model.generator.num_classes=2' in choices
    assert cfg.model.regularizers.r1.gamma == pytest.approx(0.0002 * size**2 / 64)
    g, d = (MODELS.build(cfg.model[name]).to('meta') for name in ('generator', 'discriminator'))
    labels = torch.zeros(1, dtype=torch.long, device='meta')
    images = g(torch.zeros(1, 256, device='meta'), labels)
    assert images.shape == (1, 3, size, size) and d(images, labels).shape == (1, 1)


def test_what_the_user_sets_is_kept(tmp_path):
    photos = write_pictures(tmp_path, ['cats/1.png', 'dogs/1.png'])
    cfg = load_config(CONFIGS / 'custom.py', photos, 32, {
        'model.regularizers.r1.gamma': 5,
        'model.generator.num_classes': 0
    })
    fit_to_data(cfg, ImageDataset(photos, 32))
    assert cfg.model.regularizers.r1.gamma == 5 and 'norm' not in cfg.model.generator
