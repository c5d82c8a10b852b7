"""The ledger over time and by tag, and what its page claims."""

import csv
import io
import random
from dataclasses import replace

import plotly.graph_objects as go
import pytest
from django.contrib.messages import get_messages
from django.urls import reverse

from capacity.core.resources import Instance
from capacity.readers.load import load_paths
from dashboard.models import Finding, Incident, LedgerMonth, LedgerStretch, OwnRate, Reservation
from dashboard.services.sources import importing
from tests.support.cases import AT, case_input
from tests.support.reserved import GPU, HERE, HOUR, THEIRS, block, group, hours, poll, slots

pytestmark = pytest.mark.django_db
DAY = 24 * HOUR
IDLE = "reservation-nobody-wants"


@pytest.fixture
def page(clock, admin_client, admin_user):
    def context(**query):
        admin_client.force_login(admin_user)
        return admin_client.get(reverse("ledger"), {"unit": "hours"} | query).context

    return context


def bars(context):
    go.Figure(context["figure"])
    return {trace["name"]: [y or 0 for y in trace["y"]] for trace in context["figure"]["data"]}


def by_tag(context):
    return {
        value: {key: round(amount.hours, 6) for key, amount in row.by_key.items()}
        for value, row in context["by_tag"]
    }


def team(name, nodes):
    held = [
        Instance(f"i-{name}{n}", GPU, "running", HERE, reservation_id="cr-1") for n in range(nodes)
    ]
    about = {"requested": nodes, "obtained": nodes, "instances": held, "tags": {"team": name}}
    return group(f"pool-{name}", {"market": "on-demand"}, **about)


def test_the_chart_shows_when_the_hours_were_wasted(clock, page):
    for hour, free in ((0, 0), (1.5, 4), (3, 4)):
        clock.now = AT + hour * HOUR
        poll(clock.now, slots(4, free))
    assert bars(page()) == {"Used": [4, 2, 0], "Never requested": [0, 2, 4]}
    assert bars(page(unit="usd"))["Used"] == [80, 40, 0]
    clock.now = AT + 5 * DAY
    assert bars(page())["Unobserved"] == [36, 96, 96, 96, 96, 48]
    zoom = {"from": (AT + HOUR).isoformat(), "to": (AT + 2 * HOUR).isoformat()}
    assert bars(page(**zoom)) == {"Used": [2], "Never requested": [2]}


@pytest.mark.parametrize(("wait", "period"), [(HOUR, "hour"), (DAY, "day"), (9 * DAY, "month")])
def test_bars_and_tags_add_up_to_the_totals(clock, page, wait, period):
    dice, clock.now = random.Random(3), AT + 27 * DAY
    for _ in range(14):
        clock.now += wait * dice.uniform(0.2, 3)
        used = [dice.randint(0, 2), dice.randint(0, 2)]
        things = (slots(5, 5 - sum(used)), slots(2, 1, id="cr-2"), *map(team, "ab", used))
        poll(clock.now, *things, continuous=dice.random() < 0.8, price=dice.choice([10, 30]))
    clock.now += wait
    for unit in ("usd", "gpu"):
        plain, tagged = page(unit=unit), page(unit=unit, tag="team")
        assert plain["figure"]["layout"]["yaxis"]["title"]["text"].endswith(period)
        for name, amounts in bars(plain).items():
            part = name.lower().replace(" ", "-")
            whole = pytest.approx(plain["tally"].of(part).size(unit))
            assert sum(amounts) == whole
            assert sum(row.of(part).size(unit) for _, row in tagged["by_tag"]) == whole


def test_hours_booked_by_month_only_are_charted_by_month(clock, page):
    for hour in (0, 2, 3):
        clock.now = AT + hour * HOUR
        poll(clock.now, slots(4, min(hour, 1)))
    LedgerMonth.objects.update(days={}, pool_seconds={})  # as version 0.1.0 left them
    LedgerStretch.objects.all().delete()
    assert bars(page()) == {"Used": [11], "Never requested": [1]}
    zoomed = page(**{"from": AT.isoformat(), "to": clock.now.isoformat()})
    assert bars(zoomed)["Used"] == [0, 0, 3]
    assert "Leaves out 8 hours" in zoomed["note"]


def test_teams_in_two_accounts_share_a_reservation(clock, page, admin_client, settings):
    settings.POLL_SECONDS = 3600
    tagged = slots(1, 1, id="cr-2", tags={"team": "=ops"})
    for clock.now in (AT, AT + HOUR):
        poll(clock.now, slots(6, 1), team("b", 2), id=THEIRS)
        poll(clock.now, slots(6, 1), tagged, team("a", 3))
    assert by_tag(page(tag="team")) == {
        "a": {"used": 3},
        "b": {"used": 2},
        "": {"never-requested": 1},
        "=ops": {"never-requested": 1},
    }
    assert page()["tags"] == ["team"]
    text = admin_client.get(reverse("ledger-csv"), {"tag": "team"}).text
    rows = {(r["tag_key"], r["tag_value"]): r["usd"] for r in csv.DictReader(io.StringIO(text))}
    assert rows == {
        ("team", value): f"{usd}.00"
        for value, usd in {"a": 60, "b": 40, "": 20, "'=ops": 20}.items()
    }
    assert "tag_" not in admin_client.get(reverse("ledger-csv")).text


def test_a_team_keeps_its_idle_hours_after_its_pool_is_deleted(clock, page):
    for hour, things in enumerate([[slots(4, 3), team("a", 1)], *[[slots(4, 4)]] * 3]):
        clock.now = AT + hour * HOUR
        poll(clock.now, *things)
    assert by_tag(page(tag="team")) == {"a": {"used": 1, "never-requested": 11}}
    assert by_tag(page(tag="other")).keys() == {""}


def test_a_tile_gives_its_share_in_its_own_unit(clock, read):
    OwnRate.objects.create(subject="cr-2", usd=180)
    for clock.now in (AT, AT + HOUR):
        poll(clock.now, slots(1, 0), slots(1, 1, id="cr-2"))
    assert "Used $20.00 10% of the dollars" in read("ledger")
    assert "Used 1 50% of the hours" in read("ledger", unit="hours")


@pytest.mark.parametrize(
    ("ended", "booked"),
    [
        ({"state": "expired"}, {"unobserved": 8}),
        ({"state": "cancelled"}, {"unobserved": 8}),
        ({"state": "expired", "total": 0}, {}),  # AWS no longer gives its size
        ({"state": "cancelled", "ends_at": None}, {}),
        (None, {}),  # AWS no longer lists it
    ],
)
def test_a_reservation_that_came_and_went_in_a_gap_is_booked_or_the_total_is_a_lower_bound(
    clock, read, ended, booked
):
    lasting = slots(1, id="cr-lasting")
    brief = slots(starts_at=AT + 2 * HOUR, ends_at=AT + 4 * HOUR)
    listed = [replace(brief, **ended)] if ended else []
    poll(AT, lasting)
    for hour in (10, 11):
        clock.now = AT + hour * HOUR
        poll(clock.now, lasting, *listed, continuous=hour > 10)
    unobserved = 10 + booked.get("unobserved", 0)
    assert hours(clock.now) == {"used": 1, "unobserved": unobserved}
    assert f"Reserved at least {unobserved + 1} " in read("ledger", unit="hours")


def test_a_month_or_an_account_without_hours_shows_and_exports_none(clock, read, admin_client):
    for clock.now in (AT, AT + HOUR):
        poll(clock.now, slots())
    for query in ({"month": "2025-11"}, {"account": THEIRS}):
        assert "No reserved hour matches" in read("ledger", **query)
        assert len(admin_client.get(reverse("ledger-csv"), query).text.splitlines()) == 1


def test_change_its_fee_opens_with_the_fee(clock, admin_client):
    row = poll(AT, block()).reservations.get()
    OwnRate.objects.create(subject="cr-1", kind="fee", usd=4800)
    link = f"{reverse('ledger-rates')}?subject=cr-1&amp;kind=fee"
    assert f'{link}">Change its fee' in admin_client.get(reverse("reservation", args=[row.pk])).text
    assert 'name="usd" value="4800"' in admin_client.get(link.replace("&amp;", "&")).text


def mark(client, standby):
    url = reverse("reservation-standby", args=[Reservation.objects.earliest("pk").pk])
    return client.post(url, {"standby": standby}, follow=True).text


@pytest.mark.parametrize("case", [IDLE, "zone-balance-beats-reservation"])
def test_standby_on_an_import_takes_effect_at_once(admin_client, case):
    importing.store_files(load_paths([case_input(case)]), AT)
    warnings = Finding.objects.exclude(severity="info").values_list("rule", flat=True)
    before = list(warnings.all())
    assert before
    assert "next poll" not in mark(admin_client, "yes")
    assert list(warnings.all()) == []
    assert not Incident.objects.filter(state="open").exists()
    mark(admin_client, "no")
    assert list(warnings.all()) == before


def test_standby_loses_no_finding_that_came_from_files_that_were_not_kept(admin_client):
    (scope,) = importing.store_files(load_paths([case_input(IDLE)]), AT)
    scope.findings.create(subject="job", rule="pod-cannot-fit", severity="info", first_seen_at=AT)
    before = Finding.objects.count()
    url = reverse("reservation-standby", args=[Reservation.objects.earliest("pk").pk])
    answer = admin_client.post(url, {"standby": "yes"})
    assert "import its files again" in str(next(iter(get_messages(answer.wsgi_request))))
    assert Finding.objects.count() == before


def test_search_finds_a_name_tag_an_account_and_a_source(clock, page):
    for clock.now in (AT, AT + HOUR):
        poll(clock.now, slots(tags={"Name": "Winter Run"}))
        poll(clock.now, slots(id="cr-2", owner=THEIRS), id=THEIRS)
    for query, wanted in {
        "winter run": ["cr-1"],
        "winter ours": ["cr-1"],
        THEIRS: ["cr-2"],
        "theirs": ["cr-2"],
        f"(cr-2) · {GPU},": ["cr-2"],
        "winter theirs": [],
    }.items():
        assert [booking.aws_id for booking, *_ in page(q=query)["reservations"]] == wanted, query


def test_a_bar_says_when_it_is_a_lower_bound_or_unfinished(clock, page):
    for hour in (0, 1.5, 2, 2.5):
        clock.now = AT + hour * HOUR
        poll(clock.now, slots(4, 0), continuous=hour != 2)
    hover = {trace["name"]: trace["hovertemplate"] for trace in page()["figure"]["data"]}
    assert hover["Used"] == ["%{y:,.2f}", "at least %{y:,.2f}", "%{y:,.2f} so far"]
    assert hover["Unobserved"][1] == "%{y:,.2f}"


def test_a_month_can_be_chosen_from_any_other(clock, page):
    for clock.now in (AT, AT + 40 * DAY, AT + 70 * DAY):
        poll(clock.now, slots(1, 0))
    april = page(month="2026-04")
    assert april["tally"].reserved.hours == 30 * 24
    assert list(april["listing"].filters[0][0].options) == ["2026-05", "2026-04", "2026-03"]
