"""What a resume keeps, what it takes from the user, and where it goes on."""
import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import (
    ROOT,
    TINY,
    assert_same_run,
    checkpoints,
    cli,
    contents,
    log_of,
    train_cli,
    write_pictures,
)

from stransgan_mm import apis
from stransgan_mm.storage.checkpoint import read_checkpoint

pytestmark = pytest.mark.usefixtures('here')
LR = 'optim_wrapper.generator.optimizer.lr'
PHOTOS = [f'{name}/{i}.png' for name in ('cat', 'dog') for i in range(2)]
SMALL = ('model.generator.widths=8', 'model.discriminator.max_channels=8',
         'train_cfg.total_batch=2', 'train_dataloader.num_workers=0', 'default_hooks.curves=None',
         'randomness.seed=1')


def length(iterations):
    return f'train_cfg.max_iters={iterations}'


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def rate(folder):
    return read_checkpoint(folder)['config']['optim_wrapper']['generator']['optimizer']['lr']


def test_no_flag_has_to_be_repeated(here, monkeypatch):
    write_pictures(here / 'photos', PHOTOS)
    flags = ('--data', 'photos', '--size', 16, '--no-validate', '--amp')
    options = (*SMALL, f'{LR}=0.01', 'default_hooks.checkpoint.interval=1',
               'default_hooks.checkpoint.max_keep_ckpts=-1')
    train_cli('custom_offline', *flags, '--work-dir', 'whole', options=(*options, length(6)))
    train_cli('custom_offline', *flags, options=(*options, length(4)))
    train_cli('custom_offline', '--resume', options=[length(5)])
    monkeypatch.chdir('work_dirs')
    train_cli('custom_offline/', '--resume', options=[length(6)])
    assert_same_run('custom_offline', here / 'whole')
    assert checkpoints('custom_offline') == [f'iter_{i}.pth' for i in range(1, 7)]
    changes = [line for line in log_of('custom_offline').splitlines() if ' and is now ' in line]
    assert [line.split()[-7:] for line in changes
            ] == [f'train_cfg.max_iters was {i} and is now {i + 1}'.split()[-7:] for i in (4, 5)]


def test_a_flag_can_put_back_the_configs_value_and_switch_scoring_on():
    train_cli(TINY, '--no-validate', options=[f'{LR}=0.5', length(1)])
    train_cli(TINY, '--resume', '--validate', options=[f'{LR}=0.001', length(2)])
    assert rate('work_dirs/tiny') == 0.001
    assert 'best_fd_pixels4_iter_2.pth' in checkpoints('work_dirs/tiny')


def test_the_settings_of_a_launch_that_saved_nothing_hold(here):
    write_pictures(here / 'photos', PHOTOS)
    crash = [
        'custom_imports.imports=[plugins]', 'custom_hooks=[dict(type=Fault,what="raise",start=0)]'
    ]
    with pytest.raises(RuntimeError, match='cause of it all'):
        train_cli(TINY, '--data', 'photos', options=[*crash, length(1)])
    train_cli('work_dirs/tiny', '--resume', options=['custom_hooks=[]', 'model.generator.widths=8'])
    assert apis.load_generator('work_dirs/tiny').classes == ['cat', 'dog']
    train_cli(TINY, '--resume', options=[f'{LR}=0.25'])  # The run is at its end.
    train_cli(TINY, '--resume', options=[length(2)])
    assert rate('work_dirs/tiny') == 0.25


@pytest.mark.parametrize('how', ['copy', 'copy/tiny.py'])
def test_a_copied_or_moved_run_goes_on_where_it_is(how):
    train_cli(TINY, '--work-dir', 'first', options=[length(4)])
    shutil.copytree('first', 'copy')
    before = contents('first')
    train_cli(how, '--resume', options=[length(10)])
    assert contents('first') == before and 'iter_10.pth' in checkpoints('copy')
    shutil.rmtree('first')
    os.rename('copy', 'moved')
    train_cli(how.replace('copy', 'moved'), '--resume')
    assert os.listdir() == ['moved'] and read_checkpoint('moved')['meta']['iter'] == 10


def test_checkpoints_and_their_config_are_enough_to_go_on(trained):
    shutil.copytree(trained, 'some', ignore=shutil.ignore_patterns('*.json*', '.*'))
    train_cli('some/tiny.py', '--resume', options=[length(7)])
    assert os.listdir() == ['some'] and 'iter_7.pth' in checkpoints('some')


def test_going_back_keeps_the_latest_count_of_checkpoints():
    train_cli(TINY, '--no-validate', '--work-dir', 'run', options=[length(6)])
    train_cli('run', '--resume', options=[length(8), 'default_hooks.checkpoint.max_keep_ckpts=-1'])
    train_cli('run', '--resume', 'run/iter_6.pth', options=[length(8)])
    assert checkpoints('run') == [f'iter_{i}.pth' for i in (2, 4, 6, 8)]


def test_a_work_directory_stands_for_its_config_in_a_test_and_an_analysis(trained):
    before = contents(trained)
    cli('test', trained, trained, '--out', 'scores.json')
    cli('analyze', 'flops', trained)
    last = json.loads((trained / 'history.jsonl').read_text().splitlines()[-1])
    assert json.loads(Path('scores.json').read_text())['fd_pixels4'] == last['val/fd_pixels4']
    assert contents(trained) == before
    with pytest.raises(SystemExit, match='Add --resume'):
        train_cli(trained)


def test_a_project_moves_with_its_data(here):
    write_pictures(here / 'old/photos', PHOTOS)
    train_cli(TINY, '--data', 'old/photos', '--work-dir', 'old/run', options=[length(1)])
    os.rename('old', 'new')
    train_cli('new/run', '--resume', options=[length(2)])
    assert len(apis.load_training_data('new/run')) == 4


def test_the_users_config_in_a_copied_run_does_not_lead_to_the_original():
    Path('first').mkdir()
    Path('first/mine.py').write_text(f"_base_ = ['{TINY}']\nwork_dir = 'first'\n")
    train_cli('first/mine.py', options=[length(1)])
    shutil.copytree('first', 'copy')
    with pytest.raises(SystemExit, match='Say which to go on with, by --work-dir'):
        train_cli('copy/mine.py', '--resume', options=[length(2)])
    train_cli('first/mine.py', '--resume', options=[length(2)])
    assert 'iter_2.pth' in checkpoints('first')


@pytest.fixture
def checkout(here):
    """The shipped configs of another checkout, for a test to upgrade."""
    (here / 'checkout/stransgan_mm').mkdir(parents=True)
    return Path(shutil.copytree(ROOT / 'configs', here / 'checkout/configs'))


@pytest.mark.parametrize('inherits', [False, True])
def test_an_upgrade_of_a_shipped_config_neither_changes_nor_refuses_a_run(checkout, inherits):
    config = checkout / 'stransgan/quickstart.py'
    if inherits:  # Among the shipped ones, where OpenMMLab's users keep theirs.
        config = checkout / 'stransgan/mine.py'
        config.write_text("_base_ = ['./quickstart.py']\ntrain_cfg = dict(val_interval=7)\n")
    for folder, iterations in ('whole', 3), ('parts', 2):
        train_cli(
            config, '--no-validate', '--work-dir', folder, options=[*SMALL,
                                                                    length(iterations)])
    edit(checkout / 'stransgan/quickstart.py', 'mapping_depth=2', 'mapping_depth=3, local_from=8')
    edit(checkout / 'stransgan/quickstart.py', 'lr=0.0012', "lr=0.1, type='Adam'")
    edit(checkout / '_base_/small.py', "    updates='simultaneous',\n", "augment=dict(type='ADA'),")
    if inherits:
        edit(config, 'val_interval=7', 'val_interval=9')
    train_cli(config, '--work-dir', 'parts', '--resume', options=[length(3)])
    assert_same_run('whole', 'parts')
    assert 'mapping_depth=2, where the config has 3' in log_of('parts')
    assert ('val_interval was 7 and is now 9' in log_of('parts')) == inherits


def test_a_changed_default_does_not_reinterpret_a_file(trained, monkeypatch):
    cli('export', trained, '--out', 'g.safetensors')
    expected = apis.sample(apis.load_generator(trained), range(4))
    network = type(apis.load_generator(trained).network)
    changed = tuple(8 if value == 16 else value for value in network.__init__.__defaults__)
    monkeypatch.setattr(network.__init__, '__defaults__', changed)  # local_from.
    monkeypatch.setattr('stransgan_mm.models.layers.SwinAttention.default_window', 2)
    for source in trained, 'g.safetensors':
        assert torch.equal(apis.sample(apis.load_generator(source), range(4)), expected)
    train_cli(trained, '--resume', '--work-dir', 'on', options=[length(7)])
    assert '16x16: SwinAttention, window 4' in log_of('on')


def test_edits_to_the_users_config_apply_and_nothing_else_does():
    Path('mine.py').write_text(f"""_base_ = ['{TINY}']
train_cfg = dict(max_iters=1)
model = dict(regularizers=dict(r2=dict(type='R2')))
optim_wrapper = dict(generator=dict(optimizer=dict(lr=0.002)))
""")
    train_cli('mine.py', options=[f'{LR}=0.003'])
    edit('mine.py', 'max_iters=1', 'max_iters=2')
    edit('mine.py', "r2=dict(type='R2')", '')
    train_cli('mine.py', '--resume')
    saved = read_checkpoint('work_dirs/mine')
    assert saved['meta']['iter'] == 2 and list(saved['config']['model']['regularizers']) == ['r1']
    assert rate('work_dirs/mine') == 0.003
    edit('mine.py', 'lr=0.002', 'lr=0.004')
    train_cli('mine.py', '--resume', options=[length(3)])
    assert rate('work_dirs/mine') == 0.004
    edit('mine.py', 'model = dict(', 'model = dict(generator=dict(num_heads=1), ')
    with pytest.raises(SystemExit, match='num_heads was 2 and is now 1'):
        train_cli('mine.py', '--resume')


def test_an_edited_copy_is_applied_when_named_and_never_replaced():
    train_cli(TINY, '--work-dir', 'run', options=[length(1)])
    edit('run/tiny.py', 'lr=0.001', 'lr=0.005')
    edited = Path('run/tiny.py').read_text()
    train_cli('run', '--resume', options=[length(2)])
    assert rate('run') == 0.001
    train_cli('run/tiny.py', '--resume', options=[length(3)])
    assert rate('run') == 0.005 and Path('run/tiny.py').read_text() == edited


def test_a_run_that_starts_from_anothers_copy_keeps_its_own_flags(trained):
    train_cli(trained / 'tiny.py', '--work-dir', 'new', options=[f'{LR}=0.25', length(1)])
    train_cli(trained / 'tiny.py', '--work-dir', 'new', '--resume', options=[length(2)])
    assert rate('new') == 0.25


def test_naming_another_shipped_config_is_a_change():
    train_cli('quickstart', '--no-validate', '--work-dir', 'run', options=[*SMALL, length(1)])
    with pytest.raises(SystemExit, match='discriminator.* cannot follow'):
        train_cli('quickstart_strans-d', '--work-dir', 'run', '--resume')


def test_what_a_program_sets_counts_as_a_flag():
    for iterations in 1, 2:
        cfg = apis.load_config(TINY)
        cfg.resume, cfg.train_cfg.max_iters = True, iterations
        assert apis.train(cfg).iter == iterations


def test_changed_labels_are_refused_and_leave_to_change_them_is_not_remembered(here):

    def label(*names):
        labels = [[f'{i}.png', name] for i, name in enumerate(names)]
        Path('photos/dataset.json').write_text(json.dumps(dict(labels=labels)))

    write_pictures(here / 'photos', [f'{i}.png' for i in range(4)])
    label('cat', 'cat', 'dog', 'dog')
    train_cli(TINY, '--data', 'photos', options=[length(1)])
    for iterations, names in (2, ['dog', 'dog', 'cat', 'cat']), (3, ['cat', 'dog', 'cat', 'dog']):
        label(*names)
        with pytest.raises(SystemExit, match='The labels .* are not those'):
            train_cli(TINY, '--data', 'photos', '--resume', options=[length(iterations)])
        train_cli(TINY, '--resume', options=[length(iterations), 'train_cfg.allow_new_data=True'])


def test_a_checkpoint_and_an_export_name_no_location(here):
    photos = write_pictures(here / 'alice/photos', PHOTOS)
    Path('alice/mine.py').write_text(f"""_base_ = ['{TINY}']
home = '{photos.parent}'
train_dataloader = dict(dataset=dict(cache='alice/cache'))
val_dataloader = dict(dataset=dict(type='ImageDataset', path='{photos}', size=16))
visualizer = dict(vis_backends=[dict(type='LocalVisBackend', save_dir=home + '/plots')])
""")
    train_cli(
        'alice/mine.py', '--data', 'alice/photos', '--work-dir', 'alice/a', options=[length(1)])
    train_cli(
        'alice/mine.py',
        '--data',
        photos,
        '--work-dir',
        here / 'alice/b',
        options=[length(1), 'load_from=alice/a'])
    train_cli('alice/b', '--resume', 'alice/b/iter_1.pth', options=[length(2)])
    cli('export', 'alice/b', '--out', 'g.safetensors')
    for path in [*here.rglob('*.pth'), here / 'g.safetensors']:
        assert b'alice' not in path.read_bytes() and here.name.encode() not in path.read_bytes()


def test_a_checkpoint_on_its_own_asks_for_the_data(here):
    write_pictures(here / 'photos', PHOTOS)
    train_cli(
        'custom_offline',
        '--data',
        'photos',
        '--size',
        16,
        '--no-validate',
        options=[*SMALL, length(1)])
    shutil.copy('work_dirs/custom_offline/iter_1.pth', 'shared.pth')
    flags = ('custom_offline', '--resume', 'shared.pth', '--work-dir', 'theirs')
    for command in ('train', *flags), ('nearest', 'shared.pth', '--out', 'near.png'):
        with pytest.raises(SystemExit, match='--data PATH'):
            cli(*command)
    train_cli(*flags, '--data', 'photos', options=[length(2)])
    assert checkpoints('theirs') == ['iter_2.pth']


@pytest.mark.parametrize('key, value', [
    ('custom_hooks', [dict(type='os.mkdir', path='ran')]),
    ('custom_hooks', [dict(type='trap')]),
    ('custom_hooks', [dict(type='EmptyCacheHook', _scope_='trap')]),
    ('default_scope', 'trap'),
    ('runner_type', 'trap.Runner'),
    ('val_evaluator', dict(type='GANEvaluator', metrics=['trap.Metric'])),
    ('env_cfg', {
        "'+__import__('trap')+'": 1
    }),
])
def test_the_settings_in_a_work_directory_cannot_run_code(copy, key, value, monkeypatch):
    Path('trap.py').write_text("import os; os.mkdir('ran')")
    monkeypatch.syspath_prepend('.')
    (copy / 'tiny.py').write_text('import trap')
    saved = torch.load(copy / 'iter_6.pth', weights_only=True)
    saved['config'].update({key: value, 'custom_imports': dict(imports=['trap'])})
    torch.save(saved, copy / 'iter_6.pth')
    with pytest.raises(SystemExit, match='code'):
        train_cli(copy, '--resume')
    assert not Path('ran').exists()
