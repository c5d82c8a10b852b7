"""What AWS would say of one group at one moment."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from capacity.core import catalogue
from dashboard.demo.script import Account, Group, Turn, made_up_id

Record = dict[str, Any]
RETRY_HOURS = 0.1
RETRIES_SHOWN = 40
SECOND = 1 / 3600


@dataclass(frozen=True)
class Clock:
    origin: datetime
    hour: float

    def moment(self, hour: float) -> datetime:
        return self.origin + timedelta(seconds=round(hour * 3600))

    def stamp(self, hour: float) -> str:
        return f"{self.moment(hour):%Y-%m-%dT%H:%M:%SZ}"


def tag_list(tags: dict[str, str]) -> list[Record]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class GroupRecords:
    def __init__(self, group: Group, account: Account, clock: Clock) -> None:
        self.group, self.account, self.clock = group, account, clock
        self.turns = group.turns_until(clock.hour)
        self.cluster, _, self.short_name = group.name.rpartition("/")
        self.name = f"eks-{self.short_name}-{self.uuid()}" if self.cluster else group.name
        self.instance_type = group.buys or group.types[0]
        self.zone, self.subnet = account.zones[group.zone_id], account.subnet(group.zone_id)
        self.max_size = group.max_size or max(turn.requested for turn in group.turns)
        described = catalogue.instance_type(self.instance_type)
        self.architecture = described.architectures[0] if described else "x86_64"
        self.image = made_up_id("ami", self.architecture)
        added, name = group.placement_group or (None, "")
        self.placement_group = name if added is not None and added <= clock.hour else ""

    @cached_property
    def running(self) -> dict[str, float]:
        """The hour at which each instance was launched, by its id."""
        launched: list[float] = []
        for turn in self.turns:
            launched = (launched + [turn.hour] * turn.obtained)[: turn.obtained]
        return {self._instance_id(slot, hour): hour for slot, hour in enumerate(launched)}

    def instances(self) -> Iterator[Record]:
        reservation = self.group.reservation
        for instance_id, hour in self.running.items():
            yield {
                "InstanceId": instance_id,
                "InstanceType": self.instance_type,
                "ImageId": self.image,
                "LaunchTime": self.clock.stamp(hour),
                "Placement": {"AvailabilityZone": self.zone, "GroupName": self.placement_group},
                "PlatformDetails": "Linux/UNIX",
                "State": {"Name": "running"},
                "SubnetId": self.subnet,
                "Tags": tag_list(self._tags()),
                **self._reservation_settings(),
                **({"CapacityReservationId": reservation.id} if reservation else {}),
                **({"InstanceLifecycle": "capacity-block"} if self._in_block else {}),
            }

    def auto_scaling_group(self) -> Record:
        template = {
            "LaunchTemplateId": made_up_id("lt", self.name),
            "Version": "2" if self.placement_group else "1",
        }
        member = {"InstanceType": self.instance_type, "AvailabilityZone": self.zone}
        return {
            "AutoScalingGroupName": self.name,
            "MixedInstancesPolicy": {
                "LaunchTemplate": {
                    "LaunchTemplateSpecification": template,
                    "Overrides": [{"InstanceType": name} for name in self.group.types],
                },
                "InstancesDistribution": {"OnDemandAllocationStrategy": "prioritized"},
            },
            "MinSize": 0,
            "MaxSize": self.max_size,
            "DesiredCapacity": self.turns[-1].requested,
            "AvailabilityZones": [self.zone],
            "VPCZoneIdentifier": self.subnet,
            "CreatedTime": self.clock.stamp(self.turns[0].hour),
            "Instances": [
                {"InstanceId": instance_id, "LifecycleState": "InService", **member}
                for instance_id in self.running
            ],
            "Tags": tag_list(self._tags()),
        }

    def node_group(self) -> Record:
        return {
            "nodegroupName": self.short_name,
            "clusterName": self.cluster,
            "status": "DEGRADED" if self.turns[-1].failure else "ACTIVE",
            "capacityType": "CAPACITY_BLOCK" if self._in_block else "ON_DEMAND",
            "instanceTypes": list(self.group.types),
            "subnets": [self.subnet],
            "amiType": f"AL2023_{'ARM_64' if self.architecture == 'arm64' else 'x86_64'}_STANDARD",
            "resources": {"autoScalingGroups": [{"name": self.name}]},
        }

    def template_versions(self) -> Iterator[Record]:
        data = {"ImageId": self.image, **self._reservation_settings()}
        if self._in_block:
            data["InstanceMarketOptions"] = {"MarketType": "capacity-block"}
        versions = [(self.turns[0].hour - 24, data)]
        if self.group.placement_group and self.placement_group:
            placed = {**data, "Placement": {"GroupName": self.placement_group}}
            versions.append((self.group.placement_group[0], placed))
        for number, (hour, settings) in enumerate(versions, 1):
            yield {
                "LaunchTemplateId": made_up_id("lt", self.name),
                "LaunchTemplateName": self.name,
                "VersionNumber": number,
                "DefaultVersion": number == 1,
                "CreateTime": self.clock.stamp(hour),
                "CreatedBy": f"arn:aws:iam::{self.account.id}:role/deploy",
                "LaunchTemplateData": settings,
            }

    def activities(self) -> Iterator[Record]:
        before, launched = Turn(0, 0, 0), list[str]()
        for turn in self.turns:
            cause = self._cause(before, turn)
            while len(launched) < turn.obtained:
                launched.append(self._instance_id(len(launched), turn.hour))
                text = f"Launching a new EC2 instance: {launched[-1]}"
                yield self._activity(turn.hour, text, cause)
            while len(launched) > turn.obtained:
                text = f"Terminating EC2 instance: {launched.pop()}"
                yield self._activity(turn.hour, text, cause)
            before = turn
        for hour, turn in self.failed_launches():
            text = f"Launching a new EC2 instance.  Status Reason: {turn.failure}"
            activity = self._activity(hour, text, self._difference(hour, turn.obtained, turn))
            yield {**activity, "StatusCode": "Failed", "StatusMessage": turn.failure}

    def failed_launches(self) -> Iterator[tuple[float, Turn]]:
        ends = [*(turn.hour for turn in self.turns[1:]), self.clock.hour]
        for turn, end in zip(self.turns, ends, strict=True):
            last = int((end - turn.hour) / RETRY_HOURS)
            retries = sorted({0, *range(max(0, last - RETRIES_SHOWN), last + 1)})
            hours = (turn.hour + retry * RETRY_HOURS + SECOND for retry in retries)
            yield from ((hour, turn) for hour in hours if turn.failure and hour <= end)

    def _cause(self, before: Turn, turn: Turn) -> str:
        difference = self._difference(turn.hour, before.obtained, turn)
        if turn.requested == before.requested:
            return difference
        return (
            f"At {self.clock.stamp(turn.hour)} a user request explicitly set group desired "
            f"capacity changing the desired capacity from {before.requested} to {turn.requested}."
            f"  {difference}"
        )

    def _difference(self, hour: float, had: int, turn: Turn) -> str:
        grows = turn.requested > had
        done, way = ("started", "increasing") if grows else ("taken out of service", "shrinking")
        return (
            f"At {self.clock.stamp(hour)} an instance was {done} in response to a difference "
            f"between desired and actual capacity, {way} the capacity from {had} to "
            f"{turn.requested}."
        )

    def _activity(self, hour: float, description: str, cause: str) -> Record:
        return {
            "ActivityId": self.uuid(hour, description),
            "AutoScalingGroupName": self.name,
            "Description": description,
            "Cause": cause,
            "StartTime": self.clock.stamp(hour),
            "EndTime": self.clock.stamp(hour),
            "StatusCode": "Successful",
            "Details": json.dumps({"Subnet ID": self.subnet, "Availability Zone": self.zone}),
        }

    @property
    def _in_block(self) -> bool:
        return bool(self.group.reservation and self.group.reservation.block)

    def _reservation_settings(self) -> Record:
        if not self.group.reservation:
            return {"CapacityReservationSpecification": {"CapacityReservationPreference": "open"}}
        target = {"CapacityReservationId": self.group.reservation.id}
        return {"CapacityReservationSpecification": {"CapacityReservationTarget": target}}

    def _tags(self) -> dict[str, str]:
        tags = dict(self.group.tags)
        if not self.group.per_request:
            tags["aws:autoscaling:groupName"] = self.name
        if self.cluster:
            tags |= {"eks:cluster-name": self.cluster, "eks:nodegroup-name": self.short_name}
        return tags

    def _instance_id(self, slot: int, hour: float) -> str:
        return made_up_id("i", self.group.name, slot, hour)

    def uuid(self, *seed: object) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, repr((self.group.name, seed))))
