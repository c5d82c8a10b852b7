"""What CloudTrail would say of a pool that has no Auto Scaling group."""

from __future__ import annotations

import json
from collections.abc import Iterator

from dashboard.demo.groups import GroupRecords, Record, tag_list
from dashboard.demo.script import made_up_id


def events(group: GroupRecords) -> Iterator[Record]:
    for hour in set(group.running.values()):
        ids = [instance_id for instance_id, launched in group.running.items() if launched == hour]
        came = {"fleetInstanceSet": {"item": {"instanceIds": {"item": ids}, **_used(group)}}}
        yield _create_fleet(group, hour, len(ids), came)
    for hour, turn in group.failed_launches():
        code, _, message = turn.failure.partition(" - ")
        error = {
            "errorCode": code.rpartition(" ")[2],
            "errorMessage": message.rpartition(" Launch")[0],
        }
        failed = {"errorSet": {"item": error | _used(group)}}
        yield _create_fleet(group, hour, turn.requested - turn.obtained, failed)


def _used(group: GroupRecords) -> Record:
    overrides = {"instanceType": group.instance_type, "subnetId": group.subnet}
    return {"lifecycle": "on-demand", "launchTemplateAndOverrides": {"overrides": overrides}}


def _create_fleet(group: GroupRecords, hour: float, asked: int, response: Record) -> Record:
    request = {
        "Type": "instant",
        "TargetCapacitySpecification": {"TotalTargetCapacity": asked},
        "LaunchTemplateConfigs": {
            "LaunchTemplateSpecification": {"LaunchTemplateName": group.name, "Version": "$Latest"},
            "Overrides": {"InstanceType": group.instance_type, "SubnetId": group.subnet},
        },
        "TagSpecification": {"ResourceType": "instance", "Tag": tag_list({**group.group.tags})},
    }
    event_id, time = made_up_id("event", group.name, hour), group.clock.stamp(hour)
    event = {
        "eventID": event_id,
        "eventTime": time,
        "eventName": "CreateFleet",
        "eventSource": "ec2.amazonaws.com",
        "requestID": group.uuid(hour),
        "userIdentity": {"arn": f"arn:aws:sts::{group.account.id}:assumed-role/launcher/1"},
        "requestParameters": {"CreateFleetRequest": request},
        "responseElements": {"CreateFleetResponse": response},
    }
    return {"EventId": event_id, "EventTime": time, "CloudTrailEvent": json.dumps(event)}
