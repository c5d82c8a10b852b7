"""Every reserved hour is in exactly one part."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.analysis import ledger as core
from capacity.core.coverage import ResourceType
from dashboard.models import Booking, LedgerMonth, OwnRate, Reservation, Source
from dashboard.services import sources
from dashboard.services.maintenance import retention
from dashboard.services.reservations import inventory
from tests.support.cases import AT
from tests.support.reserved import (
    GPU,
    HOUR,
    MINUTE,
    PRICE,
    START,
    THEIRS,
    block,
    group,
    hours,
    poll,
    slots,
    tally,
)
from tests.support.store import store_case

pytestmark = pytest.mark.django_db
BLOCKED = "blocked:placement-group-blocks-reservation"
MONTH_ENDS = [datetime(*day, tzinfo=UTC) for day in ((2026, 3, 1), (2027, 1, 1), (2028, 3, 1))]

polls = st.fixed_dictionaries(
    {
        "wait": st.sampled_from([0, 1, 1, 2, 5, 5, 6, 200, 35 * 24 * 60]),  # minutes
        "total": st.integers(1, 9),
        "free": st.integers(0, 9),
        "standby": st.booleans(),
        "desired": st.sampled_from([0, 3, 12]),
        "denied": st.sampled_from(
            [(), (), (), (ResourceType.RESERVATIONS,), (ResourceType.GROUPS,)]
        ),
        "price": st.sampled_from([PRICE, PRICE, 7.5, None]),
    }
)


@settings(max_examples=25)
@given(st.sampled_from(MONTH_ENDS), st.integers(0, 12), st.lists(polls, min_size=3, max_size=8))
def test_parts_add_up_across_resizes_gaps_and_month_ends(month_end, lead, steps):
    """The expectation is counted by days and minutes, with none of the ledger's code."""
    reserved, used, blind = Counter(), Counter(), Counter()
    at, last, broken = month_end - lead * MINUTE, None, False

    def count(until, observed):
        since, seen = last
        while since < until:
            whole_day = since.time() == datetime.min.time() and until - since >= 24 * HOUR
            tick = 24 * HOUR if whole_day else MINUTE
            month, seconds = date(since.year, since.month, 1), int(tick.total_seconds())
            reserved[month] += seen.total * seconds
            used[month] += seen.used * seconds * observed
            blind[month] += seen.total * seconds * (not observed)
            since += tick

    with transaction.atomic():
        for step in steps:
            at += step["wait"] * MINUTE
            seen = slots(step["total"], min(step["free"], step["total"]), standby=step["standby"])
            pool = group(launch={"market": "on-demand"}, requested=step["desired"])
            poll(at, seen, pool, continuous=False, denied=step["denied"], price=step["price"])
            if ResourceType.RESERVATIONS in step["denied"]:
                broken = broken or not last or at > last[0]
                continue
            if last:
                count(at, observed=not broken and at - last[0] <= 5 * MINUTE)
            last, broken = (at, seen), False
        if last:
            count(at + HOUR, observed=False)
        months = tally(at + HOUR).by(lambda line: line.month)
        transaction.set_rollback(True)

    assert months.keys() == reserved.keys()
    for month, sums in months.items():
        seconds = sum((Counter(line.slot_seconds) for line in sums.lines), Counter())
        assert seconds.total() == reserved[month]
        assert seconds["used"] == used[month]
        assert seconds["unobserved"] >= blind[month]
        assert sum(sums.of(part).hours for part in core.Part) == pytest.approx(
            reserved[month] / 3600
        )
        assert sums.reserved.gpu_hours == pytest.approx(8 * reserved[month] / 3600)


@given(
    st.integers(0, 20),
    st.integers(-2, 25),
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30))),
    st.integers(0, 30),
    st.booleans(),
    st.booleans(),
)
def test_a_split_holds_each_slot_once(total, free, claims, wanted, standby, known):
    shares = core.split(slots(total, free, standby=standby), claims, wanted, known)
    assert sum(shares.values()) == total
    assert all(count > 0 for count in shares.values())
    assert known or "never-requested" not in shares


def test_the_11_of_16_case_books_five_slots_to_the_placement_group():
    for at in (AT, AT + HOUR):
        store_case("placement-group-11-of-16", at, continuous=True)
    assert hours(at) == {"used": 11, BLOCKED: 5}
    assert tally(at).of("blocked").usd == pytest.approx(5 * 31.212)


@pytest.mark.parametrize(
    ("things", "denied", "part"),
    [
        ([slots(4, 3)], (), "never-requested"),
        ([slots(4, 3, standby=True)], (), "standby"),
        ([slots(4, 3)], (ResourceType.GROUPS,), "unobserved"),
        (
            [slots(4, 3), group(launch={"market": "on-demand"}, requested=3, created_at=AT)],
            (),
            "blocked:launching",
        ),
    ],
)
def test_idle_slots_go_to_the_part_that_the_evidence_supports(things, denied, part):
    poll(AT, *things, denied=denied)
    poll(AT + HOUR, *things, denied=denied)
    assert hours(AT + HOUR) == {"used": 1, part: 3}


def test_a_block_counts_from_its_start_to_its_end_whenever_polls_fall():
    poll(START - 7 * MINUTE, block())
    poll(START + 3 * MINUTE, block(state="active"))
    poll(START + 25 * HOUR, block(state="expired", total=0))
    OwnRate.objects.create(subject="cr-1", kind="fee", usd=4800)
    assert hours(START + 99 * HOUR) == {"used": 96}
    assert tally(START + 99 * HOUR).reserved.usd == pytest.approx(4800)


def test_a_block_that_ran_while_nobody_looked_is_unobserved():
    poll(AT, block())
    assert hours(START + 2 * HOUR) == {"unobserved": 8}
    assert hours(START + 99 * HOUR) == {"unobserved": 96}
    poll(START + 99 * HOUR, block(state="expired", total=0), continuous=False)
    assert hours(START + 200 * HOUR) == {"unobserved": 96}


def test_a_reservation_made_during_a_gap_counts_from_its_start():
    poll(AT)
    poll(AT + 5 * HOUR, slots(starts_at=AT + 3 * HOUR), continuous=False)
    assert hours(AT + 5 * HOUR) == {"unobserved": 8}


def test_a_listing_that_skips_a_reservation_once_loses_no_hours():
    for n, listed in enumerate([[slots()], [], [slots()], [slots()]]):
        poll(AT + n * HOUR, *listed)
    assert hours(AT + 3 * HOUR) == {"used": 12}


def test_quiet_polls_write_no_rows_and_pruning_takes_none():
    for n in range(3):
        poll(AT + n * HOUR, slots(4, n % 2))
    rows = list(LedgerMonth.objects.values())
    with CaptureQueriesContext(connection) as queries:
        poll(AT + 3 * HOUR, slots())
    writes = [q["sql"] for q in queries if not q["sql"].startswith("SELECT")]
    assert len([sql for sql in writes if "booking" in sql or "ledgermonth" in sql]) == 1
    assert len(rows) == 1
    assert list(LedgerMonth.objects.values()) == rows

    sources.remove(Source.objects.get())
    retention.prune(AT + timedelta(days=4000))
    assert hours(AT + timedelta(days=4000)) == {"used": 11, "never-requested": 1}


def test_imported_files_book_no_hours():
    poll(AT, slots(), kind=Source.Kind.IMPORT)
    assert not Booking.objects.exists()


@pytest.mark.parametrize("order", [(THEIRS, "111122223333"), ("111122223333", THEIRS)])
def test_a_shared_reservation_counts_once_whoever_is_polled_first(order):
    for minute in range(0, 61, 5):
        for account in order:
            poll(AT + minute * MINUTE, slots(), id=account, continuous=False)
    assert hours(AT + HOUR) == {"used": 4}
    assert Booking.objects.get().keeper.source.name == "ours"
    assert [row.shared for row in inventory.each_once()] == [False]
    assert Reservation.objects.count() == 2


def test_a_consumer_stands_in_while_the_owner_cannot_be_read():
    poll(AT, slots())
    for minute in range(0, 61, 3):
        poll(AT + minute * MINUTE, slots(), id=THEIRS)
    poll(AT + 63 * MINUTE, slots(), continuous=False)
    assert hours(AT + 63 * MINUTE) == {"unobserved": 0.4, "used": 3.8}
    assert Booking.objects.get().keeper.source.name == "ours"


def test_the_owner_books_a_cause_that_was_found_in_the_consumers_account():
    scope = store_case("placement-group-11-of-16")
    seen = replace(scope.reservations.get().core, owner=THEIRS)
    Booking.objects.update(shared=True)
    poll(AT, seen, id=THEIRS)
    poll(AT + 3 * MINUTE, seen, id=THEIRS)
    assert hours(AT + 3 * MINUTE) == {"used": 0.55, BLOCKED: 0.25}
    poll(AT + 6 * MINUTE, seen, id=THEIRS)  # by now the consumer's data is too old to go by
    poll(AT + 9 * MINUTE, seen, id=THEIRS)
    assert hours(AT + 9 * MINUTE) == {"used": 1.65, BLOCKED: 0.5, "unobserved": 0.25}


def test_a_new_list_price_leaves_the_past_alone_and_own_rates_do_not():
    for n, price in enumerate([None, 10, 30, None, None]):
        poll(AT + n * HOUR, slots(1), price=price)
    end = AT + 4 * HOUR
    assert tally(end).reserved.usd == 30 + 10 + 30 + 30  # unpriced hours take the latest price
    assert tally(end).estimate
    OwnRate.objects.create(subject=GPU, usd=5)
    assert (tally(end).reserved.usd, tally(end).estimate) == (20, False)
    OwnRate.objects.create(subject="cr-1", usd=2)
    assert tally(end).reserved.usd == 8
    assert poll(end, slots(1)).reservations.get().rate.usd_per_hour == 2


def test_a_block_without_a_fee_has_no_price():
    OwnRate.objects.create(subject=GPU, usd=5)
    poll(START, block(state="active"))
    poll(START + HOUR, block(state="active"))
    assert tally(START + HOUR).reserved.usd is None
    OwnRate.objects.create(subject="cr-1", kind="fee", usd=960)
    assert poll(START + HOUR, block(state="active")).reservations.get().rate.usd_per_hour == 10
