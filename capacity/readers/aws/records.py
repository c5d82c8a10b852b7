"""Sorts AWS documents into kinds of records, whatever order and names they came in."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Document, InputError

Record = dict[str, Any]
T = TypeVar("T")

# The top-level key of each answer, its kind, and the fields that identify one of its records.
LISTINGS: dict[str, tuple[ResourceType, tuple[str, ...]]] = {
    "CapacityReservations": (ResourceType.RESERVATIONS, ("CapacityReservationId",)),
    "Reservations": (ResourceType.INSTANCES, ("InstanceId",)),
    "AutoScalingGroups": (ResourceType.GROUPS, ("AutoScalingGroupName",)),
    "Activities": (ResourceType.ACTIVITIES, ("ActivityId",)),
    "LaunchTemplateVersions": (
        ResourceType.LAUNCH_TEMPLATES,
        ("LaunchTemplateId", "VersionNumber"),
    ),
    "LaunchConfigurations": (ResourceType.LAUNCH_CONFIGURATIONS, ("LaunchConfigurationName",)),
    "PlacementGroups": (ResourceType.PLACEMENT_GROUPS, ("GroupName", "GroupId")),
    "Subnets": (ResourceType.SUBNETS, ("SubnetId",)),
    "AvailabilityZones": (ResourceType.ZONES, ("ZoneName",)),
    "Images": (ResourceType.IMAGES, ("ImageId",)),
    "InstanceTypes": (ResourceType.INSTANCE_TYPES, ("InstanceType",)),
    "InstanceTypeOfferings": (ResourceType.OFFERINGS, ("InstanceType", "Location")),
    "PriceList": (ResourceType.PRICES, ("product",)),
    "Quotas": (ResourceType.QUOTAS, ("QuotaCode",)),
    "Quota": (ResourceType.QUOTAS, ("QuotaCode",)),
    "CapacityReservationGroups": (
        ResourceType.RESERVATION_GROUPS,
        ("CapacityReservationId", "Groups"),
    ),
    "InstanceUsages": (ResourceType.RESERVATION_USAGE, ("CapacityReservationId",)),
    "ScheduledUpdateGroupActions": (
        ResourceType.SCHEDULED_ACTIONS,
        ("AutoScalingGroupName", "ScheduledActionName"),
    ),
    "Events": (ResourceType.LAUNCH_EVENTS, ("EventId",)),
    "nodegroup": (ResourceType.NODE_GROUPS, ("clusterName", "nodegroupName")),
    "cluster": (ResourceType.CLUSTERS, ("name",)),
}
_SINGLE_RECORDS = {"Quota": "QuotaCode", "nodegroup": "nodegroupName", "cluster": "arn"}


def listings_in(document: Document) -> list[str]:
    """The answers that a document holds. Other formats reuse these keys, so shapes are checked."""
    data = document.data
    if not isinstance(data, dict):
        return []
    return [key for key in LISTINGS if key in data and _has_shape(key, data[key])]


def _has_shape(key: str, value: Any) -> bool:
    if key in _SINGLE_RECORDS:
        marks = (_SINGLE_RECORDS[key], "certificateAuthority", "resourcesVpcConfig")
        is_record = isinstance(value, dict)
        return is_record and (
            any(mark in value for mark in marks) or {"name", "status"} <= {*value}
        )
    if key == "Events" and isinstance(value, list) and value:
        return any(isinstance(item, dict) and "CloudTrailEvent" in item for item in value)
    return isinstance(value, list) and (
        key == "PriceList" or not value or any(isinstance(item, dict) for item in value)
    )


def is_identity(document: Document) -> bool:
    data = document.data
    return isinstance(data, dict) and "Account" in data and ("Arn" in data or len(data) == 1)


@dataclass(frozen=True, slots=True)
class Sourced:
    origin: str
    record: Record


class Records:
    def __init__(self, documents: list[Document]) -> None:
        self.coverage: dict[ResourceType, FetchStatus] = {}
        self._kinds: dict[ResourceType, dict[str, Sourced]] = {}
        for document in documents:
            for key in listings_in(document):
                try:
                    self._add(document, key)
                except (AttributeError, KeyError, TypeError, ValueError) as error:
                    raise _malformed(document.origin, LISTINGS[key][0], error) from error

    def convert(self, kind: ResourceType, build: Callable[[Record], T]) -> list[T]:
        """Build something from each record, in the order of their ids."""
        built = []
        for _, sourced in sorted(self._kinds.get(kind, {}).items()):
            try:
                built.append(build(sourced.record))
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                raise _malformed(sourced.origin, kind, error) from error
        return built

    def _add(self, document: Document, key: str) -> None:
        kind, identity = LISTINGS[key]
        known = self._kinds.setdefault(kind, {})
        for record in _records_of(document.data, key):
            if (
                identity[0] in record
                and record[identity[0]] is None
                and kind is not ResourceType.RESERVATION_GROUPS
            ):
                raise KeyError(identity[0])
            name = "\0".join(str(record.get(part)) for part in identity)
            if name not in known or _supersedes(record, known[name].record):
                known[name] = Sourced(document.origin, record)
        if document.data.get("NextToken") or document.data.get("nextToken"):
            cut = FetchStatus(Status.PARTIAL, detail=f"{document.origin} has a NextToken")
            earlier = self.coverage.get(kind, cut)
            self.coverage[kind] = cut if earlier.ok else min(cut, earlier, key=lambda r: r.detail)
        self.coverage.setdefault(kind, FetchStatus(Status.OK))


def _records_of(data: Record, key: str) -> Iterator[Record]:
    if key in _SINGLE_RECORDS:
        yield data[key]
    elif key == "Reservations":
        for request in data[key]:
            yield from request["Instances"]
    elif key == "PriceList":
        yield from (json.loads(item) if isinstance(item, str) else item for item in data[key])
    elif key == "InstanceUsages":
        yield data
    elif key == "CapacityReservationGroups":
        yield {"CapacityReservationId": data.get("CapacityReservationId"), "Groups": data[key]}
    else:
        yield from data[key]


def _supersedes(record: Record, other: Record) -> bool:
    """Settle two sightings of one thing by content, so that the order of files cannot matter."""

    def rank(candidate: Record) -> tuple[bool, int, str]:
        text = json.dumps(candidate, sort_keys=True, default=str)
        return "EndTime" in candidate, len(candidate), text

    return record != other and rank(record) > rank(other)


def _malformed(origin: str, kind: ResourceType, error: Exception) -> InputError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return InputError(origin, f"a record of {kind} is not as the AWS CLI prints it: {cause}")


def tags_of(record: Record) -> dict[str, str]:
    pairs = ((str(tag["Key"]), tag.get("Value")) for tag in record.get("Tags") or [])
    return dict(sorted((key, "" if value is None else str(value)) for key, value in pairs))


def text_of(record: Record, key: str) -> str | None:
    """A text field, where AWS prints "" for none and YAML may have read a name as a number."""
    value = record.get(key)
    return None if value is None or value == "" else str(value)
