"""What a poll asks for and keeps."""

import json

import botocore.parsers
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capacity import aws_calls as calls
from capacity.collect.aws.errors import UnreadableResponse
from capacity.collect.aws.wire import as_printed, parse_xml
from capacity.readers.assemble import read_collection
from tests.support.aws_wire import to_xml
from tests.support.polls import BROKEN, HEALTHY, Account, poll, records, unread
from tests.support.replay import service_model

XML_CALLS = [call for call in calls.CALLS if call.service.name in ("ec2", "autoscaling", "sts")]
TRIMMED = (calls.INSTANCES, calls.IMAGES)


def operation_of(call):
    return service_model(call.service.name).operation_model(call.operation)


def parsed_by_us(call, body):
    result = {}
    parse_xml(operation_of(call), {"status_code": 200, "body": body}, result)
    return result


def every_field(shape, text):
    if shape.type_name == "structure":
        return {name: every_field(member, text) for name, member in shape.members.items()}
    if shape.type_name == "list":
        return [every_field(shape.member, text)]
    scalars = {"string": text, "boolean": True, "timestamp": "2026-03-02T12:00:00.25+00:00"}
    return scalars.get(shape.type_name, 7)


def within(ours, theirs):
    if isinstance(ours, dict):
        return all(within(value, theirs[key]) for key, value in ours.items())
    if isinstance(ours, list):
        return all(within(*pair) for pair in zip(ours, theirs, strict=True))
    return ours == theirs


@pytest.mark.parametrize("call", XML_CALLS, ids=lambda call: call.operation)
@pytest.mark.parametrize("text", ["", "Łódź <&> 'x'"])
def test_our_parser_agrees_with_botocores_on_every_field(call, text):
    operation, name = operation_of(call), call.operation
    protocol, shape = operation.service_model.protocol, operation.output_shape
    xml = to_xml(shape, every_field(shape, text))
    xml = f"<{name}Result>{xml}</{name}Result>" if protocol == "query" else xml
    body = f'<{name}Response xmlns="urn:example">\n  {xml}\n</{name}Response>'.encode()
    response = {"status_code": 200, "headers": {}, "body": body}
    theirs = as_printed(botocore.parsers.create_parser(protocol).parse(response, shape))
    del theirs["ResponseMetadata"]
    ours = parsed_by_us(call, body)
    assert ours.keys() == theirs.keys()
    assert within(ours, theirs) if call in TRIMMED else ours == theirs


@given(st.binary() | st.sampled_from([b"<html/>", b"<DescribeSubnetsResponse><subnetSet>"]))
def test_anything_but_the_answer_is_refused(body):
    with pytest.raises(UnreadableResponse):
        parsed_by_us(calls.SUBNETS, body)


def test_user_data_reaches_neither_documents_nor_cache(replay, tmp_path):
    account, cache = Account(replay, tmp_path, BROKEN), {}
    with account.editing("launch-templates") as versions:
        versions[0]["LaunchTemplateData"]["UserData"] = "planted-secret"
        versions.append(versions[0] | {"VersionNumber": 9})
        versions[0]["DefaultVersion"] = False
    with account.editing("groups") as groups:
        groups.append(groups[0] | {"AutoScalingGroupName": "old", "LaunchConfigurationName": "lc"})
    configuration = {"LaunchConfigurationName": "lc", "UserData": "planted-secret"}
    account.write("configurations", {"LaunchConfigurations": [configuration]})
    collection = poll(cache)
    assert len(records(collection, "LaunchTemplateVersions")) == 2
    assert records(collection, "LaunchConfigurations") == [{"LaunchConfigurationName": "lc"}]
    assert "planted-secret" not in json.dumps([cache, [d.data for d in collection.documents]])


@pytest.mark.parametrize(
    ("case", "existing", "read"),
    [
        (HEALTHY, range(1, 10), {1, 5, 7, 9}),
        (BROKEN, range(1, 10), {1, 4, 5, 6, 7, 9}),
        (BROKEN, [1, 5, 7, 9], {1, 5, 7, 9}),
    ],
)
def test_pinned_versions_are_read_and_in_trouble_those_before(
    replay, tmp_path, case, existing, read
):
    account = Account(replay, tmp_path, case)
    with account.editing("launch-templates") as versions:
        old = versions[0] | {"CreateTime": "2026-01-01T00:00:00+00:00"}
        versions[:] = [old | {"VersionNumber": n, "DefaultVersion": n == 1} for n in existing]
    with account.editing("groups") as groups:
        template = groups[0]["MixedInstancesPolicy"]["LaunchTemplate"]
        template["LaunchTemplateSpecification"]["Version"] = "5"
        by_name = {"LaunchTemplateName": old["LaunchTemplateName"], "Version": "7"}
        template["Overrides"].append(
            {"InstanceType": "p4d.24xlarge", "LaunchTemplateSpecification": by_name}
        )
    collection = poll()
    assert unread(collection) == {}
    assert {r["VersionNumber"] for r in records(collection, "LaunchTemplateVersions")} == read
    (pool,) = read_collection(collection).pools
    assert [launch.template.version for launch in pool.launches] == [5, 7]


def test_reservation_groups_are_read_only_when_a_launch_names_one(replay, tmp_path):
    arn = "arn:aws:resource-groups:us-east-1:111122223333:group/gpus"
    account = Account(replay, tmp_path, HEALTHY)
    account.write("membership", {"CapacityReservationGroups": [{"GroupArn": arn}]})
    assert unread(poll()) == {}
    assert "GetGroupsForCapacityReservation" not in replay.calls
    with account.editing("launch-templates") as versions:
        versions[-1]["LaunchTemplateData"]["CapacityReservationSpecification"] = {
            "CapacityReservationTarget": {"CapacityReservationResourceGroupArn": arn}
        }
    (reservation,) = read_collection(poll()).reservations.values()
    assert reservation.group_arns == (arn,)


def test_other_accounts_that_hold_slots_are_asked_for_while_a_pool_is_short(replay, tmp_path):
    account = Account(replay, tmp_path, "placement-group-11-of-16")
    usage = [{"AccountId": "444455556666", "UsedInstanceCount": 5}]
    account.write("usage", {"InstanceUsages": usage})
    assert unread(poll()) == {}
    assert "GetCapacityReservationUsage" not in replay.calls
    with account.editing("reservations") as reservations:
        reservations[0]["AvailableInstanceCount"] = 0
    (reservation,) = read_collection(poll()).reservations.values()
    assert reservation.used_by == {"444455556666": 5}


def test_scheduled_actions_are_reused_unless_a_reservation_is_upcoming(replay, tmp_path):
    key, cache = "ScheduledUpdateGroupActions", {}
    actions = [{"AutoScalingGroupName": "g", "ScheduledActionName": "up", "DesiredCapacity": 4}]
    account = Account(replay, tmp_path, HEALTHY)
    account.write("schedule", {key: actions})
    assert records(poll(cache), key) == actions
    account.write("schedule", {key: []})
    assert records(poll(cache), key) == actions
    with account.editing("reservations") as reservations:
        reservations[0]["State"] = "scheduled"
    assert records(poll(cache), key) == []


def test_an_empty_account_is_read_whole(replay, tmp_path):
    Account(replay, tmp_path)
    collection = poll()
    assert (unread(collection), read_collection(collection).pools) == ({}, [])
