"""A fix in its real order: the change, old failures still listed, and nodes some polls later."""

import json
from datetime import timedelta

import pytest
from django.urls import reverse

from dashboard.models import Incident, Pool, SettingChange
from dashboard.services.incidents import reports
from dashboard.services.maintenance import retention
from tests.simulation.launchers import Group, Karpenter, NodeGroup, Ray, Script, Slurm
from tests.simulation.pools import CAPACITY, EXHAUSTED, MINUTE, PLACEMENT, QUOTA, SUSPENDED
from tests.support.roles import signed_in

GPU = "p4d.24xlarge"
LAUNCHERS = {
    Group: "workers",
    NodeGroup: "lab/workers",
    Karpenter: "lab/workers",
    Slurm: "hpc/queue/a100",
    Ray: "tune/worker",
    Script: f"ungrouped/{GPU}",
}


def short_pool(world, launcher=Group, cause=PLACEMENT):
    """11 of 16, with an open incident. It retries only when `retry` is called."""
    pool = world.account.add(launcher, LAUNCHERS[launcher], GPU, 11, reserved=True)
    pool.retry_minutes, pool.boot_minutes, pool.lag = (999, 999), (2, 2), 3 * MINUTE
    pool.slots = 16
    world.run(1)
    if cause == EXHAUSTED:
        pool.slots = 11
    else:
        pool.blockers.add(cause)
    if cause == PLACEMENT:
        pool.edit_template()
    pool.resize(16)
    while not world.inbox.heard:
        world.run(1)
    return pool


def retry(pool):
    pool.retry_at = pool.account.now


def kinds(world):
    return [heard.kind for heard in world.inbox.heard]


def report(redact=False):
    return json.loads(reports.export(Incident.objects.get(), "json", redact=redact))


def timeline(kind):
    return [event for event in report()["timeline"] if event["kind"] == kind]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_fix_that_works_is_one_opening_and_one_recovery(world, launcher):
    pool = short_pool(world, launcher)
    pool.blockers.clear()
    pool.edit_template()
    waiting = f"changed at 2 Mar {world.account.now:%H:%M} UTC, with no launch tried since."
    world.run(4)
    incident, row = Incident.objects.get(), Pool.objects.get()
    assert (incident.rule, row.rule) == (PLACEMENT, PLACEMENT)
    assert incident.summary.endswith(waiting)
    assert "Support" not in incident.finding.fix.summary

    retry(pool)
    world.run(10)
    assert kinds(world) == ["opened", "ended"]
    assert world.inbox.titles[-1].startswith("Recovered: ")
    assert "The fix worked" in world.inbox.heard[-1].message.sections[0].lines[0]
    made = report()
    assert made["cause"]["rule"] == PLACEMENT
    assert "no launch tried" not in made["summary"]
    assert PLACEMENT not in [entry["rule"] for entry in made["ruled_out"]]
    change = timeline("changed")[-1]
    assert change["text"].endswith("version 2 to version 3.")
    assert change["author"].endswith("user/maria")
    assert len(timeline("fix-worked")) == 1


def test_a_fix_that_does_not_help_says_so_and_tells_nobody_again(world):
    pool = short_pool(world)
    pool.edit_template()
    world.run(2)
    retry(pool)
    world.run(4)
    assert kinds(world) == ["opened"]
    assert "launches still fail" in Incident.objects.get().remedy_status
    (failed,) = timeline("fix-failed")
    assert "InsufficientInstanceCapacity" in failed["text"]


def test_what_fails_after_a_fix_is_told_once_it_has_held(world):
    pool = short_pool(world)
    pool.blockers = {QUOTA}
    pool.edit_template()
    world.run(2)
    retry(pool)
    world.run(2)
    assert (kinds(world), Pool.objects.get().rule) == (["opened"], PLACEMENT)
    world.run(1)
    assert (kinds(world), Pool.objects.get().rule) == (["opened", "cause-changed"], QUOTA)
    assert PLACEMENT not in [entry["rule"] for entry in report()["ruled_out"]]


@pytest.mark.parametrize("cause", [EXHAUSTED, SUSPENDED])
def test_a_fix_outside_the_template_keeps_its_cause_too(world, cause):
    pool = short_pool(world, cause=cause)
    pool.slots, pool.blockers, pool.retry_at = 16, set(), world.account.now + 14 * MINUTE
    world.run(13)
    incident = Incident.objects.get()
    assert (incident.rule, incident.remedy_result) == (cause, "untried")
    world.run(10)
    assert kinds(world) == ["opened", "ended"]
    assert timeline("fix-worked")


def test_a_failure_that_is_reported_after_slots_were_freed_keeps_its_cause(world):
    pool = short_pool(world, Ray, EXHAUSTED)
    pool.lag = 12 * MINUTE
    retry(pool)
    world.run(1)
    pool.resize(0)
    world.run(15)
    assert (kinds(world), Incident.objects.get().rule) == (["opened"], EXHAUSTED)


def test_the_same_error_after_a_fix_gets_its_own_cause(world):
    pool = short_pool(world)
    pool.blockers = {CAPACITY}
    pool.edit_template()
    world.run(2)
    retry(pool)
    world.run(4)
    assert kinds(world) == ["opened", "cause-changed"]
    assert "launches still fail" in world.inbox.heard[-1].incidents[0].remedy_status


def test_a_pool_that_gets_its_nodes_and_loses_another_has_recovered(world):
    pool = short_pool(world, Karpenter, QUOTA)
    pool.blockers.clear()
    retry(pool)
    world.run(1)
    pool.resize(15)
    world.run(6)
    assert Incident.objects.get().ending == "recovered"


def cut_by(world, caller, **event):
    pool = world.account.pools[0]
    request = {"ModifyCapacityReservationRequest": {"CapacityReservationId": pool.reservation_id}}
    event = {"eventName": "ModifyCapacityReservation", "requestParameters": request} | event
    world.account.log_call(world.account.now - MINUTE * 3, 8 * MINUTE, caller, **event)


def test_a_cut_reservation_is_named_with_its_author_and_shown_everywhere(world):
    pool = short_pool(world, cause=EXHAUSTED)
    cut = f"instance count of {pool.reservation_id} went from 16 to 11"
    assert cut in world.inbox.heard[0].incidents[0].finding.summary
    cut_by(world, "user/finops-anna")
    cut_by(world, "user/intruder", errorCode="Client.UnauthorizedOperation")
    world.run(12)
    (event,) = (event for event in timeline("changed") if cut in event["text"])
    assert event["author"].endswith("user/finops-anna")
    assert "finops-anna" not in json.dumps(report(redact=True))

    incident, client = Incident.objects.get(), signed_in("viewer", operator=False)
    assert 'class="change"' in reports.export(incident, "html", redact=False).decode()
    for route, row in (("incident", incident), ("pool", incident.pool)):
        page = client.get(reverse(route, args=[row.pk]))
        assert "Changes" in [trace["name"] for trace in page.context["figure"]["data"]]
    retention.prune(world.account.now + timedelta(days=400))
    assert not SettingChange.objects.exists()
    assert event in timeline("changed")


def test_a_removed_placement_group_is_redacted(world):
    pool = short_pool(world)
    pool.blockers.clear()
    pool.edit_template()
    world.run(1)
    assert "from tight to none" in json.dumps(report())
    assert "tight" not in json.dumps(report(redact=True))


def test_an_autoscaler_costs_one_row_and_no_query(world):
    pool = world.account.add(Group, "web", "m5.large", 3)
    world.run(2)
    lookups = world.account.calls["LookupEvents"]
    world.run(5)
    quiet = world.account.calls["LookupEvents"] - lookups
    for desired in (4, 5, 6, 5, 4):
        pool.resize(desired)
        world.run(1)
    assert world.account.calls["LookupEvents"] - lookups == 2 * quiet
    assert SettingChange.objects.get().text == (
        "The desired capacity of web went from 5 to 4, the last of 5 changes in a row."
    )


@pytest.mark.parametrize(
    "operation", ["DescribeLaunchTemplateVersions", "DescribeAutoScalingGroups", "DescribeSubnets"]
)
def test_a_setting_that_cannot_be_read_has_not_changed(world, operation):
    world.account.add(NodeGroup, "lab/workers", GPU, 2, reserved=True)
    for refused in ({}, {operation: "AccessDenied"}, {}):
        world.account.refused = refused
        world.run(1)
    assert not SettingChange.objects.exists()
