import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capacity.core.resources import Activity
from capacity.launchers.autoscaling.history import reconstruct
from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from tests.support.cases import AT, case_input

MESSAGES = json.loads((Path(__file__).parent.parent / "data" / "aws-messages.json").read_text())
DIFFERENCE = "in response to a difference between desired and actual capacity"


def counts_at(steps, moment):
    step = [step for step in steps if step.at <= moment][-1]
    return step.requested, step.obtained


class Group:
    """A simulated group that writes activities as AWS does, and remembers the truth."""

    def __init__(self, weight):
        self.now, self.weight = AT - timedelta(days=30), weight
        self.desired, self.members, self.activities, self.truth = 0, [], [], []

    def log(self, description, cause, status="Successful"):
        name = str(len(self.activities))
        self.activities.append(
            Activity(name, "g", self.now, status, description, cause, "", self.now)
        )

    def say(self, sentence):
        return f"At {self.now:%Y-%m-%dT%H:%M:%SZ} {sentence}.  "

    @property
    def obtained(self):
        return len(self.members) * self.weight

    def act(self, action, size, supply):
        self.now += timedelta(hours=1)
        cause, before = "", self.desired
        if action == "set" and size * self.weight != self.obtained:
            self.desired = size * self.weight
            cause = self.say(
                f"a user request explicitly set group desired capacity "
                f"changing the desired capacity from {before} to {self.desired}"
            )
        elif action != "set" and self.members:
            instance = self.members.pop()
            sentence = f"instance {instance} was taken out of service in response to a user request"
            if action != "kill":
                self.desired -= self.weight
                sentence += ", shrinking the capacity"
                sentence += f" from {before} to {self.desired}" * (action == "decrement")
            self.log(f"Terminating EC2 instance: {instance}", self.say(sentence))
        self.now += timedelta(seconds=10)
        self.reconcile(cause, supply)
        self.truth.append((self.now + timedelta(minutes=1), self.desired, self.obtained))

    def reconcile(self, cause, supply):
        numbers = f"the capacity from {self.obtained} to {self.desired}"
        while self.obtained > self.desired:
            why = self.say(
                f"an instance was taken out of service {DIFFERENCE}, shrinking {numbers}"
            )
            self.log(f"Terminating EC2 instance: {self.members.pop()}", cause + why)
        why = cause + self.say(f"an instance was started {DIFFERENCE}, increasing {numbers}")
        for number in range((self.desired - self.obtained) // self.weight):
            if number < supply:
                self.members.append(f"i-{len(self.activities):08x}")
                self.log(f"Launching a new EC2 instance: {self.members[-1]}", why)
            else:
                self.log("Launching a new EC2 instance.  Status Reason: none left", why, "Failed")


ACTIONS = st.tuples(
    st.sampled_from(["set", "set", "kill", "decrement", "unsaid"]),
    st.integers(0, 6),
    st.integers(0, 6),
)


@given(
    st.lists(ACTIONS, min_size=1, max_size=15),
    st.sampled_from([1, 4]),
    st.integers(0, 10),
    st.randoms(),
)
def test_history_matches_a_simulated_group(actions, weight, forgotten, chance):
    group = Group(weight)
    for action in [("set", 3, 2), *actions]:
        group.act(*action)
    horizon = AT - timedelta(days=30, hours=-forgotten, minutes=-30)
    kept = [activity for activity in group.activities if activity.started_at > horizon]
    chance.shuffle(kept)
    steps = reconstruct(kept * 2, group.desired, group.obtained, AT, default_units=weight)
    assert bool(steps) == bool(kept)
    for moment, *counts in group.truth:
        if steps and moment >= steps[0].at:
            assert counts_at(steps, moment) == tuple(counts)


def test_the_three_hours_before_11_of_16():
    (snapshot,) = assemble(load_paths([case_input("placement-group-11-of-16")]).documents, AT)
    steps = reconstruct(snapshot.pools[0].activities, 16, 11, AT)
    assert steps[0].at == AT - timedelta(hours=3)
    assert [(step.requested, step.obtained) for step in steps] == [(16, 0), (16, 11)]


@pytest.mark.parametrize(
    ("words", "description", "status", "now", "before"),
    [
        ("from 200 to 100", "Launching a new EC2 instance.", "Failed", (100, 97), (200, 97)),
        ("was detached", "Detaching EC2 instance: i-1", "Successful", (1, 1), (2, 2)),
        ("moved to standby", "Moving EC2 instance to Standby: i-1", "Successful", (0, 0), (1, 1)),
        ("out of standby", "Moving EC2 instance out of Standby: i-1", "Successful", (1, 1), (0, 0)),
        ("the instance was taken", "Terminating EC2 instance: i-1", "Successful", (2, 2), (3, 3)),
        ("from 8 to 7", "Terminating EC2 instance: i-1", "Successful", (7, 7), (7, 8)),
        ("aid in balancing", "Launching a new EC2 instance.", "Failed", (5, 5), (5, 5)),
        ("to a launch failure", "Terminating EC2 instance: i-1", "Successful", (2, 1), (2, 1)),
    ],
)
def test_awss_own_texts(words, description, status, now, before):
    cause = next(entry["message"] for entry in MESSAGES if words in entry["message"])
    start = datetime.fromisoformat(cause[3:23])
    earlier = Activity("0", "g", start - timedelta(days=1), "Successful", "Launching: i-0")
    activity = Activity("1", "g", start, status, description, cause)
    steps = reconstruct([earlier, activity], *now, AT)
    assert counts_at(steps, start - timedelta(hours=1)) == before
    assert counts_at(steps, start + timedelta(hours=1)) == now


def test_a_deleted_group_ends_with_its_last_activity():
    group = Group(1)
    group.act("set", 4, 0)
    steps = reconstruct(group.activities, 0, 0, AT, deleted=True)
    assert [(step.requested, step.obtained) for step in steps] == [(4, 0), (0, 0)]
    assert steps[-1].at == group.now
