"""Properties of the helpers that a resume compares and changes settings with."""
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm.config.origin import Origin, edited_keys
from stransgan_mm.storage.locations import locations_of, with_locations, without_locations
from stransgan_mm.utils.settings import differences, leaves, replaced

NAMES = st.sampled_from(['a', 'b', 'path', 'x.y'])
VALUES = st.sampled_from([None, 0, 0.5, 'text', '/home/me/data', 'https://me:word@host', [1, 2]])
TREES = st.recursive(VALUES,
                     lambda inner: st.dictionaries(NAMES, inner) | st.lists(inner, max_size=2))
SETTINGS = st.dictionaries(NAMES, TREES)


@given(SETTINGS, SETTINGS)
def test_applying_the_differences_gives_the_new_settings(old, new):
    for key, (_, value) in differences(old, new).items():
        old = replaced(old, key, value)
    assert old == new


@given(SETTINGS, SETTINGS)
def test_every_change_to_a_users_own_file_is_an_edit(old, new):
    before, after = dict(leaves(old)), dict(leaves(new))
    changed = {key for key in before | after if before.get(key, ...) != after.get(key, ...)}
    snapshots = (Origin(from_files=each).snapshot() for each in (old, new))
    assert set(edited_keys(*snapshots)) == changed


@given(SETTINGS)
def test_locations_are_taken_out_and_put_back(settings):
    hidden, folder = without_locations(settings), Path('/runs/one')
    assert 'me' not in repr(hidden)
    assert with_locations(hidden, locations_of(settings, folder), folder) == settings
