"""Values of a Ray or ParallelCluster file. A placeholder or a wrong shape reads as None."""

from __future__ import annotations

import re
from typing import Any

from capacity.core.resources import PlacementGroup, SubnetOrZone
from capacity.core.snapshot import Snapshot

NAME = r"[\w.\-]+"
INSTANCE_TYPE = r"[a-z][a-z0-9-]*\d[a-z0-9-]*\.[a-z0-9-]+"
REGION = r"[a-z]{2,4}(-[a-z]+)+-\d+"
SUBNET = r"subnet-[0-9a-f]+"
RESERVATION = r"cr-[0-9a-f]+"
ARN = r"arn:[\w:/.\-]+"


def mapping(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def literal(value: Any, pattern: str = NAME) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(pattern, value) else None


def number(value: Any) -> float | None:
    if isinstance(value, str) and literal(value, r"\d+(\.\d+)?([eE]\+?\d+)?"):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value < 1e18 else None


def whole(value: Any) -> int | None:
    found = number(value)
    return int(found) if found is not None and found.is_integer() else None


def flag(value: Any) -> bool | None:
    return {"true": True, "false": False}.get(str(value).lower())


def subnet_places(value: Any, snapshot: Snapshot) -> list[SubnetOrZone]:
    """Empty unless every subnet is written out, since part of a list would mislead."""
    ids = items(value)
    if not all(literal(subnet, SUBNET) for subnet in ids):
        return []
    return [snapshot.subnets[x].place if x in snapshot.subnets else SubnetOrZone(x) for x in ids]


def placement_group(name_or_id: str, snapshot: Snapshot) -> PlacementGroup:
    for group in snapshot.placement_groups:
        if name_or_id in (group.name, group.id):
            return group
    if literal(name_or_id, r"pg-[0-9a-f]{8,}"):
        return PlacementGroup(id=name_or_id)
    return PlacementGroup(name_or_id)
