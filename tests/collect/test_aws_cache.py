"""Later polls are cheap, see what changed at once, and give the true age of the rest."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fleet import write_fleet
from capacity.collect import aws
from capacity.collect.access import Access
from capacity.collect.aws.activities import KEPT_LATEST, KEPT_MOST, RECENT, worth_keeping
from capacity.collect.aws.groups import GroupChanges
from capacity.core.coverage import ResourceType, Status
from tests.support.cases import AT
from tests.support.polls import (
    BROKEN,
    HEALTHY,
    Account,
    errors_of,
    poll,
    quick_retries,  # noqa: F401
    records,
    unread,
)

POOLS = 48  # 12 node groups, and three pages of activities


@pytest.fixture
def fleet(replay, tmp_path):
    write_fleet(tmp_path, POOLS)
    return Account(replay, tmp_path)


@pytest.fixture
def warm(fleet, replay):
    cache = {}
    poll(cache)
    replay.calls.clear()
    replay.requests.clear()
    return cache


def skip_ahead(monkeypatch, **span):
    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(**span)

    monkeypatch.setattr(aws, "datetime", Later)


def activity(number, minutes_ago, status="Successful", group="g"):
    started = (AT - timedelta(minutes=minutes_ago)).isoformat()
    return {
        "ActivityId": f"a-{number}",
        "AutoScalingGroupName": group,
        "StartTime": started,
        "StatusCode": status,
        "Cause": "",
    } | ({} if status == "InProgress" else {"EndTime": started})


def test_a_quiet_poll_skips_slow_data_and_says_how_old_it_is(replay, fleet):
    cache = {}
    first = poll(cache)
    replay.calls.clear()
    later = poll(cache)
    assert (unread(later), errors_of(later)) == ({}, errors_of(first))
    assert not {"GetProducts", "DescribeImages", "DescribeCluster"} & replay.calls.keys()
    assert replay.calls["DescribeScalingActivities"] == 1
    assert replay.calls["DescribeNodegroup"] < POOLS / 4
    ages = {kind: reading.read_at for kind, reading in later.coverage.items()}
    assert ages[ResourceType.PRICES] == ages[ResourceType.NODE_GROUPS] == first.at
    assert (
        ages[ResourceType.GROUPS]
        == ages[ResourceType.INSTANCES]
        == ages[ResourceType.ACTIVITIES]
        == later.at
    )


def test_a_new_shortfall_is_seen_by_the_next_poll_with_its_node_group(fleet, warm):
    with fleet.editing("groups") as groups:
        groups[44] |= {"DesiredCapacity": 20, "MaxSize": 20}
    with fleet.editing("activities") as activities:
        failed = activity(1, 30, "Failed", groups[44]["AutoScalingGroupName"])
        activities.append(failed | {"Description": "Launching a new EC2 instance."})
    with fleet.editing("nodegroup-44") as node_group:
        node_group["status"] = "DEGRADED"
    collection = poll(warm)
    assert "cluster-1/pool-44" in dict(errors_of(collection))
    assert "a-1" in {record["ActivityId"] for record in records(collection, "Activities")}
    statuses = {r["nodegroupName"]: r["status"] for r in records(collection, "nodegroup")}
    assert statuses["pool-44"] == "DEGRADED"


def test_trouble_in_a_full_node_group_is_seen_within_a_few_polls(fleet, warm):
    with fleet.editing("nodegroup-44") as node_group:
        node_group["health"] = {"issues": [{"code": "NodeCreationFailure", "message": "No join"}]}
    poll(warm), poll(warm)
    assert "No join" in json.dumps(records(poll(warm), "nodegroup"))


def test_an_unfinished_activity_is_followed_beyond_the_window(fleet, replay):
    cache = {}
    with fleet.editing("activities") as activities:
        activities.append(activity(1, 300, "InProgress"))
    poll(cache)
    with fleet.editing("activities") as activities:
        activities[-1] = activity(1, 300, "Cancelled")
    seen = {r["ActivityId"]: r["StatusCode"] for r in records(poll(cache), "Activities")}
    assert seen["a-1"] == "Cancelled"


def test_the_whole_past_comes_with_the_first_poll_that_has_the_groups(fleet, replay):
    cache = {}
    replay.configure(deny=["DescribeAutoScalingGroups"])
    everything = len(records(poll(cache), "Activities"))
    replay.configure(deny=[])
    assert len(records(poll(cache), "Activities")) == everything
    assert len(records(poll(cache), "Activities")) < everything
    asked = [a for action, a in replay.requests if action.endswith("ScalingActivities")]
    assert all(arguments["IncludeDeletedGroups"] for arguments in asked)


@pytest.mark.usefixtures("quick_retries")
def test_a_past_that_cannot_be_read_is_given_up_for_the_present(fleet, replay):
    cache = {}
    replay.configure(fail_later_pages=["DescribeScalingActivities"])
    seen = [poll(cache).coverage[ResourceType.ACTIVITIES].status for _ in range(4)]
    assert seen == [Status.PARTIAL] * 3 + [Status.OK]


def test_a_failed_refresh_shows_on_every_poll_until_one_works(replay, monkeypatch):
    cache = {}
    replay.show(HEALTHY)
    first = poll(cache)
    skip_ahead(monkeypatch, days=2)
    replay.configure(deny=["GetProducts", "DescribeNodegroup"])
    for _ in range(2):
        collection = poll(cache)
        assert unread(collection) == dict.fromkeys(
            [ResourceType.PRICES, ResourceType.NODE_GROUPS], Status.DENIED
        )
        assert collection.coverage[ResourceType.PRICES].read_at == first.at
        assert records(collection, "PriceList") == records(first, "PriceList")
    replay.configure(deny=[])
    collection = poll(cache)
    assert unread(collection) == {}
    assert collection.coverage[ResourceType.PRICES].read_at == collection.at


def test_another_accounts_cache_is_not_used(replay):
    cache = {}
    replay.show(BROKEN)
    poll(cache)
    other = poll(cache, Access(role_arn="arn:aws:iam::444455556666:role/r"))
    assert {reading.read_at for reading in other.coverage.values()} == {other.at}
    assert "study" not in json.dumps(cache)


@given(
    st.lists(
        st.tuples(st.integers(0, 3000), st.sampled_from(["Successful", "Failed", "InProgress"]))
    )
)
def test_what_is_kept_covers_the_recent_the_latest_and_the_unfinished(rows):
    history = [activity(n, *row) for n, row in enumerate(sorted(rows))]
    changes = GroupChanges.of([{"AutoScalingGroupName": "g"}], True, None)
    kept = worth_keeping(history, changes, AT)
    for index, record in enumerate(history):
        recent = AT - datetime.fromisoformat(record["StartTime"]).astimezone(UTC) <= RECENT
        if recent or index < KEPT_LATEST or record["StatusCode"] == "InProgress":
            assert record in kept
    assert worth_keeping(kept, changes, AT) == kept


def test_a_long_run_of_failures_is_bounded_but_keeps_its_start():
    history = [activity(n, 5 * n, "Failed") for n in range(2000)]
    changes = GroupChanges.of([{"AutoScalingGroupName": "g", "DesiredCapacity": 1}], True, None)
    kept = worth_keeping(history, changes, AT)
    assert (len(kept), kept[0], kept[-1]) == (KEPT_MOST, history[0], history[-1])
