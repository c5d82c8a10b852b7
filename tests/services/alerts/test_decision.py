from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.services.alerts.decision import News, Present, decide, remember
from tests.support.cases import AT

SHORT = Present("insufficient-capacity", gap=5)
OTHER_CAUSE = replace(SHORT, rule="quota-exceeded")
SILENCED = replace(SHORT, silenced=True)
ENDED = "ended"


def hear(*stretches):
    """(minute, news) for stretches of (minutes, state), deciding once a minute."""
    heard, told, minute = [], None, 0
    for minutes, present in stretches:
        if present == ENDED:
            present = replace(SHORT, ended_at=AT + timedelta(minutes=minute))
        for _ in range(minutes):
            now = AT + timedelta(minutes=minute)
            news = decide(present, told, now)
            told = remember(present, told, news, now)
            heard += [(minute, news)] if news else []
            minute += 1
    return heard


def test_it_speaks_on_opening_every_four_hours_and_on_ending():
    assert hear((500, SHORT), (500, ENDED)) == [
        (0, News.OPENED),
        (240, News.REMINDER),
        (480, News.REMINDER),
        (500, News.ENDED),
    ]


@pytest.mark.parametrize("state", [{"acknowledged": True}, {"seen": False}])
def test_no_reminder_once_acknowledged_or_while_frozen(state):
    assert hear((1, SHORT), (600, replace(SHORT, **state))) == [(0, News.OPENED)]


def test_a_new_cause_is_told_even_when_acknowledged():
    changed = replace(OTHER_CAUSE, acknowledged=True)
    assert hear((2, SHORT), (9, changed)) == [(0, News.OPENED), (2, News.CAUSE_CHANGED)]


def test_causes_that_take_turns_are_told_twice_an_hour():
    heard = hear(*[(1, SHORT), (1, OTHER_CAUSE)] * 30)
    assert [minute for minute, _ in heard] == [0, 1, 32]


@pytest.mark.parametrize(
    ("before", "after", "told"), [(5, 7, False), (5, 8, True), (1, 2, False), (1, 3, True)]
)
def test_only_clear_growth_is_told_and_only_once(before, after, told):
    swing = [(1, replace(SHORT, gap=before)), (1, replace(SHORT, gap=after))]
    assert hear(*swing * 5)[1:] == ([(1, News.GREW)] if told else [])


def test_an_incident_that_outlasts_its_silence_alerts_then():
    assert hear((300, SILENCED), (5, SHORT)) == [(300, News.OPENED)]
    assert hear((1, SHORT), (300, SILENCED), (5, SHORT))[1:] == [(301, News.UNSILENCED)]


def test_a_silence_that_ends_during_a_recovery_is_told_only_if_the_error_returns():
    recovering = replace(SHORT, recovering=True)
    assert hear((5, SILENCED), (4, recovering), (5, ENDED)) == []
    assert hear((1, SHORT), (4, SILENCED), (4, recovering), (1, SHORT))[1:] == [
        (9, News.UNSILENCED)
    ]


def test_an_incident_that_was_never_told_ends_without_a_word():
    assert hear((10, SILENCED), (10, ENDED)) == []


def test_flapping_is_told_once_and_its_end_when_it_has_held():
    heard = hear(*[(3, SHORT), (7, ENDED)] * 10, (3, SHORT), (60, ENDED))
    assert heard == [
        (0, News.OPENED),
        (3, News.ENDED),
        (10, News.REOPENED),
        (13, News.ENDED),
        (20, News.REOPENED),
        (133, News.ENDED),
    ]


states = st.just(ENDED) | st.builds(
    Present,
    rule=st.sampled_from("abc"),
    gap=st.integers(0, 20),
    seen=st.booleans(),
    acknowledged=st.booleans(),
    silenced=st.booleans(),
    recovering=st.booleans(),
)


@given(st.lists(st.tuples(st.integers(1, 40), states), max_size=20))
def test_whatever_happens_a_channel_hears_a_whole_story(stretches):
    is_open = False
    for _, news in hear(*stretches, (31, ENDED)):
        assert is_open != (news in (News.OPENED, News.REOPENED))
        is_open = news is not News.ENDED
    assert not is_open
