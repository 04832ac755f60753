import re

import pytest
import torch
from helpers import CONFIGS, ROOT, TINY, log_of, train_tiny, write_pictures
from mmengine import Config

from stransgan_mm.analysis.complexity import complexity
from stransgan_mm.apis import load_config, train
from stransgan_mm.config import parse_options
from stransgan_mm.engine import GANOptimWrapperConstructor
from stransgan_mm.errors import UserError
from stransgan_mm.models import GroupedAttention
from stransgan_mm.planning import Launch, resolve
from stransgan_mm.registry import MODELS

ALL = sorted(
    path for path in (ROOT / 'configs').glob('*/*.py')
    if path.parent.name not in ('_base_', 'mmagic'))
KINDS = ['GlobalAttention', 'GridAttention', 'MultiAxisAttention', 'SwinAttention']


def planned(path, **options):
    """The config as a run on its own data would have it."""
    return Config(resolve(load_config(path, **options), Launch('describe')).config)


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
    assert [name for name in still if not name.endswith('bias')] == []


@pytest.mark.parametrize('path', ALL, ids=lambda path: path.stem)
def test_every_config_builds_and_its_components_train(path, monkeypatch, backbone):
    cfg = planned(path)
    for extra in filter(None, cfg.model.get('extra_discriminators', {}).values()):
        extra.discriminator.update(backbone(), size=32)
    with monkeypatch.context() as patch:  # Full size, without the time to draw the weights.
        for name in 'trunc_normal_', 'orthogonal_', 'kaiming_uniform_':
            patch.setattr(torch.nn.init, name, lambda tensor, *_, **__: tensor)
        patch.setattr(torch, 'randn', torch.empty)
        MODELS.build(cfg.model.generator), MODELS.build(cfg.model.discriminator)
    assert_trains(shrink(cfg))


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('path', sorted(CONFIGS.glob('*.py')), ids=lambda path: path.stem)
def test_one_override_swaps_the_attention(path, kind):
    cfg = planned(path, options=parse_options([f'model.generator.attention.type={kind}']))
    cfg.model.generator.widths = 8
    if kind == 'GlobalAttention' and path.stem.startswith('ffhq256'):
        with pytest.raises(UserError, match='GlobalAttention at 256x256'):
            MODELS.build(cfg.model.generator)
        return
    layers = [
        m for m in MODELS.build(cfg.model.generator).modules() if isinstance(m, GroupedAttention)
    ]
    assert {type(layer).__name__ for layer in layers if layer.side >= 16} == {kind}


ROWS = dict(GridAttention='grid', MultiAxisAttention='multiaxis', GlobalAttention='trans')


@pytest.mark.parametrize('kind', ROWS)
@pytest.mark.parametrize('name', ['celeba64', 'cifar10', 'ffhq256', 'ffhq256_strans-d'])
def test_the_one_override_gives_the_papers_row(name, kind):
    swapped = load_config(name, options={'model.generator.attention.type': kind})
    found = resolve(swapped, Launch('describe')).networks['generator']
    expected = dict(GridAttention=16, MultiAxisAttention='balanced').get(kind)
    assert found['attention'].get('window_size') == expected
    if (row := ROOT / f'configs/ablations/{name}_attn-{ROWS[kind]}.py').exists():
        assert found == resolve(load_config(row), Launch('describe')).networks['generator']


@pytest.mark.parametrize('kind, gflop', [('SwinAttention', 62.9), ('GridAttention', 84.9),
                                         ('MultiAxisAttention', 81)])
def test_the_override_has_the_rows_flops_by_any_route(kind, gflop, tmp_path):
    (tmp_path / 'mine.py').write_text(
        f"_base_ = ['{CONFIGS}/ffhq256.py']\n"
        f"model = dict(generator=dict(attention=dict(type='{kind}')))")
    plain = Config.fromfile(tmp_path / 'mine.py')
    assert plain.model == load_config(
        'ffhq256', options={
            'model.generator.attention.type': kind
        }).model
    counts = complexity(MODELS.build(plain.model.generator), torch.zeros(1, 256))
    assert counts['flops'] / 1e9 == pytest.approx(gflop, rel=0.01)


def test_a_window_that_the_user_gives_wins_and_the_plan_shows_each_stage(tmp_path):
    attention = 'model.generator.attention'
    cfg = load_config(
        'ffhq256', options={
            f'{attention}.type': 'GridAttention',
            f'{attention}.window_size': 8
        })
    assert resolve(cfg, Launch('describe')).networks['generator']['attention']['window_size'] == 8
    with pytest.raises(UserError, match='Set it whole'):
        planned('ffhq256', options={f'{attention}.window_size.0': 8})
    train_tiny(tmp_path, {f'{attention}.type': 'GridAttention', 'train_cfg.max_iters': 1})
    for line in '8x8: GlobalAttention, 64 tokens', '16x16: GridAttention, window 16':
        assert line in log_of(tmp_path)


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


def test_the_list_of_shipped_configs_is_complete():
    """A config that is missing there counts as the user's, so an upgrade could change a run."""
    listed = (ROOT / 'configs/shipped.txt').read_text().split()
    assert sorted(listed) == sorted(
        str(path.relative_to(ROOT / 'configs')) for path in (ROOT / 'configs').rglob('*.py'))


@pytest.mark.parametrize('text, value', [
    ("dict(type='AdaBN',group_size=2)", dict(type='AdaBN', group_size=2)),
    ('dict(type=AdaBN, on=true, place=config-a)', dict(type='AdaBN', on=True, place='config-a')),
    ('[dict(a=(1,-2e-3)),{b:None}]', [dict(a=(1, -0.002)), dict(b=None)]),
    ('verdict(s)/cats', 'verdict(s)/cats'),
])
def test_dictionaries_are_read_with_or_without_the_shells_quotes(text, value):
    assert parse_options([f'key={text}']) == dict(key=value)


@pytest.mark.parametrize('text', ["dict(a=open('x', 'w'))", 'dict(a=1', 'dict(**b)'])
def test_an_option_runs_nothing(text):
    with pytest.raises(UserError, match='cannot be read'):
        parse_options([f'key={text}'])


def test_a_dictionary_merges_unless_it_names_a_type():
    cfg = load_config(
        TINY,
        options=parse_options([
            'model.ema=dict(rampup=0.5)', 'model.generator.norm=dict(type=AdaLN)',
            'randomness=dict(_delete_=True,deterministic=True)'
        ]))
    assert cfg.model.ema == dict(half_life_kimg=0.05, standing_batches=2, rampup=0.5)
    assert (cfg.model.generator.norm, cfg.randomness) == (dict(type='AdaLN'),
                                                          dict(deterministic=True))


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
    ('model.generator.attention.type=Local',
     'Choose from: GlobalAttention, GridAttention, MultiAxisAttention, (RowAttention, )?Swin'),
    ('model.loss.type=WGAN', 'Choose from: HingeLoss, NonSaturatingLoss, RelativisticLoss'),
    ('model.updates=alternate', "'alternating'\\? Choose from: alternating, simultaneous"),
    ('model.generator.attention.type=AdaIN', 'AdaIN cannot stand in .*GridAttention'),
    ('preset=big', 'Choose from: hybrid, paper'),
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
def test_custom_paper_follows_the_data_at_every_size(tmp_path, size):
    photos = write_pictures(tmp_path, ['cats/1.png', 'cats/2.png', 'dogs/1.png'])
    plan = resolve(load_config(CONFIGS / 'custom_paper.py', photos, size))
    cfg = Config(plan.config)
    assert 'model.generator.num_classes=2' in plan.notes['Chosen from the data']
    assert cfg.model.regularizers.r1.gamma == pytest.approx(0.0002 * size**2 / 64)
    g, d = (MODELS.build(cfg.model[name]).to('meta') for name in ('generator', 'discriminator'))
    labels = torch.zeros(1, dtype=torch.long, device='meta')
    images = g(torch.zeros(1, 256, device='meta'), labels)
    assert images.shape == (1, 3, size, size) and d(images, labels).shape == (1, 1)


def test_what_the_user_sets_is_kept(tmp_path):
    photos = write_pictures(tmp_path, ['cats/1.png', 'dogs/1.png'])
    cfg = load_config(
        CONFIGS / 'custom_paper.py', photos, 32, {
            'model.regularizers.r1.gamma': 5,
            'model.generator.attention.window_size': 8,
            'model.generator.num_classes': 0
        })
    cfg = Config(resolve(cfg).config)
    assert cfg.model.regularizers.r1.gamma == 5 and cfg.model.generator.num_classes == 0
    assert cfg.model.generator.attention == dict(type='SwinAttention', window_size=8)
