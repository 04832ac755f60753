import os
import shutil
import subprocess
import sys
import zipfile

from helpers import ROOT
from PIL import Image


def test_the_wheel_trains_from_any_directory_with_a_config_of_the_users_own(tmp_path):
    source = shutil.copytree(
        ROOT,
        tmp_path / 'source',
        ignore=shutil.ignore_patterns('.*', 'work_dirs', 'data', 'build', '*.egg-info'))
    subprocess.run([sys.executable, '-m', 'build', '--no-isolation', '--outdir', tmp_path, source],
                   check=True,
                   capture_output=True)
    home = tmp_path / 'elsewhere'
    zipfile.ZipFile(next(tmp_path.glob('*.whl'))).extractall(home)
    shutil.rmtree(source)
    shutil.copytree(ROOT / 'examples', home / 'mine')
    code = f"""if True:
        import stransgan_mm.cli.main as cli
        assert cli.__file__.startswith({str(home)!r})
        for config in 'quickstart', 'mine/row_attention_config.py':
            cli.main(['train', config, '--no-validate', '--cfg-options=train_cfg.max_iters=1'])"""
    subprocess.run([sys.executable, '-c', code], cwd=home, check=True)
    assert (home / 'work_dirs/quickstart/iter_1.pth').exists()

    sample = [
        sys.executable, '-m', 'stransgan_mm', 'sample', '../work_dirs/row_attention_config',
        '--out', 'a.png', '--seeds', '0'
    ]
    env = dict(os.environ, PYTHONPATH=str(home))
    refused = subprocess.run(sample, cwd=home / 'mine', env=env, capture_output=True, text=True)
    assert "'RowAttention', which is not registered" in refused.stderr
    subprocess.run([*sample, '--import', 'row_attention'], cwd=home / 'mine', env=env, check=True)
    assert Image.open(home / 'mine/a.png').size == (32, 32)


def test_the_docs_show_the_example_as_it_is():
    page = (ROOT / 'docs/extending.md').read_text()
    for name in 'row_attention.py', 'row_attention_config.py':
        assert (ROOT / 'examples' / name).read_text() in page
