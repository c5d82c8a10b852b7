"""Which Auto Scaling groups are short or have changed, and what they refer to."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from capacity.aws_calls.row import Record


@dataclass(frozen=True)
class GroupChanges:
    groups: dict[str, Record]  # by name
    whole: bool  # every page of the listing was read
    short: set[str]
    changed: set[str]  # since the last poll: new, different or gone
    fingerprints: dict[str, int]  # to compare the next poll with

    @classmethod
    def of(cls, records: list[Record], whole: bool, before: dict[str, int] | None) -> GroupChanges:
        groups = {record["AutoScalingGroupName"]: record for record in records}
        before = before or {}
        fingerprints = {} if whole else dict(before)
        fingerprints |= {name: fingerprint(_normalised(group)) for name, group in groups.items()}
        changed = {
            name for name in {*fingerprints, *before} if fingerprints.get(name) != before.get(name)
        }
        short = {name for name, group in groups.items() if _is_short(group)}
        return cls(groups, whole, short, changed, fingerprints)


def fingerprint(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())


def overrides_of(group: Record) -> list[Record]:
    return list(_mixed_template(group).get("Overrides") or [])


def template_references(group: Record) -> Iterator[Record]:
    references = [
        group.get("LaunchTemplate"),
        _mixed_template(group).get("LaunchTemplateSpecification"),
        *(override.get("LaunchTemplateSpecification") for override in overrides_of(group)),
    ]
    return (reference for reference in references if reference)


def _mixed_template(group: Record) -> Record:
    return (group.get("MixedInstancesPolicy") or {}).get("LaunchTemplate") or {}


def _normalised(group: Record) -> Record:
    """A group with its unordered lists in order."""
    unordered = ("Instances", "Tags", "AvailabilityZones", "SuspendedProcesses", "EnabledMetrics")
    ordered = {key: sorted(map(repr, group.get(key) or [])) for key in unordered}
    return group | ordered | {"CreatedTime": None}


def _is_short(group: Record) -> bool:
    """A rough count. It only decides what is read again, so it errs towards short."""
    members = group.get("Instances") or []
    serving = [member for member in members if member.get("LifecycleState") == "InService"]
    units = sum(float(member.get("WeightedCapacity") or 1) for member in serving)
    return bool(units < group.get("DesiredCapacity", 0))
