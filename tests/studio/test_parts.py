"""What the studio reads and keeps, and what it refuses, without a browser."""
import socket
from datetime import datetime, timedelta
from html.parser import HTMLParser

import pytest
from helpers import cli, contents, untrained
from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm import apis
from stransgan_mm.apis.watch import run_status
from stransgan_mm.errors import UserError
from stransgan_mm.storage.run_log import read_log
from stransgan_mm.studio import markup
from stransgan_mm.studio.collection import MAX_FAVOURITES, Collection
from stransgan_mm.studio.workspace import Workspace

pytestmark = pytest.mark.usefixtures('here')


def test_a_finished_run_is_read_from_its_last_training_launch(copy):
    cli('test', copy, copy, '--work-dir', copy)  # It leaves a later log, with no plan.
    status = run_status(copy)
    assert (status.is_training, status.iteration, status.length) == (False, 6, 6)
    assert status.log.plan['Length'] == ['6 iterations'] and status.time_left is None
    assert list(status.grids) == [4, 6] and next(iter(status.curves)) == 'fd_pixels4'


def test_days_left_and_repeated_warnings(here):
    (here / '1').mkdir()
    entries = [
        'INFO - Plan\n  Data                  some',
        'WARNING - Iter 10: 5% were skipped.',
        f'INFO - Iter 7/900  0.1 kimg  2.5 images/s  {timedelta(2, 61)} left  loss_d 1',
        'WARNING - Iter 2,000: 50% were skipped.',
    ]
    (here / '1/1.log').write_text(''.join(
        f'2026/01/01 00:00:00 - mmengine - {x}\n' for x in entries))
    log = read_log(here)
    assert log.progress == (7, 900, 2.5, datetime(2026, 1, 3, 0, 1, 1))
    assert log.warnings == ['Iter 2,000: 50% were skipped.']


def test_a_run_with_no_checkpoint_yet_opens_and_gets_its_first(copy, trained):
    for path in copy.glob('*.pth'):
        path.unlink()
    workspace = Workspace(str(copy))
    assert workspace.first_generator() is None and run_status(copy).checkpoints == []
    (copy / 'iter_6.pth').symlink_to(trained / 'iter_6.pth')
    assert workspace.first_generator().iteration == 6
    with pytest.raises(UserError, match='not a checkpoint of this run'):
        workspace.checkpoint(f'best_/../../{trained.name}/a_iter_6.pth')


def test_what_was_kept_survives_every_refusal(here):
    g, other = untrained('hybrid'), untrained('modulated')
    kept = Collection(here, g)
    kept.add(apis.latents_for(g, range(MAX_FAVOURITES)))
    kept.add(apis.truncate(g, apis.latents_for(g, [3]), 1))  # It is there already.
    kept.name_direction('turn', apis.find_directions(g)['1'])
    before, strange = contents(here), apis.find_directions(other)['1']
    for attempt in (lambda: kept.add(apis.latents_for(g, [999])),
                    lambda: kept.name_direction('turn',
                                                apis.find_directions(g)['2']),
                    lambda: kept.name_direction('',
                                                apis.find_directions(g)['2']),
                    lambda: Collection(here, other).add(apis.latents_for(other, [0])),
                    lambda: Collection(here, other).name_direction('other', strange)):
        with pytest.raises(UserError):
            attempt()
    assert contents(here) == before and len(kept.favourites()) == MAX_FAVOURITES
    kept.remove_direction('turn')
    assert kept.directions() == {}


@given(st.text('<>&"\'=/ a;', min_size=1))
def test_text_stays_text(text):
    seen = []
    parser = HTMLParser()
    parser.handle_starttag = lambda *tag: seen.append(tag)
    parser.handle_data = seen.append
    parser.feed(markup.tag('p', text, title=text))
    assert seen == [('p', [('title', text)]), text]


def test_the_command_says_what_is_wrong(trained):
    with pytest.raises(SystemExit, match='does not exist'):
        cli('studio', 'nowhere')
    with socket.create_server(('127.0.0.1', 0)) as taken, pytest.raises(SystemExit, match='in use'):
        cli('studio', trained, '--port', taken.getsockname()[1])
