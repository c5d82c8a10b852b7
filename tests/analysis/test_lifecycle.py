from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from capacity.analysis.lifecycle import Change, Observation, Progress, Signal, Timing, advance
from tests.support.cases import AT

MINUTE = timedelta(minutes=1)
TIMING = Timing(recovery=5 * MINUTE, interval=MINUTE, longest_silence=5 * MINUTE)


def follow(polls, timing=TIMING):
    """`polls` are (minutes since the one before, signal). Gives each one's changes, to the end."""
    progress, at, changes = Progress("rule", 5, AT), AT, []
    for minutes, signal in polls:
        at += minutes * MINUTE
        progress, changed = advance(progress, Observation(at, signal, "rule", 5), timing)
        changes.append(changed)
        if Change.RESOLVED in changed:
            break
    return changes


def test_recovery_takes_its_whole_time():
    assert follow([(1, Signal.CLEAR)] * 9) == [[]] * 5 + [[Change.RESOLVED]]


def test_a_relapse_starts_the_recovery_again():
    assert (
        len(follow([(1, Signal.CLEAR)] * 5 + [(1, Signal.ERROR)] + [(1, Signal.CLEAR)] * 9)) == 12
    )


def test_blind_time_is_no_recovery():
    polls = [(1, Signal.CLEAR), *[(1, Signal.UNKNOWN)] * 20, (1, Signal.CLEAR)]
    assert [c for changes in follow(polls) for c in changes] == [Change.FROZEN, Change.RESUMED]


def test_polls_far_apart_vouch_for_one_interval_each():
    assert follow([(60, Signal.CLEAR)] * 9) == [[]] * 5 + [[Change.RESOLVED]]


def test_only_clear_growth_is_an_event():
    progress, grew = Progress("rule", 5, AT), []
    for gap in (6, 7, 8, 9, 4, 11, 12):
        progress, changes = advance(progress, Observation(AT, Signal.ERROR, "rule", gap), TIMING)
        grew += [gap] * (Change.GAP_GREW in changes)
    assert grew == [8, 12]


signals = st.sampled_from([*Signal, *[Signal.CLEAR] * 4])


@given(st.lists(st.tuples(st.sampled_from([1, 2, 4, 30]), signals), max_size=40))
def test_only_observed_clear_time_resolves(polls):
    changes = follow(polls)
    events = [c for changed in changes for c in changed if c is not Change.RESOLVED]
    assert events == ([Change.FROZEN, Change.RESUMED] * 20)[: len(events)]
    if changes and Change.RESOLVED in changes[-1]:
        polls = polls[: len(changes)]
        start = max((n + 1 for n, (_, s) in enumerate(polls) if s is Signal.ERROR), default=0)
        clear = [
            minutes if minutes <= 5 else 1 for minutes, s in polls[start:] if s is Signal.CLEAR
        ]
        assert polls[-1][1] is Signal.CLEAR
        assert sum(clear[1:]) >= 5
