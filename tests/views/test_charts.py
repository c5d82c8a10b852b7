from datetime import timedelta

import plotly.graph_objects as go
import pytest
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from dashboard import charts
from dashboard.models import Incident, Pool, PoolStep, Reservation
from dashboard.services.fleet import series
from dashboard.services.fleet.samples import BUCKETS, Sample, Series, thin, within_spans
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
    text = str(charts.step_chart(history, lines, "<i>unit", "<u>"))
    assert "<" not in text.replace("<br>", "")


@given(
    steps=st.dictionaries(st.integers(-20, 120), st.tuples(st.integers(0, 9), st.booleans())),
    edges=st.sets(st.integers(-20, 120), max_size=8),
)
def test_a_value_shows_only_where_it_was_observed_or_reconstructed(steps, edges):
    rows = [Sample(minute(at), (n, n), old) for at, (n, old) in sorted(steps.items())]
    ends = [minute(edge) for edge in sorted(edges)]
    spans = list(zip(ends[::2], ends[1::2], strict=False))

    samples = within_spans(rows, spans, minute(0), minute(100))

    for moment in (minute(n + 0.5) for n in range(100)):
        step = next((row for row in reversed(rows) if row.at <= moment), None)
        shown = step and (step.reconstructed or any(a <= moment <= b for a, b in spans))
        assert value_at(samples, moment) == (step.values if shown else None)


@pytest.mark.parametrize("odd_one", [(50, 3), (99, 50), None])
@pytest.mark.parametrize("where", [1, 7777, 19_998])
def test_thinning_keeps_a_dip_a_spike_or_a_gap_of_one_minute(odd_one, where):
    samples = [Sample(minute(n), (50 + n % 2, 50 + n % 2)) for n in range(20_000)]
    samples[where] = Sample(minute(where), odd_one)

    thinned = thin(samples, minute(0), minute(20_000))

    assert samples[where] in thinned
    assert value_at(thinned, minute(where + 1)) != odd_one
    assert value_at(thinned, minute(where - 1)) != odd_one
    assert thinned[-1] == samples[-1]
    assert len(thinned) <= 5 * BUCKETS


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


@given(st.lists(st.sampled_from([(9, 9)] * 6 + [(9, 2), (9, 7), (None, 9), None]), min_size=30))
def test_after_thinning_a_sample_is_true_for_its_whole_time_or_says_that_it_is_typical(values):
    samples = [Sample(minute(n), counts) for n, counts in enumerate(values)]
    thinned = thin(samples, minute(0), minute(len(values)), buckets=2)
    for n, counts in enumerate(values):
        shown = next(sample for sample in reversed(thinned) if sample.at <= minute(n))
        assert shown.typical or shown.values == counts
    assert {sample.values for sample in thinned} >= {(9, 2), (None, 9), None} & set(values)


@pytest.mark.django_db
def test_a_dip_of_one_minute_on_a_busy_pool_is_one_minute_wide_over_90_days():
    scope = store_case("placement-group-11-of-16")
    pool, start = Pool.objects.get(), AT - timedelta(days=90)
    pool.steps.all().delete()
    scope.spans.update(start=start)
    counts = {n: (40 + n // 20 % 5,) * 2 for n in range(-129_600, 0, 20)} | {-7009: (40, 3)}
    counts[-7008] = counts[-7020]
    PoolStep.objects.bulk_create(
        PoolStep(pool=pool, at=minute(n), requested=wanted, obtained=had)
        for n, (wanted, had) in counts.items()
    )
    figure = charts.step_chart(series.pool_series(pool, start, AT), charts.POOL_LINES, "nodes")
    left, right, *rest = traces(figure)["Shortfall"]["x"]
    assert (left, right, len(rest)) == (*(minute(n).isoformat()[:19] for n in (-7009, -7008)), 3)
    assert (left, "Requested: 40<br>Obtained: 3<br>Shortfall: 37", 37) in figure["layout"]["meta"][
        "periods"
    ]


@pytest.mark.django_db
@pytest.mark.parametrize("page", ["overview", "pool", "reservation", "incident"])
def test_a_zoom_in_the_url_narrows_the_chart(page, settings, clock, admin_client):
    settings.PENDING_SECONDS, clock.now = 0, minute(60)
    for at in (AT, clock.now):
        store_case("placement-group-11-of-16", at, continuous=True)
    model = {"pool": Pool, "reservation": Reservation, "incident": Incident}.get(page)
    url = reverse(page, args=[model.objects.get().pk] if model else [])

    def axis(start, end):
        figure = admin_client.get(url, {"from": start, "to": end}).context["figure"]
        return [x[11:16] for x in figure["layout"]["xaxis"]["range"]]

    assert axis(minute(10).isoformat(), minute(20).isoformat()) == ["12:10", "12:20"]
    assert axis(minute(10).isoformat(), minute(999).isoformat()) == ["12:10", "13:00"]
    for nonsense in (
        ("x", "y"),
        (minute(20).isoformat(), minute(10).isoformat()),
        ("0001-01-01T00:00+05:00", "9999-12-31T23:59-05:00"),
        (minute(100).isoformat(), minute(200).isoformat()),
    ):
        assert axis(*nonsense) == axis("", "")


@pytest.mark.parametrize("odd_one", [(50, 3), None])
def test_a_short_dip_or_gap_does_not_hide_a_longer_one_beside_it(odd_one):
    samples = [Sample(minute(n), (50 + n % 2, 50 + n % 2)) for n in range(2000)]
    for first, length in ((10, 1), (100, 30), (200, 260), (500, 280), (1100, 1), (1200, 30)):
        samples[first : first + length] = [Sample(minute(first), odd_one)] * length

    thinned = thin(list(dict.fromkeys(samples)), minute(0), minute(2000), buckets=2)

    assert [value_at(thinned, minute(n)) for n in (459, 779, 1229)] == [odd_one] * 3
    assert value_at(thinned, minute(1230)) != odd_one


@pytest.mark.parametrize("unknown", [(None, 4), (4, None), (None, None)])
def test_time_with_an_unknown_count_is_marked(unknown):
    history = Series(minute(0), minute(9), [Sample(minute(0), (4, 4)), Sample(minute(5), unknown)])
    band = traces(charts.step_chart(history, charts.POOL_LINES[:2], "nodes"))["Partly observed"]
    assert [x[11:16] for x in band["x"][:2]] == ["12:05", "12:09"]


@pytest.mark.django_db
@pytest.mark.parametrize("page", ["overview", "pool", "incident"])
@pytest.mark.parametrize(
    ("case", "least"),
    [("placement-group-11-of-16", ""), ("karpenter-placement-group", "at least ")],
)
def test_a_request_that_only_failed_launches_show_is_a_lower_bound(
    case, least, page, settings, clock, admin_client
):
    settings.PENDING_SECONDS, clock.now = 0, minute(1)
    store_case(case)
    incident = Incident.objects.get()
    args = {"overview": [], "pool": [incident.pool_id], "incident": [incident.pk]}[page]
    answer = admin_client.get(reverse(page, args=args), {"q": incident.subject})
    layout = answer.context["figure"]["layout"]

    rows = layout["meta"]["periods"][-1][1].split("<br>")
    assert rows[:2] == [f"Requested: {least}16", "Obtained: 11"]
    assert f"Shortfall: {least}5" in rows
    assert [label["text"] for label in layout["annotations"]] == ["≥16" if least else "16", "11"]
    assert page != "overview" or f"<title>11 of {least}16</title>" in answer.text
