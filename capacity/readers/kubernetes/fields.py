"""The values in a Kubernetes object. A placeholder or a wrong shape raises ValueError."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from capacity.core.kubernetes.quantities import Resources, amount
from capacity.core.kubernetes.scheduling import Requirement, Toleration
from capacity.core.pools import Taint
from capacity.times import parse_time

Record = dict[str, Any]

_PLACEHOLDER = re.compile(r"\$[{(A-Za-z_]|\{\{|<[\w -]+>|%\w+%|__\w+__")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")


def record(value: Any) -> Record:
    if value is not None and not isinstance(value, dict):
        raise ValueError(f"{str(value)[:60]!r} is not a mapping")
    return value or {}


def sequence(value: Any) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise ValueError(f"{str(value)[:60]!r} is not a list")
    return value or []


def records(value: Any) -> list[Record]:
    return [record(item) for item in sequence(value)]


def text(value: Any) -> str:
    if isinstance(value, dict | list) or _PLACEHOLDER.search(plain(value)):
        raise ValueError(f"{str(value)[:60]!r} is a placeholder")
    return plain(value)


def texts(value: Any) -> dict[str, str]:
    return {text(key): text(item) for key, item in record(value).items()}


def resources(value: Any) -> Resources:
    return {str(name): amount(name, written) for name, written in record(value).items()}


def requirements(value: Any) -> tuple[Requirement, ...]:
    found = tuple(
        Requirement(
            text(r.get("key")), text(r.get("operator")), tuple(map(text, sequence(r.get("values"))))
        )
        for r in records(value)
    )
    for requirement in found:
        if requirement.operator not in _OPERATORS:
            raise ValueError(f"{requirement.operator!r} is not an operator")
    return found


def taints(value: Any) -> tuple[Taint, ...]:
    return tuple(
        Taint(text(t.get("key")), text(t.get("value")), text(t.get("effect")) or "NoSchedule")
        for t in records(value)
    )


def tolerations(value: Any) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(*(text(t.get(key)) for key in ("key", "operator", "value", "effect")))
        for t in records(value)
    )


def holds(condition: Record) -> bool:
    return str(condition.get("status")).lower() == "true"


def moment(value: Any) -> datetime | None:
    try:
        return parse_time(value)
    except ValueError:
        return None


def plain(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
