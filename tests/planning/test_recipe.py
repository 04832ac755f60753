"""`custom`, as users run it, but on a tiny backbone."""
import json
import shutil
import socket
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, assert_same_run, cli, log_of, run, train_cli, train_tiny, write_pictures
from mmengine import Config

from stransgan_mm import apis
from stransgan_mm.datasets import DataDescription
from stransgan_mm.engine import GANRunner
from stransgan_mm.planning import Launch, resolve
from stransgan_mm.planning.model_sizes import MODEL_SIZES, suitable_size
from stransgan_mm.registry import MODELS
from stransgan_mm.storage.checkpoint import read_checkpoint

pytestmark = pytest.mark.usefixtures('here')
FEATURES = 'model.extra_discriminators.features'
DATA = ('--data', 'photos', '--size', 32)


@pytest.fixture
def local(here, backbone):
    """Options that stand in for the two downloads."""
    write_pictures(here / 'photos',
                   [f'{name}/{i}.png' for name in ('cat', 'dog') for i in range(3)])
    return [
        *(f'{FEATURES}.discriminator.{key}={value}' for key, value in backbone().items()),
        'val_evaluator.extractor.type=Pixels', 'val_evaluator.num_samples=4',
        'default_hooks.curves=None', 'default_hooks.samples.side=2', 'model.precision=fp32',
        'randomness.seed=1'
    ]


def first_run(local, *flags, iterations=2):
    train_cli(
        'custom',
        *DATA,
        '--model',
        'tiny',
        *flags,
        options=[*local, f'train_cfg.max_iters={iterations}'])


def refusal(capsys, *arguments, options=()):
    with pytest.raises(SystemExit) as stop:
        train_cli(*arguments, options=options)
    return str(stop.value) + capsys.readouterr().err


def test_it_trains_resumes_exactly_and_exports(local):
    first_run([*local, 'default_hooks.checkpoint.interval=2'], iterations=4)
    assert 'model_size=tiny' in log_of('work_dirs/custom') and 'on a frozen test_resnet' in log_of(
        'work_dirs/custom')
    train_cli('work_dirs/custom', '--resume', 'work_dirs/custom/iter_2.pth', '--work-dir', 'again')
    assert_same_run('work_dirs/custom', 'again')
    assert b'backbones' not in Path('again/iter_4.pth').read_bytes()

    cli('export', 'again', '--out', 'g.onnx')
    generator, noise, label = apis.load_generator('again'), torch.randn(2, 64), torch.tensor([0, 1])
    images, = onnxruntime.InferenceSession('g.onnx').run(
        None, dict(noise=noise.numpy(), label=label.numpy()))
    np.testing.assert_allclose(images, generator(noise, label), atol=1e-4)


def test_two_ranks_share_the_heads_groups_and_agree_on_a_budget(local):
    spy = ["custom_imports=dict(imports=['plugins'])", "custom_hooks=[dict(type='Spy')]"]
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        port = str(probe.getsockname()[1])
    run('dist_train.sh',
        'custom',
        2,
        *DATA,
        '--model',
        'tiny',
        '--minutes',
        0.05,
        '--work-dir',
        'run',
        '--cfg-options',
        *local,
        *spy,
        env=dict(PORT=port, PYTHONPATH=str(TINY.parent)))
    first, second = (torch.load(f'run/rank{rank}.pt', weights_only=True) for rank in (0, 1))
    torch.testing.assert_close(first['state'], second['state'], rtol=0, atol=0)
    assert 'should have groups' not in log_of('run')


def test_a_resume_refuses_another_model_discriminator_or_backbone(local, backbone, capsys):
    first_run(local)
    for change, message in [
        ('model_size=small', "model_size was 'tiny' and is now 'small'"),
        (f'{FEATURES}=None', "discriminator 'features' is gone"),
        (f'{FEATURES}.discriminator.stages=[1,2]', 'stages was'),
        (f"{FEATURES}.discriminator.weights={backbone(seed=1)['weights']}", 'not those that'),
    ]:
        assert message in refusal(capsys, 'custom', '--resume', options=[change])
    moved = shutil.copy(backbone()['weights'], 'moved.safetensors')
    train_cli(
        'custom',
        '--resume',
        options=[f'{FEATURES}.discriminator.weights={moved}', 'train_cfg.max_iters=3'])
    assert read_checkpoint('work_dirs/custom')['meta']['iter'] == 3


def test_a_score_by_the_backbone_is_refused_in_training_and_flagged_ever_after(
        local, backbone, capsys):
    settings = backbone()
    timm = dict(type='Timm', size=32, model=settings['backbone'], weights=settings['weights'])
    same = f'val_evaluator.extractor={timm}'
    assert 'trains against (test_resnet' in refusal(capsys, 'custom', *DATA, options=[*local, same])
    assert not list(Path().rglob('*.pth'))

    first_run(local)
    train_cli(
        'custom_offline',
        *DATA,
        '--no-validate',
        options=['load_from=work_dirs/custom', 'train_cfg.max_iters=1'])
    cli('export', 'work_dirs/custom_offline', '--out', 'g.safetensors')
    for extractor, flagged in ([same], ['fd_test_resnet_r160_in1k_32px']), ([], None):
        cli('test', 'custom_offline', 'g.safetensors', *DATA[:2], '--out', 's.json',
            '--cfg-options', 'val_evaluator.num_samples=4', *extractor)
        assert json.loads(Path('s.json').read_text())['protocol'].get('trained_against') == flagged
        assert ('NOT TO BE TRUSTED' in capsys.readouterr().out) == bool(flagged)


def test_without_a_network_it_stops_before_the_data_and_names_the_choices(here):
    with socket.socket() as closed:  # It is bound and does not listen, so it refuses.
        closed.bind(('127.0.0.1', 0))
        env = dict(
            HF_ENDPOINT=f'http://127.0.0.1:{closed.getsockname()[1]}', HF_HOME=str(here / 'hub'))
        output = run('train.py', 'custom', '--data', 'not there', code=1, env=env)
        assert 'Retry' not in output and 'Traceback' not in output
        assert 'custom_offline' in output and f'{FEATURES}.discriminator.weights' in output
        write_pictures(here / 'photos', ['1.png', '2.png'])
        assert 'Dry run' in run('train.py', 'custom_offline', *DATA, '--dry-run', env=env)

        env['HF_HOME'] = str(here / 'photos/1.png/hub')  # Not even root can write below a file.
        assert 'Point HF_HOME' in run('train.py', 'custom', *DATA, code=1, env=env)


def test_growing_keeps_the_heads_and_the_very_pictures(local):
    first_run(local, '--size', 64)
    options = dict(pair.split('=') for pair in local[:3]) | {
        'load_from': 'work_dirs/custom',
        'work_dir': 'grown',
        'model.precision': 'fp32'
    }
    runner = GANRunner.from_cfg(apis.load_config('custom', 'photos', 128, options))
    runner.load_or_resume()
    old, new = read_checkpoint('work_dirs/custom')['state_dict'], runner.model.state_dict()
    assert runner.plan.config['model_size'] == 'tiny'
    assert runner.train_loop.schedule.warmup_iters == 100
    assert all(torch.equal(old[key], new[key]) for key in old if key.startswith('extra'))
    inputs = runner.model.draw_inputs(2)
    enlarged = F.interpolate(apis.load_generator('work_dirs/custom')(*inputs), 128, mode='bilinear')
    torch.testing.assert_close(runner.model.generator(*inputs), enlarged)


@pytest.mark.parametrize('name', MODEL_SIZES)
@pytest.mark.parametrize('side', [8, 32, 128, 1024])
def test_every_model_size_builds_at_every_image_size(name, side):
    cfg = Config(
        resolve(
            apis.load_config('custom', size=side, options=dict(model_size=name)),
            Launch('describe')).config)
    g, d = (MODELS.build(cfg.model[player]).to('meta') for player in ('generator', 'discriminator'))
    images = g(torch.zeros(4, g.noise_size, device='meta'))
    assert images.shape == (4, 3, side, side) and d(images).shape == (4, 1)


@pytest.mark.parametrize('gpu, images, side, minutes, expected', [
    (False, 3000, 256, 1, 'tiny'),
    (False, 3000, 128, 30, 'small'),
    (False, 3000, 64, 600, 'medium'),
    (True, 200, 128, 600, 'small'),
    (True, 3000, 128, 600, 'medium'),
    (True, 50_000, 128, 600, 'large'),
    (True, 50_000, 1024, 60, 'medium'),
])
def test_the_size_follows_the_device_the_images_and_the_time(gpu, images, side, minutes, expected,
                                                             monkeypatch):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: gpu)
    assert suitable_size(DataDescription(side, side, 3, [], {}, images=images), minutes) == expected


def planned(data='photos', **options):
    return Config(resolve(apis.load_config('custom_offline', data, 32, options)).config)


def test_rates_follow_the_width_and_what_the_user_sets_is_kept(local):
    rates = [
        planned(model_size=name).optim_wrapper.generator.optimizer.lr * size.width
        for name, size in MODEL_SIZES.items()
    ]
    assert rates == pytest.approx([rates[0]] * 4, rel=0.06)
    cfg = planned(
        **{
            'optim_wrapper.generator.optimizer.lr': 1,
            'model.generator.widths': 200,
            'model.augment.target': 0.5,
            'train_cfg.max_iters': 7
        })
    assert (cfg.optim_wrapper.generator.optimizer.lr, cfg.model_size,
            cfg.model.augment.target) == (1, 'medium', 0.5)
    assert 'budget_minutes' not in cfg.train_cfg and planned().train_cfg.budget_minutes == 10


def test_few_images_get_augmentation(local):
    assert planned().model.augment.type == 'ADA'
    assert 'augment' not in planned('builtin:fashion-mnist').model


@pytest.mark.parametrize('arguments, message', [
    (['custom_offline', '--model', 'huge'], 'Choose from: auto, large, medium, small, tiny'),
    (['custom_offline', '--minutes', 0], 'must be a number above 0'),
    (['custom_offline', '--minutes', 'nan'], 'must be a number above 0'),
    (['custom_offline', '--minutes', 1, '--cfg-options', 'train_cfg.max_iters=1'], 'not both'),
    (['custom_offline', '--model', 'large', '--cfg-options', 'model.generator.widths=8'
      ], 'Leave --model out'),
    (['quickstart', '--model', 'small'], 'is for custom'),
    (['quickstart', '--cfg-options', 'train_cfg.budget_minutes=1'], 'Set one to None'),
    (['custom', '--cfg-options', f'{FEATURES}.wieght=1'], "Did you mean 'weight'"),
    (['custom', '--cfg-options', 'model.extra_discriminators.featurs.weight=1'
      ], "Did you mean 'features'"),
    (['custom', '--cfg-options', 'optim_wrapper.features=None'], 'needs an optimiser'),
    (['custom', '--cfg-options', 'optim_wrapper.features.optimizer.lrr=1'], "Did you mean 'lr'"),
    (['custom', '--cfg-options', f'{FEATURES}.discriminator.backbone=nonesuch'
      ], 'no pretrained model of that name'),
    (['custom', '--cfg-options', f'{FEATURES}.discriminator.weights=gone.pth'
      ], 'gone.pth is not a file'),
])
def test_mistakes_are_named(arguments, message, local, capsys):
    assert message in refusal(capsys, arguments[0], *DATA, *arguments[1:])
    assert not list(Path().rglob('*.pth'))


@pytest.mark.parametrize('has_signs', [False, True])
def test_the_log_says_once_when_there_are_too_few_images(tmp_path, has_signs):
    hook = dict(sure_r=-2 if has_signs else 1, least_epochs=0, patience=2)
    train_tiny(
        tmp_path, {
            'default_hooks.overfitting': hook,
            'model.augment.max_p': 0.1 if has_signs else 1,
            'train_cfg.max_iters': 10
        },
        validate=False)
    for sign in 'memorising your 5,000 images', 'ADA is at its cap of 0.1':
        assert log_of(tmp_path).count(sign) == has_signs


def test_adas_cap_is_reported_as_soon_as_it_is_logged(tmp_path):
    train_tiny(tmp_path, {'model.augment.max_p': 0.1, 'train_cfg.max_iters': 10}, validate=False)
    assert 'ADA is at its cap' in log_of(tmp_path)


def test_an_early_grid_comes_by_the_clock(tmp_path):
    train_tiny(tmp_path, {'default_hooks.samples.first_seconds': 1e-6}, validate=False)
    assert [int(path.stem[5:]) for path in sorted(tmp_path.glob('samples/*'))] == [1, 4, 8]
