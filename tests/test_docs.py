"""The docs' commands and snippets, run as they are written, on a quickstart of two iterations."""
import re
import shlex
import shutil

import pytest
from helpers import ROOT, cli, picture, train_cli, write_pictures

RUN = 'work_dirs/quickstart'
QUICK = ('train_cfg.max_iters=2', 'val_evaluator.num_samples=8', 'default_hooks.curves=None')


def blocks(page, language):
    return re.findall(rf'```{language}\n(.*?)```', (ROOT / page).read_text(), re.S)


def commands(page):
    """Each line that calls a tool, without its optional flags."""
    lines = ''.join(blocks(page, 'bash')).replace('\\\n', '').splitlines()
    calls = (re.match(r'tools/(\w+)\.py (.*)', re.sub(r' \[--.*?\]', '', line)) for line in lines)
    return [[call[1], *shlex.split(call[2], comments=True)] for call in calls if call]


@pytest.fixture(scope='module')
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp('docs')
    for name in 'quickstart', 'quickstart_conditional':
        train_cli(name, '--work-dir', root / 'work_dirs' / name, options=QUICK)
    return root / 'work_dirs'


@pytest.fixture
def checkout(runs, here):
    shutil.copytree(runs, 'work_dirs')
    (here / 'configs').symlink_to(ROOT / 'configs')


@pytest.mark.usefixtures('checkout')
def test_the_readmes_commands_and_the_python_snippets_on_their_results(here):
    using = [
        command for command in commands('README.md') if RUN in command and command[0] != 'train'
    ]
    assert [command[0] for command in using] == ['sample', 'interpolate', 'test', 'export']
    for command in using:
        cli(*command)
    onnx, api = ({} for _ in range(2))
    for code, names in zip(blocks('docs/using.md', 'python'), (onnx, api), strict=True):
        exec(code, names)
    assert abs(onnx['pixels'].astype(int) - api['images'][:1].numpy()).max() <= 1
    assert len(api['pictures']) == 8
    assert len(api['frames']) == 9 and (here / 'grid.png').exists()


@pytest.mark.usefixtures('checkout')
def test_the_commands_for_using_a_model(here):
    picture().save('shoe.jpg')
    write_pictures(here, ['bag.png'])
    found = commands('docs/using.md')
    assert len(found) > 10
    for verb, *words in found:
        if verb == 'export' and words[-1].endswith('.onnx'):  # Slow, and the README's covers it.
            continue
        brief = ['--steps', 2] if verb in ('project', 'interpolate') else []
        cli(verb, *(f'{RUN}_conditional' if word == 'CKPT' else word for word in words), *brief)
        assert (here / words[words.index('--out') + 1]).exists()


@pytest.mark.usefixtures('checkout')
def test_the_snippet_that_sets_the_protocol(here):
    code, = blocks('docs/scores.md', 'python')
    (here / 'mine.py').write_text(f"_base_ = ['configs/stransgan/quickstart.py']\n{code}")
    cli('analyze', 'flops', 'mine.py')  # It checks every key, and needs no weights.
    assert (here / 'flops.png').exists()
