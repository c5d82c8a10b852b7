"""Alerts on an account that never stands still, with lists that lag and a clock that jumps."""

import re
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard.models import Delivery, Incident, IncidentEvent, Pool, PoolStep, Thread
from dashboard.services import incidents
from tests.simulation.launchers import Group, Karpenter, Script
from tests.simulation.pools import CAPACITY, EXHAUSTED, MINUTE, PLACEMENT, QUOTA, SUSPENDED
from tests.simulation.world import FLAKY
from tests.support.roles import signed_in, words

EIGHT_HOURS = timedelta(hours=8)


def kinds(world):
    return [heard.kind for heard in world.inbox.heard]


def run_short(world, pool, lost, minutes=5):
    pool.blockers.add(CAPACITY)
    pool.lose(lost)
    world.run(minutes)


@pytest.fixture
def busy(world):
    """A group of 60 that always has a node booting."""
    pool = world.account.add(Group, "busy", "m5.large", 60, churn=1)
    pool.boot_minutes, pool.retry_minutes = (2, 3), (1, 1)
    world.run(3)
    return pool


def test_a_group_that_is_never_full_recovers_and_alerts_again(world, busy):
    run_short(world, busy, 20)
    incidents.acknowledge(Incident.objects.get(), "oncall")
    busy.blockers.clear()
    world.run(13)
    assert all(had < 60 for had, _ in busy.counts.values())
    assert world.inbox.titles[-1].startswith("Recovered: busy")
    run_short(world, busy, 25)
    assert kinds(world) == ["opened", "acknowledged", "ended", "reopened"]
    assert re.fullmatch(
        r"Back again: busy: 3\d of 60 m5.large for [23] min", world.inbox.titles[-1]
    )


def test_an_acknowledgement_does_not_outlive_its_shortfall(world, busy):
    run_short(world, busy, 20)
    incidents.acknowledge(Incident.objects.get(), "oncall")
    busy.blockers.clear()
    world.run(13)
    world.inbox.heard.clear()
    run_short(world, busy, 25)
    Thread.objects.update(reminded_at=timezone.now() - timedelta(hours=5))
    world.run(1)
    assert kinds(world) == ["reopened", "reminder"]


def test_nodes_that_boot_do_not_look_stuck_under_a_fast_clock(world, busy):
    run_short(world, busy, 20)
    busy.blockers.clear()
    world.run(2)
    world.skew = EIGHT_HOURS
    world.run(1)
    assert kinds(world) == ["opened"]


def test_no_reminder_gives_old_counts_while_the_nodes_boot(world, busy):
    run_short(world, busy, 20)
    busy.blockers.clear()
    busy.boot_minutes = (15, 15)
    world.run(2)
    world.inbox.heard.clear()
    Thread.objects.update(reminded_at=timezone.now() - timedelta(hours=5))
    world.run(3)
    assert (kinds(world), Incident.objects.get().is_open) == ([], True)


def test_polls_between_a_termination_and_its_replacement_open_nothing(world, busy):
    for _ in range(15):
        world.run(1)
        assert len(busy.nodes) < 60
    assert (world.inbox.titles, Pool.objects.get().health) == ([], "waiting")


def test_a_gap_with_no_failed_launch_is_dated_by_the_polls(world):
    pool = world.account.add(Group, "idle", "m5.large", 2)
    world.run(2)
    pool.blockers.add(SUSPENDED)
    pool.resize(3)
    world.run(3)
    assert world.inbox.titles == ["idle: 2 of 3 m5.large for 2 min"]


def test_a_request_that_was_withdrawn_is_no_part_of_the_next_shortfall(world):
    pool = world.account.add(Group, "batch", "m5.large", 2)
    pool.blockers.add(CAPACITY)
    for desired, minutes in ((4, 3), (2, 7), (5, 3)):
        pool.resize(desired)
        world.run(minutes)
    assert world.inbox.titles[-1] == "Back again: batch: 2 of 5 m5.large for 2 min"
    assert world.account.now - Incident.objects.get().finding.since < timedelta(minutes=3)


def test_a_gap_that_nothing_fills_is_still_a_shortfall_in_a_busy_group(world, busy):
    busy.churn = 0
    busy.lose(5)
    busy.retry_at += timedelta(days=1)
    world.run(13)
    assert kinds(world) == ["opened"]


@pytest.mark.parametrize("skew", [EIGHT_HOURS, -EIGHT_HOURS])
def test_one_poll_under_a_wrong_clock_stops_nothing(world, busy, skew):
    world.skew = skew
    world.run(1)
    world.skew = timedelta()
    run_short(world, busy, 20)
    (title,) = world.inbox.titles
    assert " h" not in title
    assert world.scope.polled_at == world.account.now
    for model in (PoolStep, IncidentEvent):
        assert not model.objects.filter(at__gt=world.account.now).exists()


def test_a_fast_clock_opens_nothing_early_and_calls_no_failing_pool_healthy(world, busy):
    script = world.account.add(Script, "ungrouped/r5.large", "r5.large", 2)
    script.lag = timedelta(minutes=1)
    run_short(world, script, 1, minutes=2)
    run_short(world, busy, 20, minutes=2)
    world.inbox.heard.clear()
    world.skew = EIGHT_HOURS
    world.run(1)
    assert "opened" not in kinds(world)
    assert Pool.objects.get(name=script.name).health != "healthy"


def test_a_channel_that_was_down_hears_an_ending_before_the_next_opening(world, busy):
    busy.churn, flaky = 0, world.inboxes[FLAKY]
    run_short(world, busy, 20)
    busy.blockers.clear()
    flaky.fault = "refuses"
    world.run(12)
    Incident.objects.update(resolved_at=world.account.now - timedelta(hours=1))
    Delivery.objects.filter(state="pending").update(attempts=20)
    run_short(world, busy, 20, minutes=2)
    flaky.fault = ""
    world.run(7)
    assert [heard.kind for heard in flaky.heard] == ["opened", "ended", "opened"]


def test_alerts_go_on_while_the_clock_stays_slow(world, busy):
    world.skew = -EIGHT_HOURS
    run_short(world, busy, 20)
    assert "opened" in kinds(world)
    assert PoolStep.objects.filter(at__gt=world.account.now - timedelta(minutes=10)).count() > 3


def test_data_from_the_future_is_not_fresh(world, busy):
    world.skew = EIGHT_HOURS
    world.run(1)
    world.skew = timedelta()
    world.publish()
    assert world.scope.is_stale(world.account.now)
    assert "stale" in words(signed_in("viewer", operator=False).get(reverse("overview"))).lower()


@pytest.fixture
def reserved(world):
    pool = world.account.add(Group, "workers", "p4d.24xlarge", 11, reserved=True)
    pool.retry_minutes, pool.boot_minutes, pool.slots = (1, 1), (1, 1), 16
    return pool


def fall_short(world, pool, cause):
    if cause == EXHAUSTED:
        pool.slots = 11
    pool.blockers = {cause} - {EXHAUSTED}
    pool.edit_template()
    pool.resize(16)
    world.run(3)


@pytest.mark.parametrize("cause", [PLACEMENT, EXHAUSTED])
def test_a_reservation_that_one_poll_misses_changes_nothing(world, reserved, settings, cause):
    fall_short(world, reserved, cause)
    settings.PENDING_SECONDS = 0
    for omitted in ({reserved.reservation_id}, set()):
        world.account.omitted = omitted
        world.run(1)
        assert (kinds(world), Pool.objects.get().rule) == (["opened"], cause)
    assert not world.scope.changes.exists()


def test_a_reservation_that_is_cut_while_one_poll_misses_it_is_the_cause(world, reserved):
    reserved.retry_minutes = (6, 6)
    world.run(1)
    world.account.omitted, reserved.slots = {reserved.reservation_id}, 11
    reserved.resize(16)
    world.run(1)
    world.account.omitted = set()
    world.run(2)
    incident = Incident.objects.get()
    assert (kinds(world), incident.rule) == (["opened"], EXHAUSTED)
    assert "no launch tried since" not in incident.summary


@pytest.mark.parametrize("watched", [False, True])
def test_a_second_shortfall_is_not_told_with_the_age_or_cause_of_the_first(world, watched):
    pool = world.account.add(Group, "workers", "m5.large", 8)
    pool.retry_minutes, pool.boot_minutes = (1, 1), (1, 1)
    run_short(world, pool, lost=1, minutes=10)
    pool.blockers, world.running = set(), watched
    world.run(4 if watched else 30)
    pool.blockers = {QUOTA}
    pool.resize(14)
    world.running = True
    world.run(2)
    assert kinds(world) == ["opened"]
    world.run(2)
    assert kinds(world) == ["opened", "cause-changed"]
    assert world.inbox.titles[-1] == "New cause: workers: 8 of 14 m5.large for 2 min"
    assert IncidentEvent.objects.filter(kind="returned").count() == 1


def test_a_reservation_that_stays_missing_is_the_new_cause(world, reserved):
    fall_short(world, reserved, PLACEMENT)
    world.account.omitted = {reserved.reservation_id}
    world.run(4)
    assert kinds(world) == ["opened", "cause-changed"]
    assert Incident.objects.get().rule == "reservation-inactive"


def test_a_launch_whose_template_is_denied_makes_no_pool_of_its_own(world):
    pool = world.account.add(Script, "ungrouped/r5.large", "r5.large", 2)
    pool.lag, pool.blockers = timedelta(minutes=1), {CAPACITY}
    pool.resize(4)
    world.account.refused = {"DescribeLaunchTemplateVersions": "AccessDenied"}
    world.run(3)
    assert list(Pool.objects.values_list("name", "health")) == [(pool.name, "unknown")]


def overview():
    return signed_in("viewer", operator=False).get(reverse("overview")).content.decode()


def test_with_reservations_denied_a_pool_has_one_cause(world, reserved):
    fall_short(world, reserved, PLACEMENT)
    world.account.refused = {"DescribeCapacityReservations": "AccessDenied"}
    world.run(1)
    page = overview()
    assert "Placement group blocks the reservation" in page
    assert "Unexplained" not in page


def test_a_recovering_incident_shows_the_present_counts_and_no_cost(world, reserved):
    fall_short(world, reserved, PLACEMENT)
    reserved.blockers.clear()
    reserved.edit_template()
    world.run(3)
    Incident.objects.update(usd_per_hour=109.79)
    page = re.sub(r"<svg.*?</svg>", "", overview(), flags=re.DOTALL)  # history may say 11 of 16
    assert "Recovering" in page and "16 of 16 p4d" in page
    assert "11 of 16" not in page and "109.79" not in page


def test_a_request_that_was_lowered_to_what_it_had_is_no_cause_of_the_next_gap(world):
    pool = world.account.add(Group, "workers", "m5.large", 3)
    pool.blockers = {QUOTA}
    pool.resize(5)
    world.run(5)
    pool.resize(3)
    pool.blockers.clear()
    world.run(8)
    pool.lose(1)
    pool.retry_at = world.account.now + timedelta(seconds=100)
    world.run(1)
    assert (Pool.objects.get().health, world.scope.pending) == ("waiting", {})


def delay_cloudtrail(world, minutes):
    """For the calls of the last minute."""
    account, delay = world.account, timedelta(minutes=minutes)
    account.events = [
        (at, at + delay if account.now - at < MINUTE else due, event)
        for at, due, event in account.events
    ]


def test_nodes_that_come_and_go_before_cloudtrail_reports_them_reopen_nothing(world):
    pool = world.account.add(Karpenter, "lab/infer", "g5.xlarge", 3)
    pool.blockers, pool.retry_minutes, pool.boot_minutes = {QUOTA}, (2, 2), (1, 1)
    pool.resize(5)
    world.run(14)
    pool.blockers.clear()
    world.run(1)
    delay_cloudtrail(world, 12)
    world.run(6)
    assert kinds(world) == ["opened", "ended"]
    pool.resize(0)
    world.run(5)
    assert kinds(world) == ["opened", "ended"]


@pytest.mark.parametrize("was_full", [True, False])
def test_a_reservation_that_is_enlarged_before_cloudtrail_reports_it_full(world, was_full):
    pool = world.account.add(Karpenter, "lab/infer", "g5.48xlarge", 3, reserved=True)
    world.run(2)
    pool.slots, pool.retry_minutes = 3, (15, 15)
    pool.resize(7)
    world.running = was_full
    world.run(1)
    delay_cloudtrail(world, 5)
    pool.slots, world.running = 11, True
    world.run(9)
    incident = Incident.objects.get()
    assert kinds(world) == ["opened"]
    assert incident.rule == (EXHAUSTED if was_full else "unexplained-shortfall")
    assert ("had 0 free slots when the last launch failed" in incident.summary) is was_full
    assert "next launch" in incident.finding.fix.summary


def test_a_node_that_is_replaced_later_does_not_fill_a_request_that_was_given_up(world):
    pool = world.account.add(Karpenter, "lab/burst", "g5.xlarge", 5)
    pool.blockers, pool.retry_minutes = {QUOTA}, (30, 30)
    pool.resize(6)
    world.run(15)
    pool.resize(5)
    pool.blockers.clear()
    world.run(7)
    pool.lose(1)
    world.run(6)
    assert world.inbox.titles[-1].startswith("Request lowered: lab/burst")
