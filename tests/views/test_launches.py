"""The map of launch outcomes."""

from dataclasses import replace

import plotly.graph_objects as go
import pytest

from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.resources import Instance, SubnetOrZone
from dashboard.models import LaunchCount
from dashboard.services import sources
from dashboard.services.maintenance import retention
from dashboard.services.polling import storing
from tests.support.cases import AT
from tests.support.reserved import ELSEWHERE, GPU, HERE, HOUR, MINUTE, THEIRS, account, group, poll
from tests.support.store import store_case

pytestmark = pytest.mark.django_db
LAUNCHERS = [
    "placement-group-11-of-16",
    "karpenter-placement-group",
    "ray-placement-group",
    "script-zone-empty",
    "slurm-zone-empty",
]


def failure(at, error=ErrorType.NO_CAPACITY, **more):
    source = AttemptSource.SCALING_ACTIVITY
    return LaunchAttempt(at, source, str(at), Outcome.FAILED, error_type=error, **more)


def instance(id, at, place=HERE, **more):
    return Instance(id, GPU, "running", place, at, **more)


@pytest.fixture
def shown(clock, admin_client):
    def context(**query):
        answer = admin_client.get("/launches/", query)
        go.Figure(answer.context["figure"])
        totals = {row[:2]: tuple(row.total) for row in answer.context["rows"]}
        return totals, answer.context["figure"]

    clock.now = AT + HOUR
    return context


def test_accounts_meet_by_zone_id_and_not_by_zone_name(shown):
    poll(AT, group(attempts=[failure(AT - MINUTE)]))
    theirs = account(AT, instance("i-1", AT - MINUTE, replace(HERE, zone="us-east-1f")), id=THEIRS)
    theirs.zone_ids = {HERE.zone: "use1-az6"}
    theirs.pools = [group(attempts=[failure(AT, ErrorType.VCPU_QUOTA, zone=HERE.zone)])]
    storing.store_snapshot(sources.scope_for("theirs", "us-east-1", "aws", THEIRS), theirs)

    totals, figure = shown()
    assert totals == {(GPU, "use1-az3"): (1, 0, 1, 0), (GPU, "use1-az6"): (0, 0, 0, 1)}
    assert [trace["name"] for trace in figure["data"]] == [
        "Some launched, some lacked capacity",
        "Failed for another reason",
    ]
    assert shown(source="ours")[0] == {(GPU, "use1-az3"): (0, 0, 1, 0)}
    assert shown(q="az6")[0].keys() == {(GPU, "use1-az6")}
    assert shown(market="spot") == ({}, None)


def test_each_launch_counts_once_over_many_polls_and_outlives_its_instance(shown):
    first, second = instance("i-1", AT, reservation_id="cr-1"), instance("i-2", AT + MINUTE)
    event = LaunchAttempt(AT, AttemptSource.CLOUDTRAIL, "e", Outcome.LAUNCHED, got=1)
    late = [replace(event, instance_ids=("i-1",)), failure(AT)]
    poll(AT, first, group())
    poll(AT + 2 * MINUTE, first, second, group())
    for minute in (9, 10):
        poll(AT + minute * MINUTE, first, second, group(attempts=late))
    poll(AT + 11 * MINUTE, group(launches=[], attempts=late[:1]))
    poll(AT + 12 * MINUTE, group())
    assert shown()[0] == {(GPU, "use1-az3"): (2, 1, 1, 0)}
    retention.prune(AT + 91 * 24 * HOUR)
    assert not LaunchCount.objects.exists()


def test_a_zone_that_aws_does_not_name_is_not_guessed(shown):
    unlisted = instance("i-1", AT, SubnetOrZone(zone="us-east-1d"))
    poll(AT, unlisted, group(places=[HERE, ELSEWHERE], attempts=[failure(AT)]))
    assert shown()[0].keys() == {(GPU, "us-east-1"), (GPU, "us-east-1d of 111122223333")}


def test_zooming_splits_a_cell(shown):
    poll(AT, instance("i-1", AT - 50 * MINUTE), group(attempts=[failure(AT - 10 * MINUTE)]))
    assert len(shown()[1]["data"]) == 1
    zoom = {"from": (AT - HOUR).isoformat(), "to": AT.isoformat()}
    cells = {trace["name"]: trace["customdata"] for trace in shown(**zoom)[1]["data"]}
    assert {name: [at[11:16] for at, _ in texts] for name, texts in cells.items()} == {
        "Launched": ["11:10"],
        "No capacity": ["11:50"],
    }


@pytest.mark.parametrize("case", LAUNCHERS)
def test_one_fault_shows_under_every_launcher(shown, case):
    store_case(case)
    failing = [key for key, counts in shown()[0].items() if counts[2]]
    assert failing and all(name and "-az" in zone for name, zone in failing)
