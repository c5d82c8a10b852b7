"""One account, and its answers to the collector's calls. They skip HTTP, for speed."""

import json
from collections import defaultdict
from datetime import datetime, timedelta
from random import Random

from botocore.exceptions import ClientError

from tests.simulation.launchers import Group, NodeGroup, stamp
from tests.simulation.pools import ADDRESSES, MINUTE, ZONE, Pool
from tests.support.aws_snapshot import LISTINGS, AwsError, Snapshot
from tests.support.cases import AT

ACCOUNT, REGION = "111122223333", "us-east-1"
KEPT = timedelta(hours=2)  # of activities and events; reading more would be most of the run time
SERVICES = ("sts", "ec2", "autoscaling", "eks", "cloudtrail")  # the account uses no other
EKS_CALLS = ("ListClusters", "DescribeCluster", "ListNodegroups", "DescribeNodegroup")
PLACE = {"AvailabilityZone": ZONE, "AvailabilityZoneId": "use1-az3"}
IDS = {
    "Reservations": "InstanceId",
    "CapacityReservations": "CapacityReservationId",
    "AutoScalingGroups": "AutoScalingGroupName",
}


class Account(Snapshot):
    def __init__(self, seed):
        self.random, self.now = Random(seed), AT
        self.account, self.region = ACCOUNT, REGION
        self.pools = []
        self.activities = []  # (start, end, record), oldest first
        self.events = []  # (time, time of delivery, envelope)
        self.refused = {}  # error codes by operation, or by "*" for all
        self.omitted = set()  # ids and names that the lists miss for now
        self.calls = defaultdict(int)

    def add(self, kind, *arguments, **options):
        self.pools.append(kind(self, *arguments, **options))
        return self.pools[-1]

    def advance(self):
        since, self.now = self.now, self.now + MINUTE
        for pool in self.pools:
            pool.advance(since, self.now)
        self.activities = [entry for entry in self.activities if self.now - entry[0] < KEPT]
        self.events = [entry for entry in self.events if self.now - entry[0] < KEPT]

    def log_call(self, at, delay, caller, **event):
        event = {
            "eventID": f"event-{next(Pool.serial)}",
            "eventTime": stamp(at),
            "eventSource": "ec2.amazonaws.com",
            "awsRegion": REGION,
            "userIdentity": {"arn": f"arn:aws:iam::{ACCOUNT}:{caller}"},
            "responseElements": None,
        } | event
        envelope = {
            "EventId": event["eventID"],
            "EventName": event["eventName"],
            "EventTime": at.isoformat(),
            "CloudTrailEvent": json.dumps(event),
        }
        self.events.append((at, at + delay, envelope))

    def publish(self):
        """Make the present state the one that calls are answered from."""
        records = self.records = defaultdict(list)
        records["AvailabilityZones"] = [{"ZoneName": ZONE, "ZoneId": "use1-az3"}]
        image = {"ImageId": "ami-1", "PlatformDetails": "Linux/UNIX", "Architecture": "x86_64"}
        records["Images"] = [image]
        group = {"GroupName": "tight", "GroupId": "pg-1", "Strategy": "cluster"}
        records["PlacementGroups"] = [group]
        for pool in self.pools:
            for key, record in self._records_of(pool):
                if record.get(IDS.get(key)) not in self.omitted:
                    wrapped = {"Instances": [record]} if key == "Reservations" else record
                    records[key].append(wrapped)

    def _records_of(self, pool):
        free = 0 if ADDRESSES in pool.blockers else 500
        subnet = {"SubnetId": pool.subnet, "VpcId": "vpc-1", "AvailableIpAddressCount": free}
        yield "Subnets", subnet | PLACE
        yield "InstanceTypeOfferings", {"InstanceType": pool.type, "Location": ZONE}
        yield from (("LaunchTemplateVersions", record) for record in _versions(pool))
        yield from (("Reservations", self._instance(pool, node)) for node in pool.nodes)
        for at, node in pool.ended:
            if self.now - at < pool.lingers:
                yield "Reservations", self._instance(pool, node) | {"State": {"Name": "terminated"}}
        if pool.reservation_id:
            yield "CapacityReservations", _reservation(pool)
        if isinstance(pool, Group):
            yield "AutoScalingGroups", pool.record()
        if isinstance(pool, NodeGroup):
            yield "nodegroup", pool.node_group()

    def _instance(self, pool, node):
        data = pool.versions[node.version - 1][1]
        record = {
            "InstanceId": node.id,
            "InstanceType": pool.type,
            "ImageId": "ami-1",
            "PlatformDetails": "Linux/UNIX",
            "State": {"Name": "running" if node.ready_at <= self.now else "pending"},
            "LaunchTime": node.launched_at.isoformat(),
            "SubnetId": node.subnet,
            "Placement": {"AvailabilityZone": ZONE},
            "Tags": [{"Key": key, "Value": value} for key, value in pool.tags.items()],
        }
        if pool.reservation_id:
            record["CapacityReservationSpecification"] = data["CapacityReservationSpecification"]
            record["CapacityReservationId"] = pool.reservation_id
        return record

    def answer(self, call, arguments):
        operation = call.operation
        self.calls[operation] += 1
        if call.service.name not in SERVICES:
            return {call.key: []}
        try:
            if code := self.refused.get("*") or self.refused.get(operation):
                raise AwsError(code, "The request was refused.", 403)
            if operation == "GetCallerIdentity":
                return {"Account": ACCOUNT}
            if operation == "DescribeScalingActivities":
                return {call.key: self._activities(arguments)}
            if operation == "LookupEvents":
                return {call.key: self._events(arguments)}
            if operation in LISTINGS:
                return {call.key: self.select(operation, arguments)}
            if operation in EKS_CALLS:
                return self.look_up(operation, arguments)
            return {call.key: []}
        except AwsError as error:
            body = {"Error": {"Code": error.code, "Message": error.message}}
            body["ResponseMetadata"] = {"HTTPStatusCode": error.status}
            raise ClientError(body, operation) from None

    def _activities(self, arguments):
        bounds = [datetime.fromisoformat(x["Values"][0]) for x in arguments.get("Filters", ())]
        start = max(bounds, default=self.now - KEPT)
        group, ids = arguments.get("AutoScalingGroupName"), arguments.get("ActivityIds")
        return [
            record if end <= self.now else _under_way(record)
            for at, end, record in sorted(self.activities, key=lambda x: x[0], reverse=True)
            if at >= start
            and group in (None, record["AutoScalingGroupName"])
            and (ids is None or record["ActivityId"] in ids)
            and record["ActivityId"] not in self.omitted
        ]

    def _events(self, arguments):
        (attribute,) = arguments["LookupAttributes"]
        start, end = arguments["StartTime"], arguments.get("EndTime", self.now)
        return [
            dict(envelope)
            for at, delivered, envelope in sorted(self.events, key=lambda x: x[0], reverse=True)
            if start <= at <= end
            and delivered <= self.now
            and envelope["EventName"] == attribute["AttributeValue"]
        ]


def _under_way(activity):
    return {k: v for k, v in activity.items() if k != "EndTime"} | {"StatusCode": "PreInService"}


def _versions(pool):
    numbered = list(enumerate(pool.versions, 1))
    for number, (made, data) in [numbered[0], *numbered[1:][-8:]]:
        yield {
            "LaunchTemplateId": pool.template_id,
            "LaunchTemplateName": f"template-{pool.type}",
            "VersionNumber": number,
            "DefaultVersion": number == 1,
            "CreateTime": made.isoformat(),
            "CreatedBy": f"arn:aws:iam::{ACCOUNT}:user/maria",
            "LaunchTemplateData": data,
        }


def _reservation(pool):
    return PLACE | {
        "CapacityReservationId": pool.reservation_id,
        "OwnerId": ACCOUNT,
        "InstanceType": pool.type,
        "InstancePlatform": "Linux/UNIX",
        "TotalInstanceCount": pool.slots,
        "AvailableInstanceCount": pool.slots - len(pool.nodes),
        "State": "active",
        "InstanceMatchCriteria": "targeted",
        "StartDate": pool.versions[0][0].isoformat(),
    }
