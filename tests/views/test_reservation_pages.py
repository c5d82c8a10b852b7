"""The list, the page of a reservation, the ledger, its export and the rates."""

import csv
import io

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from capacity.core.coverage import ResourceType
from dashboard.models import OwnRate, Reservation, Source
from tests.support.cases import AT
from tests.support.reserved import GPU, HOUR, THEIRS, block, group, hours, poll, slots
from tests.support.store import store_case

pytestmark = pytest.mark.django_db
END = AT + 10 * HOUR


@pytest.fixture
def watch(clock):
    def ten_hours(*things, **options):
        clock.now = END
        for at in (AT, END):
            poll(at, *things, **options)

    return ten_hours


def exported(client, **query):
    return list(csv.DictReader(io.StringIO(client.get(reverse("ledger-csv"), query).text)))


def test_empty_pages_say_what_comes_next(read):
    assert "appear here after a poll" in read("reservations")
    assert "fills from the second poll" in read("ledger")
    assert "estimates from list prices" in read("ledger-rates")


def test_the_list_is_searched_filtered_and_sorted_by_its_url(watch, read):
    past = slots(id="cr-past", state="expired", total=0, ends_at=AT)
    watch(
        block(), slots(id="cr-idle", free=3, tags={"Name": "<b>Spare"}), slots(id="cr-full"), past
    )

    def listed(**query):
        return [word for word in read("reservations", **query).split() if word.startswith("cr-")]

    assert listed() == ["cr-1", "cr-idle", "cr-full", "cr-past"]
    assert listed(sort="-id") == ["cr-past", "cr-idle", "cr-full", "cr-1"]
    assert listed(state="past") == ["cr-past"]
    assert listed(state="idle") == listed(q="spare") == ["cr-idle"]
    assert listed(kind="block") == listed(state="scheduled") == ["cr-1"]
    assert listed(state="standby") == []
    assert len(listed(state="?", page="x", sort="\0", range="1y")) == 4
    assert "&lt;b&gt;Spare" in read("reservations")
    assert all(row.aws_id in read("reservation", row.pk) for row in Reservation.objects.all())


def test_a_stale_reservation_shows_no_count(watch, read, clock):
    watch(slots())
    clock.now += HOUR
    assert "Stale ? of 4" in read("reservations")


def test_a_page_names_holders_and_sets_pools_beside_it(clock, read):
    row = store_case("placement-group-11-of-16").reservations.get()
    poll(AT, group("far", launch={"instance_type": row.instance_type}), id=THEIRS)
    page = read("reservation", row.pk)
    assert f"{next(iter(row.holders))} prod 11 Idle 5" in page
    assert "Check: placement group" in page
    assert "To make it match: Launch without the placement group" in page
    assert "far theirs The reservation is not shared with its account" in page


def test_standby_holds_in_every_account_from_the_next_poll(watch, admin_client):
    watch(slots(4, 4))
    poll(END, slots(4, 4), id=THEIRS)
    url = reverse("reservation-standby", args=[Reservation.objects.get(shared=True).pk])
    admin_client.post(url, {"standby": "yes"})
    assert Reservation.objects.filter(standby=True).count() == 2
    poll(END, slots(4, 4))
    poll(END + HOUR, slots(4, 4))
    assert hours(END + HOUR) == {"never-requested": 40, "standby": 4}
    admin_client.post(url, {"standby": "no"})
    assert not Reservation.objects.filter(standby=True).exists()


def test_the_ledger_names_its_rate_in_every_unit(watch, read):
    watch(slots(4, 1))
    page = read("ledger")
    assert "Reserved $800 $20.00/h list, estimate Used $600" in page
    assert f"On-Demand list price of {GPU} (Linux/UNIX) in us-east-1, an estimate" in page
    assert "at least" not in page
    assert "Never requested 10 " in read("ledger", unit="hours")
    assert "Never requested 80 " in read("ledger", unit="gpu")
    assert "No reserved hour matches" in read("ledger", q="nothing")
    assert "Reserved $800" in read("ledger", month="x", account="y", unit="z", sort="-q", page="9")


def test_the_ledger_puts_the_most_wasteful_first_unless_sorted(watch, read):
    watch(slots(9, 1, id="cr-big"), slots(4, 3, id="cr-idle"), slots(2, 0, id="cr-small"))

    def order(**query):
        return [word for word in read("ledger", **query).split() if word.startswith("cr-")]

    assert order() == ["cr-idle", "cr-big", "cr-small"]
    assert order(sort="-reserved") == ["cr-big", "cr-idle", "cr-small"]
    assert order(sort="used") == ["cr-idle", "cr-small", "cr-big"]


def test_a_missing_price_is_unknown_and_makes_totals_a_lower_bound(watch, read, admin_client):
    watch(slots(), slots(id="cr-2", instance_type="p5.48xlarge"))
    assert "Reserved at least $800" in read("ledger")
    assert "Reserved unknown no price Used unknown" in read("ledger", q="cr-2")
    (row,) = exported(admin_client, q="p5.48")
    assert (row["hours"], row["usd"], row["rate"]) == ("40.0000", "", "unknown")


def test_totals_say_at_least_while_an_account_cannot_be_read(watch, read):
    watch(slots())
    poll(END, id=THEIRS, denied=list(ResourceType))
    assert "Reserved at least 40" in read("ledger", unit="hours")
    assert "Present at least 1" in read("reservations")


def test_the_export_follows_the_filters_and_holds_no_formula(clock, admin_client, admin_user):
    clock.now = AT + 31 * 24 * HOUR
    admin_client.force_login(admin_user)  # its session has ended by then
    for at in (AT, clock.now):
        poll(at, slots(4, 1))
    Source.objects.update(name="=HYPERLINK(1)")
    rows = exported(admin_client)
    assert sum(float(row["hours"]) for row in rows) == 4 * 31 * 24
    assert {row["account_name"] for row in rows} == {"'=HYPERLINK(1)"}
    april = [(row["part"], row["usd"]) for row in exported(admin_client, month="2026-04")]
    assert april == [("never-requested", "720.00"), ("used", "2160.00")]


def test_the_costliest_incidents_are_listed(settings, clock, read):
    settings.PENDING_SECONDS, clock.now = 0, AT + HOUR
    for at in (AT, clock.now):
        store_case("placement-group-11-of-16", at, continuous=True)
    for query in ({}, {"month": "2026-03"}, {"q": "p3dn"}):
        costliest = read("ledger", **query).partition("Costliest incidents")[2]
        assert "3 h 59 min $623 $31.212/h list, estimate" in costliest.partition("By month")[0]


def test_a_rate_is_set_replaced_and_removed(watch, admin_client, read):
    watch(slots())
    for usd in ("3", "2.5"):
        admin_client.post(
            reverse("ledger-rate-set"), {"subject": GPU, "kind": "hourly", "usd": usd}
        )
    assert f"{GPU} $2.50 an instance-hour" in read("ledger-rates")
    assert "Reserved $100 $2.50/h own rate" in read("ledger")
    admin_client.post(reverse("ledger-rate-remove", args=[OwnRate.objects.get().pk]))
    assert "Reserved $800" in read("ledger")


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"subject": "p4d.24xlrage"}, "No instance type or reservation is called"),
        ({"subject": "cr-1", "kind": "fee"}, "Only a Capacity Block or a training plan has a fee"),
        ({"usd": "0"}, "greater than or equal"),
        ({"usd": "NaN"}, "Enter a number"),
        ({"usd": "1e30"}, "no more than"),
    ],
)
def test_a_bad_rate_is_refused_with_the_reason(watch, admin_client, change, error):
    watch(slots())
    given = {"subject": GPU, "kind": "hourly", "usd": "1"} | change
    response = admin_client.post(reverse("ledger-rate-set"), given)
    assert response.status_code == 400
    assert error in response.text
    assert not OwnRate.objects.exists()


def test_query_counts_do_not_grow_with_reservations_or_history(clock, admin_client, admin_user):
    def counts(reservations, days):
        for day in days:
            clock.now = AT + day * 24 * HOUR
            some = [slots(4, day % 2, id=f"cr-x{n}") for n in range(reservations)]
            blocks = [block(id=f"cr-b{n}", starts_at=AT + 9999 * HOUR) for n in range(reservations)]
            poll(clock.now, *some, *blocks)
        one = reverse("reservation", args=[Reservation.objects.get(aws_id="cr-x0").pk])
        found = []
        admin_client.force_login(admin_user)
        for path in (reverse("ledger"), reverse("ledger-csv"), reverse("reservations"), one):
            with CaptureQueriesContext(connection) as queries:
                assert admin_client.get(path).status_code == 200
            found.append(len(queries))
        return found

    few, many = counts(2, (0, 1)), counts(40, (2, 31, 60, 91))
    assert all(later <= first for first, later in zip(few, many, strict=True))
