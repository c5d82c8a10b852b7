"""CloudTrail events as AWS writes them, secrets included, and a trail that delivers them late."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from capacity.collect import aws
from tests.support.polls import ACCOUNT, poll, records

SECRETS = (
    "ASIASECRETKEYID00001",
    "192.0.2.10",
    "c2VjcmV0LXNjcmlwdA",
    "ENCODED-0123456789-abcdefghij",
)
NO_CAPACITY = "InsufficientInstanceCapacity"


def event(name, at, request, response=None, invoked_by=None, **fields):
    identity = {
        "type": "AssumedRole",
        "arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/launcher-role/alice",
        "accessKeyId": SECRETS[0],
        "sessionContext": {"sessionIssuer": {"userName": "launcher-role"}, "sourceIdentity": "bob"},
    }
    return {
        "userIdentity": identity | ({"invokedBy": invoked_by} if invoked_by else {}),
        "eventID": str(uuid.uuid4()),
        "requestID": str(uuid.uuid4()),
        "eventTime": f"{at:%Y-%m-%dT%H:%M:%SZ}",
        "eventSource": "ec2.amazonaws.com",
        "eventName": name,
        "awsRegion": "us-east-1",
        "recipientAccountId": ACCOUNT,
        "sourceIPAddress": SECRETS[1],
        "userAgent": "aws-sdk-go-v2/1.39.0 app/skunkworks karpenter.sh-1.8.1",
        "requestParameters": request,
        "responseElements": response,
    } | fields


def run_instances(at, launched=1, asked=1, template=None, **fields):
    request = {
        "instancesSet": {"items": [{"minCount": 1, "maxCount": asked}]},
        "instanceType": "g5.xlarge",
        "userData": SECRETS[2],
        "networkInterfaceSet": {
            "items": [{"subnetId": "subnet-1", "privateIpAddress": SECRETS[1]}]
        },
    } | ({"launchTemplate": template} if template else {})
    items = [{"instanceId": f"i-{n:017x}", "privateIpAddress": SECRETS[1]} for n in range(launched)]
    return event("RunInstances", at, request, {"instancesSet": {"items": items}}, **fields)


def denied(at):
    message = f"You are not authorized. Encoded authorization failure message: {SECRETS[3]}"
    failure = {"errorCode": "Client.UnauthorizedOperation", "errorMessage": message}
    return run_instances(at, **failure) | {"responseElements": None}


def create_fleet(at, types=("g5.xlarge",), subnets=("subnet-1",), errors=(), tags=(), **template):
    """`errors` are (code, type) pairs. A list of one is written as that one, as CloudTrail does."""

    def some(items):
        return items[0] if len(items) == 1 else items

    overrides = [{"InstanceType": t, "SubnetId": s} for t in types for s in subnets]
    request = {
        "Type": "instant",
        "TargetCapacitySpecification": {"TotalTargetCapacity": 2},
        "LaunchTemplateConfigs": {
            "LaunchTemplateSpecification": template,
            "Overrides": some(overrides),
        },
        "TagSpecification": {"Tag": some([{"Key": k, "Value": v} for k, v in dict(tags).items()])},
    }
    items = [
        {"errorCode": code, "launchTemplateAndOverrides": {"overrides": {"instanceType": name}}}
        for code, name in errors
    ]
    response = {"fleetInstanceSet": "", "errorSet": {"item": some(items)} if items else ""}
    return event(
        "CreateFleet", at, {"CreateFleetRequest": request}, {"CreateFleetResponse": response}
    )


def envelope(record):
    return {
        "EventId": record["eventID"],
        "EventName": record["eventName"],
        "EventTime": record["eventTime"],
        "AccessKeyId": SECRETS[0],
        "CloudTrailEvent": json.dumps(record),
    }


class Trail:
    """Polls the account that the replay server shows, on a clock that a test moves."""

    def __init__(self, replay, monkeypatch):
        self.now, self.cache = datetime.now(UTC).replace(microsecond=0), {}
        self._replay, self._events = replay, []
        trail = self

        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return trail.now

        monkeypatch.setattr(aws, "datetime", Clock)

    def ago(self, minutes):
        return self.now - timedelta(minutes=minutes)

    def log(self, record, late_minutes=0):
        delivered = datetime.fromisoformat(record["eventTime"]) + timedelta(minutes=late_minutes)
        self._events.append((delivered, envelope(record)))
        return record["eventID"]

    def poll(self, after_minutes=0, **options):
        self.now += timedelta(minutes=after_minutes)
        self._replay.snapshots[0].records["Events"] = [
            e for at, e in self._events if at <= self.now
        ]
        self._replay.configure()
        self._replay.calls.clear()
        return poll(self.cache, **options)


def event_ids(collection):
    return [event["EventId"] for event in records(collection, "Events")]
