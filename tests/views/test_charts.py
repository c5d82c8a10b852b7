from datetime import timedelta

import plotly.graph_objects as go
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard import charts
from dashboard.models import Pool, Reservation
from dashboard.services.fleet import series
from dashboard.services.fleet.series import Sample, Series
from tests.support.cases import AT
from tests.support.store import store_case


def minute(n):
    return AT + timedelta(minutes=n)


def value_at(samples, moment):
    return next(sample.values for sample in reversed(samples) if sample.at <= moment)


def traces(figure):
    go.Figure(figure)  # refuses any key or value that Plotly does not know
    return {trace["name"]: trace for trace in figure["data"]}


def test_a_chart_shades_the_shortfall_and_leaves_unobserved_time_as_a_gap():
    samples = [
        Sample(minute(0), (16, 16, None, None), reconstructed=True),
        Sample(minute(10), (16, 11, 16, None)),
        Sample(minute(20), None),
        Sample(minute(30), (16, 16, 16, None)),
    ]
    history = Series(minute(0), minute(40), samples, [(minute(12), 3)])
    drawn = traces(charts.step_chart(history, charts.POOL_LINES, "nodes"))

    assert drawn["Obtained"]["y"] == [16, 11, 11, None, 16, 16, None]
    assert drawn["Shortfall"]["y"] == [11, 11, 16, 16, None]
    for name, times in {
        "Reconstructed": ["12:00", "12:10"],
        "Shortfall": ["12:10", "12:20"],
        "Not observed": ["12:20", "12:30"],
    }.items():
        assert [x[11:16] for x in drawn[name]["x"][:2]] == times
    assert drawn["Failed launches"]["customdata"] == [3]
    assert "Ready" not in drawn


def test_no_data_draws_no_chart_rather_than_a_zero():
    history = Series(minute(0), minute(40), [Sample(minute(0), None)])
    assert charts.step_chart(history, charts.POOL_LINES, "nodes") is None


def test_zero_ready_nodes_are_drawn():
    history = Series(minute(0), minute(9), [Sample(minute(0), (4, 4, None, 0))])
    assert traces(charts.step_chart(history, charts.POOL_LINES, "nodes"))["Ready"]["y"][0] == 0


def test_names_are_escaped():
    history = Series(minute(0), minute(9), [Sample(minute(0), (2, 1))])
    lines = [charts.Line("<a href='x'>one</a>", "red"), charts.Line("<b>two", "blue")]
    assert "<" not in str(charts.step_chart(history, lines, "<i>unit", "<br>"))


@given(
    steps=st.dictionaries(st.integers(-20, 120), st.tuples(st.integers(0, 9), st.booleans())),
    edges=st.sets(st.integers(-20, 120), max_size=8),
)
def test_a_value_shows_only_where_it_was_observed_or_reconstructed(steps, edges):
    rows = [Sample(minute(at), (n, n), old) for at, (n, old) in sorted(steps.items())]
    ends = [minute(edge) for edge in sorted(edges)]
    spans = list(zip(ends[::2], ends[1::2], strict=False))

    samples = series.within_spans(rows, spans, minute(0), minute(100))

    for moment in (minute(n + 0.5) for n in range(100)):
        step = next((row for row in reversed(rows) if row.at <= moment), None)
        shown = step and (step.reconstructed or any(a <= moment <= b for a, b in spans))
        assert value_at(samples, moment) == (step.values if shown else None)


@pytest.mark.parametrize("odd_one", [(50, 3), (99, 50), None])
@pytest.mark.parametrize("where", [1, 7777, 19_998])
def test_thinning_keeps_a_dip_a_spike_or_a_gap_of_one_minute(odd_one, where):
    samples = [Sample(minute(n), (50 + n % 2, 50 + n % 2)) for n in range(20_000)]
    samples[where] = Sample(minute(where), odd_one)

    thinned = series.thin(samples, minute(0), minute(20_000))

    assert samples[where] in thinned
    assert thinned[-1] == samples[-1]
    assert len(thinned) <= 5 * series.BUCKETS


@pytest.mark.django_db
def test_a_first_poll_charts_the_three_hours_before_it_and_nothing_after_it_went_stale():
    store_case("placement-group-11-of-16")
    history = series.pool_series(Pool.objects.get(), minute(-360), minute(60))

    assert value_at(history.samples, minute(-170))[:2] == (16, 11)
    assert value_at(history.samples, minute(30)) is None
    assert {"Reconstructed", "Failed launches", "Not observed"} <= traces(
        charts.step_chart(history, charts.POOL_LINES, "nodes")
    ).keys()


@pytest.mark.django_db
def test_a_reservation_is_charted_as_used_against_reserved():
    store_case("placement-group-11-of-16")
    history = series.reservation_series(Reservation.objects.get(), minute(-5), minute(1))
    drawn = traces(charts.step_chart(history, charts.RESERVATION_LINES, "slots", "Idle"))
    assert (drawn["Reserved"]["y"][0], drawn["Used"]["y"][0]) == (16, 11)
    assert drawn["Idle"]["y"] == [11, 11, 16, 16, None]
