"""Which Auto Scaling groups deserve a closer look in this poll, and what they refer to."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from capacity.collect.aws.calls import Record


@dataclass(frozen=True)
class Attention:
    groups: dict[str, Record]  # by name
    whole: bool  # whether those are all
    short: set[str]
    changed: set[str]  # since the last poll: new, different or gone
    marks: dict[str, int]  # to compare the next poll with

    @classmethod
    def of(cls, records: list[Record], whole: bool, before: dict[str, int] | None) -> Attention:
        groups = {record["AutoScalingGroupName"]: record for record in records}
        before = before or {}
        marks = {} if whole else dict(before)
        marks |= {name: fingerprint(_settled(group)) for name, group in groups.items()}
        changed = {name for name in {*marks, *before} if marks.get(name) != before.get(name)}
        short = {name for name, group in groups.items() if _is_short(group)}
        return cls(groups, whole, short, changed, marks)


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


def _settled(group: Record) -> Record:
    """A group with its unordered lists in order."""
    unordered = ("Instances", "Tags", "AvailabilityZones", "SuspendedProcesses", "EnabledMetrics")
    ordered = {key: sorted(map(repr, group.get(key) or [])) for key in unordered}
    return group | ordered | {"CreatedTime": None}


def _is_short(group: Record) -> bool:
    """A rough count. It only directs attention, and errs towards looking."""
    members = group.get("Instances") or []
    serving = [member for member in members if member.get("LifecycleState") == "InService"]
    units = sum(float(member.get("WeightedCapacity") or 1) for member in serving)
    return bool(units < group.get("DesiredCapacity", 0))
