"""Input past a stated limit is refused before any of it is made."""
import json

import pytest
import safetensors.torch
import torch
from helpers import TINY, cli

pytestmark = pytest.mark.usefixtures('here')


@pytest.mark.parametrize('verb, arguments', [
    ('interpolate', ['--steps', 10**9, '--out', 'a.mp4']),
    ('interpolate', ['--seeds', '0-999999', '--out', 'a.png']),
    ('sample', ['--seeds', '0-999999', '--out', 'a.png']),
    ('nearest', ['--seeds', '0-999999', '--out', 'a.png']),
])
def test_too_many_pictures(trained, verb, arguments):
    with pytest.raises(SystemExit, match='past the limit'):
        cli(verb, trained, *arguments)


@pytest.mark.parametrize('verb, arguments', [
    ('train', ['--cfg-options', f'val_evaluator.num_samples={10**10}']),
    ('sweep', ['--seeds', '0-999999']),
    ('sweep', ['--vary', *(f'{key}={list(range(999))}' for key in 'abc')]),
])
def test_too_much_work(verb, arguments):
    with pytest.raises(SystemExit, match='past the limit'):
        cli(verb, TINY, *arguments)


@pytest.mark.parametrize('change', [dict(widths=[2**20, 16, 8]), dict(depths=10**9)])
def test_a_small_file_that_describes_a_huge_network(trained, change):
    cli('export', trained, '--out', 'g.safetensors')
    with safetensors.safe_open('g.safetensors', 'pt') as file:
        facts = json.loads(file.metadata()['stransgan_mm'])
    facts['config'] |= change
    safetensors.torch.save_file(
        dict(x=torch.zeros(1)), 'big.safetensors', dict(stransgan_mm=json.dumps(facts)))
    with pytest.raises(SystemExit, match='much larger network'):
        cli('sample', 'big.safetensors', '--out', 'a.png')
