"""A Capacity Block from its purchase to its end, read over HTTP while AWS's calls fail."""

from dataclasses import replace
from datetime import datetime

import pytest

from capacity.collect.access import Access
from capacity.collect.aws import collect
from dashboard.models import Incident, Readiness, Source
from dashboard.services import alerts, sources
from dashboard.services.polling import storing
from tests.support.cases import AT
from tests.support.polls import ACCOUNT, Account
from tests.support.reserved import HOUR, MINUTE

BLOCK, START = "cr-02f121d53b4d70aa1", datetime.fromisoformat("2026-03-03T11:30:00+00:00")
END = START + 48 * HOUR
RESERVATIONS, ACTIONS = "DescribeCapacityReservations", "DescribeScheduledActions"
FAILING = (RESERVATIONS, ACTIONS, "DescribeAutoScalingGroups", "DescribeInstances")


class Story:
    def __init__(self, replay, folder, slack, clock):
        replay.configure(as_of=None)
        self.replay, self.slack, self.clock, self.cache = replay, slack, clock, {}
        self.aws = Account(replay, folder, "block-not-started")
        self.aws.write("activities", {"Activities": []})
        self.scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, ACCOUNT)

    def block(self, state, total=0, free=0):
        with self.aws.editing("reservations") as (block,):
            block |= {"State": state, "TotalInstanceCount": total, "AvailableInstanceCount": free}

    def schedule(self, *actions):
        with self.aws.editing("groups") as (group,):
            name = {"AutoScalingGroupName": group["AutoScalingGroupName"]}
        records = [
            name
            | {"ScheduledActionName": f"to-{size}", "DesiredCapacity": size}
            | {"StartTime": at.isoformat()}
            for at, size in actions
        ]
        self.aws.write("scheduled", {"ScheduledUpdateGroupActions": records})

    def nodes(self, desired, number=0, booted=True):
        ids = [f"i-{n:017x}" for n in range(number)]
        where = {"AvailabilityZone": "us-east-1a"}
        state = {"LifecycleState": "InService" if booted else "Pending"}
        with self.aws.editing("groups") as (group,):
            group["DesiredCapacity"] = desired
            group["Instances"] = [
                {"InstanceId": i, "InstanceType": "p5.48xlarge"} | where | state for i in ids
            ]
        with self.aws.editing("nodegroup-block") as node_group:
            node_group["scalingConfig"]["desiredSize"] = desired
            node_group["health"], node_group["status"] = {"issues": []}, "ACTIVE"
        instance = {
            "InstanceType": "p5.48xlarge",
            "State": {"Name": "running" if booted else "pending"},
            "Placement": where,
            "SubnetId": group["VPCZoneIdentifier"],
            "LaunchTime": (START + MINUTE).isoformat(),
            "InstanceLifecycle": "capacity-block",
            "CapacityReservationId": BLOCK,
            "PlatformDetails": "Linux/UNIX",
            "Tags": [{"Key": "aws:autoscaling:groupName", "Value": group["AutoScalingGroupName"]}],
        }
        launched = [
            {"ReservationId": f"r-{i}", "Instances": [instance | {"InstanceId": i}]} for i in ids
        ]
        self.aws.write("instances", {"Reservations": launched})

    def poll(self, at, *denied):
        """The headlines of all messages that the poll brings."""
        self.replay.configure(deny=list(denied))
        self.clock.now, before = at, len(self.slack.titles())
        storing.store_collection(
            self.scope, replace(collect(Access(), "us-east-1", self.cache), at=at)
        )
        while alerts.deliver_due():
            pass
        return [title.partition(f": {BLOCK}")[0] for title in self.slack.titles()[before:]]

    def stumble(self, at):
        """Each call fails for one poll, with a whole poll after it."""
        told = []
        for turn, call in enumerate(FAILING):
            moment = at + turn * MINUTE
            told += self.poll(moment, call)
            assert "no-go" not in [row.checklist.verdict for row in Readiness.objects.all()], call
            told += self.poll(moment + MINUTE / 2)
        return told


@pytest.fixture
def story(db, replay, tmp_path, slack, clock):
    return Story(replay, tmp_path, slack, clock)


def test_from_payment_pending_to_expired_every_message_is_true(story):
    up, down = (START, 4), (END - HOUR, 0)
    story.block("payment-pending")
    story.nodes(0)
    story.schedule(up, down)
    assert story.poll(AT - 10 * HOUR) + story.stumble(AT - 9 * HOUR) == []

    story.block("scheduled")
    assert story.poll(AT - 8 * HOUR) + story.stumble(AT - 7 * HOUR) == []
    story.schedule(up, (START + 2 * HOUR, 0))
    assert story.poll(AT - 6 * HOUR) == ["No-go"]
    assert story.poll(AT - 5 * HOUR, ACTIONS) + story.poll(AT - 4 * HOUR) == []
    story.schedule(up, down)
    assert story.poll(AT - 3 * HOUR) == ["Go"]

    assert story.poll(START - 24 * HOUR) == ["Go"]
    assert story.stumble(START - 23 * HOUR) == []
    assert story.poll(START - HOUR, RESERVATIONS) == ["Not all checked"]
    assert story.poll(START - 59 * MINUTE) == ["Go"]
    assert story.stumble(START - 5 * MINUTE) == []

    story.block("active", 4, 0)
    story.schedule(down)
    story.nodes(4, 4, booted=False)
    assert story.poll(START + 2 * MINUTE, RESERVATIONS) + story.stumble(START + 3 * MINUTE) == []
    story.nodes(4, 4)
    assert story.poll(START + 15 * MINUTE) == ["4 of 4 slots in use"]
    assert story.stumble(START + 16 * MINUTE) + story.stumble(END - 2 * HOUR) == []

    story.block("active", 4, 4)
    story.schedule()
    story.nodes(0)
    assert story.poll(END - 50 * MINUTE) + story.stumble(END - 20 * MINUTE) == []
    story.block("expired")
    assert story.poll(END + MINUTE, RESERVATIONS) + story.stumble(END + 2 * MINUTE) == []
    assert story.poll(END + HOUR) == []
    assert not Incident.objects.exists()
    assert not Readiness.objects.exists()


def test_scheduled_actions_are_really_read_while_reservations_cannot_be(story):
    story.block("active", 4, 4)
    story.poll(AT)
    story.poll(AT + MINUTE)
    assert story.replay.calls[ACTIONS] == 1
    story.poll(AT + 2 * MINUTE, RESERVATIONS)
    assert story.replay.calls[ACTIONS] == 2
