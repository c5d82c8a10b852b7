"""A row of the table is all that a call needs."""

import json
from dataclasses import replace
from datetime import timedelta
from itertools import permutations

import pytest
from botocore.session import get_session
from botocore.validate import ParamValidator

from capacity import aws_calls as calls
from capacity.aws_calls.row import Call, ForEach, Form
from capacity.core.coverage import ResourceType, Status
from tests.support.polls import HEALTHY, records, unread
from tests.support.trail import Trail

KIND = ResourceType("examples")
GROUPS = Call(calls.EC2, "DescribePlacementGroups", "PlacementGroups", KIND, identity=("GroupId",))
NAMES = Call(calls.EC2, "DescribeSubnets", "Subnets", KIND, arguments={"DryRun": False})


@pytest.fixture
def trail(replay, monkeypatch):
    replay.show(HEALTHY)
    replay.snapshots[0].records["Subnets"] = [{"SubnetId": f"subnet-{n}"} for n in range(5)]
    return Trail(replay, monkeypatch)


def add_rows(monkeypatch, *rows):
    monkeypatch.setattr(calls, "CALLS", (*calls.CALLS, *rows))


def for_each_subnet(**each):
    return Call(
        calls.EC2,
        "DescribeImages",
        "Images",
        KIND,
        for_each=ForEach(NAMES, {"ImageIds": "SubnetId"}, **each),
        identity=("ImageId",),
        fields=("ImageId",),
    )


@pytest.mark.parametrize("call", calls.CALLS, ids=lambda call: call.action)
def test_a_row_agrees_with_the_api_model(call):
    model = get_session().get_service_model(call.service.name)
    operation = model.operation_model(call.operation)
    assert model.signing_name == call.service.iam_prefix
    assert call.key in operation.output_shape.members
    if arguments := call.arguments | call.poll_arguments:
        report = ParamValidator().validate(arguments, operation.input_shape).generate_report()
        assert all(line.startswith("Missing required") for line in report.splitlines())
    if call.for_each:
        assert call.for_each.arguments.keys() <= operation.input_shape.members.keys()
        assert call.for_each.parent in calls.CALLS[: calls.CALLS.index(call)]
        assert not call.for_each.parent.custom or call.for_each.parent is calls.CLUSTER


def test_rows_that_share_a_key_are_told_apart_by_their_marks():
    saved = [call for call in calls.CALLS if call.identity]
    for one, other in permutations(saved, 2):
        if one.key == other.key:
            assert one.common_key
            assert not {*one.marks} <= {*other.marks}


def test_a_new_kind_is_optional_and_enters_the_policy_with_its_command(monkeypatch):
    row = replace(GROUPS, operation="DescribeHosts", arguments={"HostIds": ["h-1", "h-2"]})
    add_rows(monkeypatch, row)
    assert KIND.optional
    assert "ec2:DescribeHosts" in calls.iam_policy()["Statement"][0]["Action"]
    assert row.command() == ["ec2", "describe-hosts", "--host-ids", "h-1", "h-2"]


def test_an_unused_service_is_asked_rarely_and_a_used_one_on_every_poll(trail, replay, monkeypatch):
    row = replace(GROUPS, arguments={"DryRun": False}, while_empty=timedelta(minutes=15))
    add_rows(monkeypatch, row)
    served = replay.snapshots[0].records["PlacementGroups"] = []

    def asked(minutes):
        assert trail.poll(minutes).coverage[KIND].ok
        return replay.calls["DescribePlacementGroups"] - 1

    assert [asked(0), asked(1)] == [1, 0]
    served.append({"GroupId": "pg-1"})
    assert [asked(1), asked(15), asked(1)] == [0, 1, 1]


def test_a_call_is_made_for_batches_of_a_listing_and_the_rest_follow(trail, replay, monkeypatch):
    row = for_each_subnet(batch=2, most=1, when=lambda r: r["SubnetId"] != "subnet-0")
    add_rows(monkeypatch, NAMES, row)
    served = [{"ImageId": f"subnet-{n}", "Name": "dropped"} for n in range(5)]
    replay.snapshots[0].records["Images"] = served
    assert unread(trail.poll()) == {KIND: Status.PARTIAL}
    collection = trail.poll(1)
    assert unread(collection) == {}
    assert records(collection, "Images") == [{"ImageId": f"subnet-{n}"} for n in range(1, 5)]
    assert len(records(collection, "Subnets")) == 5  # a row without identity gives no document

    replay.configure(deny=["DescribeSubnets"])
    status = trail.poll(1).coverage[KIND]
    assert (status.status, status.action) == (Status.DENIED, "ec2:DescribeSubnets")


def test_a_whole_response_is_one_document_that_names_its_parent(trail, replay, monkeypatch):
    each = ForEach(calls.RESERVATIONS, {"CapacityReservationId": "CapacityReservationId"})
    usage = ("GetCapacityReservationUsage", "InstanceUsages", KIND)
    add_rows(monkeypatch, Call(calls.EC2, *usage, form=Form.WHOLE, for_each=each, identity=("x",)))
    used = [{"AccountId": str(n)} for n in range(3)]
    replay.snapshots[0].records["InstanceUsages"] = used
    replay.configure(page_size=2)
    collection = trail.poll()
    ids = [r["CapacityReservationId"] for r in records(collection, "CapacityReservations")]
    found = [d.data for d in collection.documents if "InstanceUsages" in d.data]
    assert ids
    assert found == [{"CapacityReservationId": i, "InstanceUsages": used} for i in ids]


def test_a_cache_without_the_newer_keys_is_still_used(trail, replay):
    trail.poll()
    released = {*map(str, ResourceType), "of", "usage"} - {ResourceType.LAUNCH_EVENTS}
    trail.cache = json.loads(json.dumps({k: v for k, v in trail.cache.items() if k in released}))
    assert (unread(trail.poll(1)), replay.calls["GetProducts"]) == ({}, 0)
