"""OpenMMLab's habits work, or are refused in one line that says what to use."""
import pytest
import torch
from helpers import QUICK, TINY, assert_same_run, contents, fault, log_of, train_tiny
from mmengine import Config

from stransgan_mm import apis
from stransgan_mm.config import parse_options
from stransgan_mm.errors import UserError
from stransgan_mm.registry import RUNNERS
from stransgan_mm.storage.checkpoint import read_checkpoint
from stransgan_mm.storage.history import read_history

STOCK_LOGGER = {'default_hooks.logger': dict(type='LoggerHook', interval=2)}


def test_each_iterations_values_reach_the_message_hub(tmp_path):
    runner = train_tiny(tmp_path, {
        'custom_imports': dict(imports=['plugins']),
        'custom_hooks': [dict(type='HubReader')]
    })
    seen = next(hook.seen for hook in runner.hooks if hasattr(hook, 'seen'))
    assert len(seen) == 8
    for scalars, outputs in seen:
        for name in 'loss_g', 'loss_d', 'grad_norm_g', 'grad_norm_d':
            assert scalars[f'train/{name}'] == outputs[name].item() > 0
        assert (scalars['train/generator.lr'], scalars['train/discriminator.lr']) == pytest.approx(
            (0.001, 0.008))
    assert runner.message_hub.get_scalar('val/fd_pixels4').current() == read_history(
        tmp_path)[-1]['val/fd_pixels4']


def test_the_gradient_norm_is_the_one_before_clipping(tmp_path):
    options = {
        'optim_wrapper.generator.optimizer': dict(type='SGD', lr=1),
        'train_cfg.max_iters': 1
    }
    weights = []
    for name, more in dict(
            still={
                'optim_wrapper.generator.optimizer.lr': 0
            },
            free={},
            clipped={
                'optim_wrapper.generator.clip_grad': dict(max_norm=0.01)
            }).items():
        model = train_tiny(tmp_path / name, options | more, validate=False).model
        weights.append(torch.nn.utils.parameters_to_vector(model.generator.parameters()).detach())
    norm = read_history(tmp_path / 'clipped')[0]['train/grad_norm_g']
    assert [(each - weights[0]).norm().item()
            for each in weights[1:]] == pytest.approx([norm, 0.01], rel=1e-3)


def test_the_hub_keeps_a_bounded_history(tmp_path):
    hub = train_tiny(tmp_path, {'train_cfg.max_iters': 1}).message_hub
    for i in range(1500):
        hub.update_later({'train/x': torch.tensor(i)})
    assert hub.get_scalar('train/x').data[0].tolist() == list(range(500, 1500))


def test_mmengines_logger_and_log_processor_work_and_the_history_goes_on(trained, tmp_path):
    train_tiny(tmp_path, {**STOCK_LOGGER, 'log_processor.num_digits': 2, 'train_cfg.max_iters': 6})
    line = next(line for line in log_of(tmp_path).splitlines() if 'Iter(train) [4/6]' in line)
    assert all(
        part in line for part in ('generator.lr: 1.00e-03', 'eta:', 'loss_g:', 'grad_norm_d:'))
    assert 'Iter(val)' in log_of(tmp_path)
    for ours, usual in zip(read_history(tmp_path), read_history(trained), strict=True):
        assert ours | {'train/images_per_second': 0} == usual | {'train/images_per_second': 0}


@pytest.mark.parametrize('logger', [STOCK_LOGGER, {'default_hooks.logger': None}])
def test_health_is_checked_under_any_logger(tmp_path, logger):
    with pytest.raises(UserError, match='diverged'):
        train_tiny(tmp_path, {**fault('nan', 0), **logger})


def test_early_stopping_sees_the_score(tmp_path):
    hook = dict(type='EarlyStoppingHook', monitor='fd_pixels4', rule='less', stopping_threshold=1e9)
    assert train_tiny(tmp_path, dict(custom_hooks=[hook])).iter == 4


@pytest.mark.parametrize('recipe', [{}, QUICK], ids=['adam', 'soap'])
def test_paramwise_settings_apply_and_resume(recipe, tmp_path):
    options = recipe | parse_options([
        "optim_wrapper.generator.paramwise_cfg.custom_keys={'norm': dict(lr_mult=0,decay_mult=0)}",
        'param_scheduler=dict(type=LinearLR,start_factor=0.1,by_epoch=False,end=7)',
        'train_dataloader.persistent_workers=True', 'val_dataloader.persistent_workers=True'
    ])
    train_tiny(tmp_path / 'whole', options | {'train_cfg.max_iters': 4})
    train_tiny(tmp_path / 'parts', options | {'train_cfg.max_iters': 2})
    train_tiny(tmp_path / 'parts', {'resume': 'auto', 'train_cfg.max_iters': 4})
    assert_same_run(tmp_path / 'whole', tmp_path / 'parts')
    rates = [read_history(tmp_path / name)[-1]['train/lr_g'] for name in ('whole', 'parts')]
    assert rates[0] == rates[1] == pytest.approx(0.001 * (0.1 + 0.9 * 3 / 6))
    old, new = (read_checkpoint(tmp_path / f'parts/iter_{i}.pth')['state_dict'] for i in (2, 4))
    for key in (key for key in old if key.startswith('generator.stages') and 'weight' in key):
        assert torch.equal(old[key], new[key]) == ('norm' in key)


@pytest.mark.parametrize('how', ['load_from', 'resume'])
@pytest.mark.parametrize('verb', ['val', 'test'])
def test_a_runner_scores_a_run_and_leaves_it_alone(copy, how, verb):
    cfg = Config.fromfile(TINY)
    cfg.work_dir, cfg.load_from, cfg.resume = str(copy), str(copy / 'iter_4.pth'), how == 'resume'
    before = contents(copy)
    scores = getattr(RUNNERS.build(cfg), verb)()
    assert scores == apis.evaluate(apis.load_config(TINY), copy / 'iter_4.pth').scores
    assert before.items() <= contents(copy).items() and len(list(copy.rglob('*.pth'))) == 4


def test_a_runner_scores_before_and_after_it_trains(trained, tmp_path):
    cfg = apis.load_config(TINY, options={'work_dir': str(tmp_path), 'train_cfg.max_iters': 6})
    runner = RUNNERS.build(cfg)
    untrained = runner.val()
    runner.train()
    assert_same_run(trained, tmp_path)
    assert runner.val()['fd_pixels4'] == read_history(trained)[-1]['val/fd_pixels4']
    assert runner.val() != untrained


@pytest.mark.parametrize('text, advice', [
    ('optim_wrapper = dict(generator=dict(accumulative_counts=4))', 'train_cfg.total_batch'),
    ("optim_wrapper = dict(generator=dict(type='OptimWrapper'))", 'GANOptimWrapper'),
    ("optim_wrapper = dict(generator=dict(type='AmpOptimWrapper'))", '--amp'),
    ("optim_wrapper = dict(constructor='MultiOptimWrapperConstructor')",
     'GANOptimWrapperConstructor'),
    ("model_wrapper_cfg = dict(type='MMSeparateDistributedDataParallel')", 'remove it'),
    ('log_processor = dict(window_size=50)', 'logger.type=LoggerHook'),
    ('log_processor = dict(by_epoch=True)', 'by_epoch=False'),
    ('auto_scale_lr = dict(enable=True, base_batch_size=8)', 'train_cfg.total_batch'),
    ('compile = True', 'model.compile'),
    ("default_hooks = dict(checkpoint=dict(type='CheckpointHook'))", 'GANCheckpointHook'),
    ("custom_hooks = [dict(type='EMAHook')]", 'model.ema'),
    ("train_dataloader = dict(sampler=dict(type='InfiniteSampler'))", 'SeekableSampler'),
    ('from_scratch = None', 'preset=paper'),
])
def test_a_habit_that_cannot_work_is_refused_with_what_to_use(here, text, advice):
    (here / 'mine.py').write_text(f"_base_ = ['{TINY}']\n{text}")
    with pytest.raises(UserError, match=advice) as refusal:
        apis.train(apis.load_config('mine.py'))
    assert '\n' not in str(refusal.value) and not (here / 'work_dirs').exists()


def test_a_gan_learns(tmp_path):
    """The quickstart, for some seconds. A wrong sign, or a network that is not updated, fails."""
    options = {
        'work_dir': str(tmp_path),
        'train_cfg.max_iters': 120,
        'randomness.seed': 0,
        'val_evaluator.num_samples': 300,
        'default_hooks.curves': None
    }
    runner = RUNNERS.build(apis.load_config('quickstart', options=options))
    before = runner.val()['fd_pixels']
    runner.train()
    assert read_history(tmp_path)[-1]['val/fd_pixels'] < 0.3 * before
