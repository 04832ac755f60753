"""Folders for the Hub, uploads and Hub ids, against a stand-in for the Hub."""
import json
import re
import threading
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torch
import yaml
from helpers import TINY, cli, contents, log_of, train_tiny, untrained, write_pictures
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from stand_in_hub import StandInHub

from stransgan_mm import apis
from stransgan_mm.evaluation import Report
from stransgan_mm.storage.model_card import model_card

pytestmark = pytest.mark.usefixtures('here')
FILES = {'README.md', 'generator.safetensors', 'samples.png'}


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path_factory):
    with StandInHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings = dict(
            ENDPOINT=server.url,
            HUGGINGFACE_CO_URL_TEMPLATE=server.url + '/{repo_id}/resolve/{revision}/{filename}',
            HF_HUB_CACHE=str(tmp_path_factory.mktemp('hub')),
            HF_HUB_ETAG_TIMEOUT=10,
            HF_HUB_OFFLINE=False)
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setenv('HF_TOKEN', 'may-write')
        for address in huggingface_hub.hf_hub_url('a/b', 'c'), huggingface_hub.HfApi().endpoint:
            assert address.startswith(server.url), 'The client would reach the real Hub.'
        yield server
        server.shutdown()


def settings_in(card):
    fences = [each for each in MarkdownIt().parse(card) if each.type == 'fence']
    return [yaml.safe_load(each.content) for each in fences if each.info == 'yaml']


def test_a_folder_has_the_recipe_the_scores_and_no_path_and_is_not_uploaded(here, hub):
    photos = write_pictures(here / 'private photos', [f'{i % 2}/{i}.png' for i in range(8)])
    classes = {f'model.{name}.num_classes': 2 for name in ('generator', 'discriminator')}
    channels = {
        'model.generator.out_channels': 3,
        'model.discriminator.in_channels': 3,
        'train_dataloader.dataset.channels': 3
    }
    train_tiny(here / 'secret run', {'train_cfg.max_iters': 2, **classes, **channels}, photos)
    cli('test', 'secret run', 'secret run', '--out', 'scores.json')
    cli('export', 'secret run', '--out', 'logged')
    cli('export', 'secret run', '--out', 'given', '--scores', 'scores.json')
    scores = json.loads(Path('scores.json').read_text())
    for folder in map(Path, ('logged', 'given')):
        assert {path.name for path in folder.iterdir()} == FILES
        assert not re.search(f'secret|private|{here.name}'.encode(), b''.join(
            contents(folder).values()))
        card = (folder / 'README.md').read_text()
        assert huggingface_hub.ModelCard(card).data.library_name == 'stransgan_mm'
        assert f"| {scores['fd_pixels4']:.5g} |" in card
        protocol, network, training = settings_in(card)
        assert protocol['num_samples'] == 21 and network['data']['classes'] == ['0', '1']
        assert training['optim_wrapper']['discriminator']['optimizer']['lr'] == 0.01
    generator = apis.load_generator('given')
    assert apis.sample(generator, [5]).equal(apis.sample(apis.load_generator('secret run'), [5]))
    assert Image.open('given/samples.png').getpixel(
        (0, 0)) == tuple(apis.sample(generator, range(64))[0, :, 0, 0].tolist())
    assert hub.requests == []


def test_an_uploaded_model_works_by_its_id(trained, hub):
    Path('model').mkdir()
    Path('model/notes.txt').write_text('Not for the Hub.')
    cli('export', trained, '--out', 'model', '--push', 'me/shoes')
    cli('export', trained, '--out', 'model', '--push', 'me/open', '--public')
    assert hub.is_private == {'me/shoes': True, 'me/open': False}
    assert set(hub.files['me/shoes']) == FILES
    assert b'stransgan studio me/shoes' in hub.files['me/shoes']['README.md']

    hub.files['me/shoes']['model.py'] = b'raise SystemExit'
    hub.requests.clear()
    cli('sample', trained, '--out', 'local.png')
    for name in 'me/shoes', 'hf://me/shoes', 'me/shoes@v1':
        cli('sample', name, '--out', 'remote.png')
        assert Path('remote.png').read_bytes() == Path('local.png').read_bytes()
    cli('test', TINY, 'me/shoes', trained, '--out', 'scores.json')
    remote, local = json.loads(Path('scores.json').read_text()).values()
    assert remote['fd_pixels4'] == local['fd_pixels4']
    assert {path.rpartition('/')[2] for _, path in hub.requests} == {'generator.safetensors'}


def test_a_model_on_the_hub_runs_no_code(trained, hub):
    apis.export(trained, 'g.safetensors')
    with safetensors.safe_open('g.safetensors', 'pt') as file:
        facts = json.loads(file.metadata()['stransgan_mm'])
    facts['config'] = dict(type='os.mkdir', path='ran')
    described = safetensors.torch.save(dict(x=torch.zeros(1)), dict(stransgan_mm=json.dumps(facts)))
    cases = [(described, 'not registered'), ((trained / 'iter_6.pth').read_bytes(), 'damaged')]
    for content, message in cases:
        hub.files['them/model'] = {'generator.safetensors': content}
        with pytest.raises(SystemExit, match=message):
            cli('sample', 'them/model', '--out', 'a.png')
    assert not Path('ran').exists()


def test_a_mistyped_path_is_not_sent_to_the_hub(hub):
    Path('runs').mkdir()
    for path in 'work_dirs/cats', 'runs/cats', 'other/iter_5.pth', './a/b', 'a/b/c':
        with pytest.raises(SystemExit, match='does not exist.$'):
            cli('sample', path, '--out', 'a.png')
    assert hub.requests == []
    with pytest.raises(SystemExit, match='does not exist here, and the Hugging Face Hub'):
        cli('sample', 'nobody/nothing', '--out', 'a.png')


def test_an_edited_card_and_a_refused_upload_lose_nothing(trained, monkeypatch):
    monkeypatch.setenv('HF_TOKEN', 'may-read')
    with pytest.raises(SystemExit, match='model was written, but not uploaded'):
        cli('export', trained, '--out', 'model', '--push', 'me/shoes')
    with open('model/README.md', 'a') as card:
        card.write('My own words.')
    before = contents('model')
    with pytest.raises(SystemExit, match=r'README.md is in the way'):
        cli('export', trained, '--out', 'model')
    assert contents('model') == before and len(before) == 3


@pytest.mark.parametrize('flags, message', [
    ('--out g.pt', 'should end in'),
    ('--out g.safetensors --push me/shoes', 'give a folder'),
    ('--out model --push shoes', 'not a Hub id'),
    ('--out model --public', '--push'),
    ('--out model --scores list.json', 'does not hold the scores'),
    ('--out model --scores older.json', 'of iteration 2'),
])
def test_bad_flags_are_refused_before_anything_is_written(trained, here, flags, message):
    Path('list.json').write_text('[]')
    Path('older.json').write_text(json.dumps(dict(protocol=dict(generated=dict(iteration=2)))))
    with pytest.raises(SystemExit, match=message):
        cli('export', trained, *flags.split())
    assert len(list(here.iterdir())) == 2


@given(st.text('`<>[]()!#|*\n :-/a', min_size=1, max_size=12))
@example('\n```\n<img src=a>')
@example('/a')
def test_names_stay_text_in_the_card(name):
    protocol = dict(reference={}, caveats=[f'{name}.'])
    card = model_card(untrained('hybrid', [name, 'b', 'c']), [Report({name: 1}, protocol)], '')
    assert settings_in(card)[1]['data']['classes'] == [name, 'b', 'c']
    page = MarkdownIt().enable('table').render(card.partition('## Scores')[2])
    tags = set(re.findall(r'<(\w+)', page))
    assert tags == {'table', 'thead', 'tbody', 'tr', 'th', 'td', 'p', 'pre', 'code', 'h2'}


def test_a_run_starts_from_a_model_on_the_hub(trained, here):
    apis.export(trained, 'model', push='me/shoes')
    train_tiny(here / 'run', {'load_from': 'me/shoes', 'train_cfg.max_iters': 1})
    assert 'Started from' in log_of(here / 'run')
