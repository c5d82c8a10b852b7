"""CloudTrail over many polls: late events, busy accounts, faults, and what events refer to."""

import json
import time
from datetime import timedelta

import pytest

from capacity.aws_calls import CLOUDTRAIL
from capacity.collect.aws import client, cloudtrail
from capacity.core.coverage import ResourceType, Status
from capacity.launch_events import SINCE
from tests.support.polls import HEALTHY, poll, quick_retries, records, unread  # noqa: F401
from tests.support.trail import (
    NO_CAPACITY,
    SECRETS,
    Trail,
    create_fleet,
    denied,
    event,
    event_ids,
    run_instances,
)

KIND = ResourceType.LAUNCH_EVENTS
RELEASED_RATE = dict(vars(CLOUDTRAIL))


@pytest.fixture
def trail(replay, monkeypatch):
    replay.show(HEALTHY)
    return Trail(replay, monkeypatch)


def test_the_first_poll_has_a_day_and_later_ones_the_window(trail):
    new, hour, day, _ = (trail.log(run_instances(trail.ago(m))) for m in (1, 60, 1400, 1500))
    first = trail.poll()
    assert event_ids(first) == [new, hour, day]
    assert records(first, SINCE) == [trail.ago(24 * 60).isoformat()]
    assert event_ids(trail.poll(1)) == [new, hour]
    later = trail.poll(20)
    assert (event_ids(later), records(later, SINCE)) == ([new], [trail.ago(75).isoformat()])


def test_a_quiet_poll_costs_two_calls_and_asks_for_starts_only_when_they_can_matter(trail, replay):
    trail.poll()
    counts = []
    for _ in range(5):
        trail.poll(1)
        counts.append(replay.calls["LookupEvents"])
    assert counts == [2, 2, 2, 2, 3]
    replay.snapshots[0].records["Reservations"][0]["Instances"][0]["State"] = {"Name": "stopped"}
    start = trail.log(event("StartInstances", trail.now, {}, errorCode=f"Server.{NO_CAPACITY}"))
    assert event_ids(trail.poll(1)) == [start]


def test_an_event_delivered_late_is_seen_once(trail):
    for n in range(60):  # too many to ask for the whole window each time
        trail.log(run_instances(trail.ago(n / 10)))
    late = trail.log(denied(trail.now), late_minutes=15)
    seen = [event_ids(trail.poll(minutes)).count(late) for minutes in (0, 7, 7, 1, 1, 30)]
    assert seen == [0, 0, 0, 1, 1, 1]


def test_what_happened_while_nothing_polled_is_read_afterwards(trail):
    trail.poll()
    missed = trail.log(denied(trail.now + timedelta(minutes=30)))
    assert event_ids(trail.poll(50)) == [missed]


def test_only_the_callers_own_launches_are_kept_and_no_secret(trail):
    own = trail.log(denied(trail.now))
    for service in ("autoscaling", "ec2fleet", "spotfleet"):
        trail.log(run_instances(trail.now, invoked_by=f"{service}.amazonaws.com"))
    trail.log(create_fleet(trail.now) | {"eventSource": "gamelift.amazonaws.com"})
    auto_mode = trail.log(run_instances(trail.ago(1), invoked_by="eks.amazonaws.com"))
    collection = trail.poll()
    assert event_ids(collection) == [own, auto_mode]
    text = json.dumps([trail.cache, records(collection, "Events")])
    assert [secret for secret in SECRETS if secret in text] == []
    assert all(kept in text for kept in ("launcher-role/alice", "bob", "You are not authorized."))


@pytest.mark.usefixtures("quick_retries")
def test_small_pages_and_throttling_lose_nothing(trail, replay):
    replay.configure(page_size=3, empty_pages=True, throttle_every=5)
    logged = [trail.log(run_instances(trail.ago(n))) for n in range(14)]
    for collection in (trail.poll(), trail.poll(1)):
        assert (event_ids(collection), unread(collection)) == (logged, {})


@pytest.mark.usefixtures("quick_retries")
def test_an_outage_shows_and_loses_no_event(trail, replay):
    before = trail.log(denied(trail.now))
    first = trail.poll()
    replay.configure(fail=["LookupEvents"])
    during = trail.log(denied(trail.now + timedelta(minutes=1)))
    collection = trail.poll(30)
    assert (unread(collection), event_ids(collection)) == ({KIND: Status.FAILED}, [before])
    assert collection.coverage[KIND].read_at == first.at
    replay.configure(fail=[])
    collection = trail.poll(1)
    assert (unread(collection), event_ids(collection)) == ({}, [during, before])


def test_a_denial_is_named_on_every_poll_asked_ever_less_and_mended_by_itself(trail, replay):
    old = trail.log(denied(trail.ago(600)))
    replay.configure(deny=["LookupEvents"])
    asked = 0
    for _ in range(20):
        collection = trail.poll(2)
        asked += replay.calls["LookupEvents"]
        assert (unread(collection), records(collection, "Events")) == ({KIND: Status.DENIED}, [])
    assert (collection.coverage[KIND].action, KIND.optional) == ("cloudtrail:LookupEvents", True)
    assert asked <= 9
    replay.configure(deny=[])
    collection = trail.poll(15)
    assert (unread(collection), event_ids(collection)) == ({}, [old])


def launch_steadily(trail, per_minute, minutes):
    """Children of fleets: they fill CloudTrail's pages, and are not kept."""
    for n in range(-30 * per_minute, minutes * per_minute):
        at = trail.now + timedelta(minutes=n / per_minute)
        trail.log(run_instances(at, invoked_by="ec2fleet.amazonaws.com"), late_minutes=n % 5)


def test_a_busy_account_is_read_whole_over_several_polls_at_a_bounded_cost(trail, replay):
    launch_steadily(trail, per_minute=70, minutes=8)  # 4,200 an hour
    late = trail.log(denied(trail.ago(8)), late_minutes=12)
    trail.poll()
    for minute in range(1, 9):
        collection = trail.poll(1)
        assert unread(collection) == {}
        assert replay.calls["LookupEvents"] <= 2 * cloudtrail.PAGES.pages + 2
        assert event_ids(collection) == [late] or minute < 7


def test_an_account_too_busy_to_read_is_partial_until_it_calms_down(trail, replay):
    replay.configure(page_size=2)
    launch_steadily(trail, per_minute=25, minutes=4)
    trail.poll()
    for _ in range(4):
        newest = trail.log(denied(trail.now + timedelta(minutes=1)))
        collection = trail.poll(1)
        assert (unread(collection), event_ids(collection)[0]) == ({KIND: Status.PARTIAL}, newest)
        assert replay.calls["LookupEvents"] <= 2 * cloudtrail.PAGES.pages + 3
    assert unread(trail.poll(21)) == {}


def test_a_full_cache_drops_the_oldest_and_says_so_while_they_matter(trail, monkeypatch):
    monkeypatch.setattr(cloudtrail, "MOST_CHARACTERS", 4000)
    logged = [trail.log(denied(trail.ago(n))) for n in range(15)]
    assert event_ids(trail.poll()) == logged
    kept = [event["EventId"] for event in trail.cache[KIND]["events"]]
    assert kept == logged[: len(kept)] != logged
    assert unread(trail.poll(1)) == {KIND: Status.PARTIAL}
    assert unread(trail.poll(25)) == {}


def test_no_second_holds_more_than_two_calls(replay, monkeypatch):
    monkeypatch.setitem(vars(CLOUDTRAIL), "burst", RELEASED_RATE["burst"])
    cap = client.RateCap(CLOUDTRAIL)
    assert [at + cap.take(at) for at in (0, 0.25, 0.5, 1, 1, 9)] == [0, 0.25, 1, 1.25, 2, 9]
    replay.show(HEALTHY)
    began = time.monotonic()
    assert (unread(poll()), replay.calls["LookupEvents"]) == ({}, 3)
    assert time.monotonic() - began >= 1


def add_template(replay, name, versions):
    replay.snapshots[0].records["LaunchTemplateVersions"] += [
        {
            "LaunchTemplateId": f"lt-{name}",
            "LaunchTemplateName": name,
            "VersionNumber": n,
            "DefaultVersion": n == 1,
            "LaunchTemplateData": {"ImageId": f"ami-{name}{n}", "InstanceType": f"{name}{n}.large"},
        }
        for n in versions
    ]


def asked_about(replay, operation):
    filters = (a["Filters"] for action, a in replay.requests if action.endswith(operation))
    return {v for rules in filters for rule in rules for v in rule.get("Values") or [rule["Value"]]}


def test_what_events_and_ungrouped_instances_name_is_read_too(trail, replay):
    add_template(replay, "a", (1, 3, 5, 9))
    add_template(replay, "b", (1, 2, 3))
    trail.log(run_instances(trail.now, template={"launchTemplateId": "lt-a", "version": "3"}))
    trail.log(run_instances(trail.now, template={"launchTemplateId": "lt-a", "version": "7"}))
    trail.log(create_fleet(trail.now, ["x9.large"], LaunchTemplateName="a", Version=5))
    trail.log(create_fleet(trail.now, LaunchTemplateName="deleted", Version="$Latest"))
    tags = {"aws:ec2launchtemplate:id": "lt-b", "aws:ec2launchtemplate:version": "2"}
    instance = {"InstanceId": "i-1", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
    replay.snapshots[0].records["Reservations"].append({"Instances": [instance]})
    collection = trail.poll()
    assert unread(collection) == {}
    versions = records(collection, "LaunchTemplateVersions")
    read = {(v["LaunchTemplateName"], v["VersionNumber"]) for v in versions}
    assert {("a", 3), ("a", 5), ("b", 2)} <= read
    assert {"ami-a3", "ami-a5", "ami-b2"} <= asked_about(replay, "DescribeImages")
    for operation in ("DescribeInstanceTypes", "DescribeInstanceTypeOfferings", "GetProducts"):
        assert {"a3.large", "x9.large", "g5.xlarge"} <= asked_about(replay, operation)
    trail.poll(1)
    assert replay.calls["DescribeLaunchTemplateVersions"] == 1


@pytest.mark.parametrize(
    ("launch", "short"),
    [
        (denied, True),
        (lambda at: create_fleet(at, errors=[(NO_CAPACITY, "g5.xlarge")]), True),
        (lambda at: run_instances(at, launched=2, asked=4), True),
        (lambda at: run_instances(at, errorCode="Client.DryRunOperation"), False),
        (run_instances, False),
    ],
)
def test_a_failing_launch_has_quotas_read_at_once_and_then_every_few_minutes(
    trail, replay, launch, short
):
    trail.poll()
    reads = []
    for minutes in (1, 1, 5):
        trail.log(launch(trail.now))
        trail.poll(minutes)
        reads.append("ListServiceQuotas" in replay.calls)
    assert reads == [short, False, short]
