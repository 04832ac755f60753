"""No verb writes over an input or into the data, nor over a file that is not named and not ours."""
import os
from pathlib import Path

import pytest
from helpers import TINY, cli, contents, picture, train_cli, write_pictures

from stransgan_mm import apis
from stransgan_mm.errors import UserError

SHORT = ['train_cfg.max_iters=1']


@pytest.fixture(scope='module')
def project(tmp_path_factory):
    """Photos, a run on them, what came of it, and files of the user's own."""
    root = tmp_path_factory.mktemp('project')
    write_pictures(root / 'photos', ['cat/1.png', 'dog/1.png'])
    write_pictures(root, ['one.png', 'x.preview.png', 'curves.png', 'pictures/seed0001.png'])
    for name in ('notes.json', 'a/history.jsonl', 'b/run.json', 'c/samples/iter_1.png',
                 'd/results.md'):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text('mine')
    (root / 'mine.py').write_text(f"_base_ = ['{TINY}']")
    train_cli(TINY, '--data', root / 'photos', '--work-dir', root / 'run', options=SHORT)
    cli('export', root / 'run', '--out', root / 'g.safetensors')
    cli('sample', root / 'run', '--out', root / 'grid.png', '--save-latents', root / 'z.npz')
    os.symlink('photos', root / 'link')
    os.link(root / 'g.safetensors', root / 'same.safetensors')
    return root


@pytest.mark.parametrize('command, message', [
    ('test mine.py run/iter_1.pth --out run/iter_1.pth', 'is an input'),
    ('test mine.py g.safetensors --out run/iter_1.pth', 'part of a run'),
    ('test mine.py run --out run/history.jsonl', 'part of a run'),
    ('test mine.py run --out mine.py', 'is an input'),
    ('test mine.py run --out photos/scores.json', 'inside the data'),
    ('test mine.py run --work-dir photos/logs', 'inside the data'),
    ('export g.safetensors --out same.safetensors', 'is an input'),
    ('export run --out photos/g.onnx', 'inside the data'),
    ('sample run --out photos/fakes', 'inside the data'),
    ('sample run --out link/fakes.png', 'inside the data'),
    ('sample run --out pictures', 'seed0001.png is in the way'),
    ('sample run --latents z.npz --save-latents z.npz --out new', 'is an input'),
    ('interpolate run --out photos/cat/walk.gif', 'inside the data'),
    ('project run one.png --out x.npz', 'x.preview.png is in the way'),
    ('nearest run --out notes.png', 'notes.json is in the way'),
    ('nearest run --out photos/cat/1.png', 'inside the data'),
    ('compare photos photos --size 16 --extractor pixels --out photos/s.json', 'inside the data'),
    ('prepare_data photos photos/set.zip --size 16', 'inside the data'),
    ('analyze curves run', 'curves.png is in the way'),
    ('analyze curves run --out photos/curves.png', 'inside the data'),
    ('analyze attention run --out notes.png', 'notes.json is in the way'),
    ('analyze norm-ratio run --out photos/ratio.png', 'inside the data'),
    ('analyze flops mine.py --out notes.png', 'notes.json is in the way'),
    ('doctor --out run/iter_1.pth', 'part of a run'),
    ('train mine.py --work-dir a', 'history.jsonl is in the way'),
    ('train mine.py --work-dir b', 'run.json is in the way'),
    ('train mine.py --work-dir c', 'iter_1.png is in the way'),
    ('train mine.py --work-dir .', 'curves.png is in the way'),
    ('train mine.py --data photos --work-dir link/run', 'inside the data'),
    ('sweep mine.py --work-dir d', 'results.md is in the way'),
])
def test_a_command_that_would_lose_a_file_is_refused(project, monkeypatch, command, message):
    monkeypatch.chdir(project)
    before = contents(project)
    with pytest.raises(SystemExit, match=message):
        cli(*command.split())
    assert contents(project) == before


def test_the_python_interface_has_the_same_rule(project):
    generator = apis.load_generator(project / 'run')
    with pytest.raises(UserError, match='inside the data'):
        apis.save_film(generator, apis.latents_for(generator, [0, 1]), project / 'photos/walk.gif')


def test_named_files_and_our_own_are_replaced(project, here):
    picture().save('grid.png')
    Path('scores.json').write_text('old')
    for checkpoint in project / 'run', project / 'g.safetensors':
        cli('sample', checkpoint, '--seeds', '0-1', '--label', 0, '--out', 'grid.png')
        cli('sample', checkpoint, '--seeds', '0-1', '--label', int(checkpoint.is_dir()), '--out',
            '.')
        cli('nearest', checkpoint, '--data', project / 'photos', '--out', 'near.png')
        cli('test', TINY, checkpoint, '--data', project / 'photos', '--out', 'scores.json')
        cli('analyze', 'curves', project / 'run')
    assert 'fd_pixels4' in Path('scores.json').read_text()
    Path('near.json').write_text('my notes on it')
    with pytest.raises(SystemExit, match='near.json is in the way'):
        cli('nearest', project / 'run', '--out', 'near.png')


def test_a_launch_keeps_the_users_file_of_the_configs_name(here):
    Path('run').mkdir()
    Path('run/tiny.py').write_text('# mine')
    train_cli(TINY, '--work-dir', 'run', options=SHORT)
    train_cli('run/tiny.resolved.py', '--resume', options=['train_cfg.max_iters=2'])
    assert Path('run/tiny.py').read_text() == '# mine' and Path('run/iter_2.pth').exists()
