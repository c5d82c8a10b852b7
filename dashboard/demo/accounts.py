"""What a poll of one made-up account would collect at one moment."""

from __future__ import annotations

import json
from collections.abc import Iterator

from capacity.aws_calls import RESOURCE_TYPES
from capacity.core import catalogue
from capacity.core.coverage import BEYOND_AWS, FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document
from capacity.core.kubernetes.state import CLUSTER_KEY
from capacity.readers.aws.resources import BLOCK_SIZE_TAG
from dashboard.demo import story
from dashboard.demo.groups import Clock, GroupRecords, Record, tag_list
from dashboard.demo.launch_events import events
from dashboard.demo.script import Account, Slots, made_up_id


def collect(account: Account, clock: Clock) -> Collection:
    groups = [GroupRecords(g, account, clock) for g in account.groups if g.turns_until(clock.hour)]
    answers = [*_of_groups(groups, account), *_of_region(account, clock)]
    unread = {ResourceType.RAY} if account.cluster else {*BEYOND_AWS}
    if account.cluster:
        answers.append(_nodes(account.cluster, groups))
    documents = [Document(f"demo:{index}", answer) for index, answer in enumerate(answers)]
    at = clock.moment(clock.hour)
    coverage = {kind: FetchStatus(Status.OK, at) for kind in RESOURCE_TYPES if kind not in unread}
    return Collection(account.id, account.region, at, documents, coverage)


def _of_groups(groups: list[GroupRecords], account: Account) -> Iterator[Record]:
    scaled = [group for group in groups if not group.group.per_request]
    images = {group.image: group.architecture for group in groups}
    yield {"Reservations": [{"Instances": list(group.instances())} for group in groups]}
    yield {"AutoScalingGroups": [group.auto_scaling_group() for group in scaled]}
    yield {"Activities": [record for group in scaled for record in group.activities()]}
    yield {"LaunchTemplateVersions": [v for group in groups for v in group.template_versions()]}
    yield {"Events": [e for group in groups if group.group.per_request for e in events(group)]}
    yield from ({"nodegroup": group.node_group()} for group in scaled if group.cluster)
    yield {
        "Images": [
            {"ImageId": image, "Architecture": architecture, "PlatformDetails": "Linux/UNIX"}
            for image, architecture in images.items()
        ]
    }
    yield {
        "PlacementGroups": [
            {
                "GroupName": name,
                "GroupId": made_up_id("pg", account.id, name),
                "Strategy": "cluster",
            }
            for name in (group.placement_group for group in groups)
            if name
        ]
    }


def _of_region(account: Account, clock: Clock) -> Iterator[Record]:
    quotas = story.QUOTAS | story.TIGHT_QUOTAS.get(account.id, {})
    yield {"Account": account.id}
    yield {"AvailabilityZones": [{"ZoneId": i, "ZoneName": n} for i, n in account.zones.items()]}
    yield {"Subnets": [_subnet(account, zone_id, clock) for zone_id in account.zones]}
    yield {
        "CapacityReservations": [
            _reservation(slots, account, clock)
            for slots in account.reservations
            if slots.block or slots.starts <= clock.hour
        ]
    }
    yield {
        "InstanceTypeOfferings": [
            {"InstanceType": name, "LocationType": "availability-zone", "Location": zone}
            for name in story.PRICES
            for zone in account.zones.values()
        ]
    }
    yield {"PriceList": [_price(name, usd, account.region) for name, usd in story.PRICES.items()]}
    yield {"Quotas": [{"QuotaCode": code, "Value": value} for code, value in quotas.items()]}


def _subnet(account: Account, zone_id: str, clock: Clock) -> Record:
    full = zone_id in account.full_subnets and account.full_subnets[zone_id] <= clock.hour
    return {
        "SubnetId": account.subnet(zone_id),
        "VpcId": made_up_id("vpc", account.id),
        "AvailabilityZone": account.zones[zone_id],
        "AvailabilityZoneId": zone_id,
        "AvailableIpAddressCount": 0 if full else 7000,
    }


def _reservation(slots: Slots, account: Account, clock: Clock) -> Record:
    owner = next(other for other in story.ACCOUNTS if slots in other.reservations)
    users = (g for other in story.ACCOUNTS for g in other.groups if g.reservation is slots)
    ended = slots.ends is not None and slots.ends <= clock.hour
    state = "expired" if ended else "active" if slots.starts <= clock.hour else "scheduled"
    total = slots.total if state == "active" else 0
    tags = {"Name": slots.name, **slots.tags} if owner is account else {}
    return {
        "CapacityReservationId": slots.id,
        "CapacityReservationArn": (
            f"arn:aws:ec2:{owner.region}:{owner.id}:capacity-reservation/{slots.id}"
        ),
        "OwnerId": owner.id,
        "InstanceType": slots.instance_type,
        "InstancePlatform": "Linux/UNIX",
        "AvailabilityZone": account.zones[slots.zone_id],
        "AvailabilityZoneId": slots.zone_id,
        "TotalInstanceCount": total,
        "AvailableInstanceCount": total - sum(group.obtained_at(clock.hour) for group in users),
        "State": state,
        "StartDate": clock.stamp(slots.starts),
        **({"EndDate": clock.stamp(slots.ends)} if slots.ends is not None else {}),
        "InstanceMatchCriteria": "targeted",
        "ReservationType": "capacity-block" if slots.block else "default",
        "Tags": tag_list(tags | ({BLOCK_SIZE_TAG: str(slots.total)} if slots.block else {})),
    }


def _price(instance_type: str, usd: float, region: str) -> str:
    about = {"instanceType": instance_type, "regionCode": region, "operatingSystem": "Linux"}
    term = {"priceDimensions": {"RATE": {"unit": "Hrs", "pricePerUnit": {"USD": str(usd)}}}}
    return json.dumps({"product": {"attributes": about}, "terms": {"OnDemand": {"TERM": term}}})


def _nodes(cluster: str, groups: list[GroupRecords]) -> Record:
    members = (group for group in groups if group.cluster == cluster)
    items = [_node(group, instance_id) for group in members for instance_id in group.running]
    return {"apiVersion": "v1", "kind": "List", CLUSTER_KEY: cluster, "items": items}


def _node(group: GroupRecords, instance_id: str) -> Record:
    described = catalogue.instance_type(group.instance_type)
    assert described and described.vcpus and described.memory_mib
    labels = {
        "eks.amazonaws.com/nodegroup": group.short_name,
        "node.kubernetes.io/instance-type": group.instance_type,
    }
    allocatable = {
        "cpu": f"{described.vcpus * 1000 - 230}m",
        "memory": f"{int(described.memory_mib * 0.95)}Mi",
        "nvidia.com/gpu": str(described.gpus),
        "pods": "110",
    }
    since = group.clock.stamp(group.running[instance_id])
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": since}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"{instance_id}.ec2.internal", "labels": labels},
        "spec": {"providerID": f"aws:///{group.zone}/{instance_id}"},
        "status": {"allocatable": allocatable, "conditions": [ready]},
    }
