"""A budget of minutes, on a clock of the tests' own."""
from types import SimpleNamespace

import pytest
from helpers import TINY, assert_same_run, log_of, train_cli, train_tiny
from hypothesis import given
from hypothesis import strategies as st

from stransgan_mm.engine import schedule
from stransgan_mm.engine.hooks import progress
from stransgan_mm.engine.schedule import Schedule
from stransgan_mm.models import GAN
from stransgan_mm.storage.checkpoint import read_checkpoint


def rates_of(plan, seconds, done=0, stop=None):
    """The rate of each iteration, when iteration i takes ``seconds(i)``."""
    group, rates, clock = dict(lr=1.0), [], SimpleNamespace(now=0.0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, 'time', SimpleNamespace(monotonic=lambda: clock.now))
        plan.start(done, dict(generator=SimpleNamespace(param_groups=[group])))
        while done < plan.length and done != stop:
            plan.before_iteration(done)
            rates.append(group['lr'])
            clock.now += seconds(done)
            done += 1
            plan.after_iteration(done)
    return rates


def test_the_rates_fall_linearly_over_the_last_share():
    assert rates_of(Schedule(10, None, 0.4), float) == pytest.approx([1] * 7 + [0.75, 0.5, 0.25])


def test_the_generators_rate_rises_over_the_warm_up():
    assert rates_of(Schedule(6, None, 0.5, 4),
                    float) == pytest.approx([0.25, 0.5, 0.75, 1, 2 / 3, 1 / 3])


@given(
    st.sampled_from([0, 0.1, 0.5]), st.floats(0.05, 0.3), st.floats(0.05, 0.3), st.floats(0, 20),
    st.integers(1, 150))
def test_a_budget_is_met_and_gives_the_run_of_that_length(cooldown, early, late, start_up, stop):
    """Through a slow start, a change of speed, and a resume."""

    def seconds(i):
        return (early if i < 30 else late) + (start_up if i in (0, stop) else 0)

    first, second = Schedule(None, 4, cooldown), Schedule(None, 4, cooldown)
    rates = rates_of(first, seconds, stop=stop)
    second.load_state_dict(first.state_dict())
    rates += rates_of(second, seconds, done=stop)
    assert second.seconds == pytest.approx(240, rel=0.02)
    assert rates == rates_of(Schedule(len(rates), None, cooldown), seconds)


def test_a_budget_shorter_than_an_iteration_ends_after_one():
    assert len(rates_of(Schedule(None, 0.01, 0.3), lambda _: 100)) == 1


@pytest.fixture
def seconds_an_iteration(monkeypatch):
    clock, train_step = SimpleNamespace(now=0.0, each=1.0), GAN.train_step

    def timed(*args):
        clock.now += clock.each
        return train_step(*args)

    monkeypatch.setattr(GAN, 'train_step', timed)
    for module in schedule, progress:
        monkeypatch.setattr(module, 'time', SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.mark.usefixtures('here', 'seconds_an_iteration')
def test_minutes_hold_for_the_whole_run_and_can_be_raised():
    flags, cooling = (TINY, '--no-validate', '--work-dir'), 'train_cfg.cooldown=0.25'
    train_cli(
        *flags,
        'timed',
        '--minutes',
        1 / 3,
        options=[cooling, 'default_hooks.checkpoint.max_keep_ckpts=-1'])
    train_cli(*flags, 'counted', options=[cooling, 'train_cfg.max_iters=20'])
    assert_same_run('timed', 'counted')
    assert 'will bring it to about 20 iterations' in log_of('timed')
    assert 'too few for good pictures' in log_of('timed')

    for iteration in 4, 18:  # Before the cooldown, and in it.
        train_cli('timed', '--resume', f'timed/iter_{iteration}.pth', '--work-dir',
                  f'from{iteration}')
        assert_same_run(f'from{iteration}', 'counted')
    train_cli('timed', '--resume')
    assert 'Raise --minutes' in log_of('timed')
    for arguments, length in (('--minutes', 0.6), 36), (('--cfg-options', 'train_cfg.max_iters=38'),
                                                        38):
        train_cli('timed', '--resume', *arguments)
        assert read_checkpoint('timed')['meta']['iter'] == length


def test_a_run_of_weeks_says_so_at_once(tmp_path, seconds_an_iteration, monkeypatch):
    seconds_an_iteration.each = 10
    monkeypatch.setattr('stransgan_mm.engine.train_loop.GANTrainLoop.is_last',
                        lambda _, done: done >= 2)
    train_tiny(tmp_path, {'train_cfg.max_iters': 181_442}, validate=False)
    assert 'At 10 s an iteration, 21 days, 0:00:00 in all' in log_of(tmp_path)
    assert 'about 3 week(s). For less, use a GPU, a smaller --size' in log_of(tmp_path)
