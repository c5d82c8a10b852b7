"""The steps that bring older JSON up to today's classes. A value's version counts its steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

Record = dict[str, Any]

UNVERSIONED = 0  # what 0.1.0 wrote


@dataclass(frozen=True)
class Step:
    """Changes each record of one class, however deeply it is nested."""

    class_name: str  # as it is called today
    change: Callable[[Record], Record]


def rename(class_name: str, old: str, new: str) -> Step:
    return Step(class_name, lambda record: {new if k == old else k: v for k, v in record.items()})


def remove(class_name: str, name: str) -> Step:
    return Step(class_name, lambda record: {k: v for k, v in record.items() if k != name})


def _activities_to_attempts(evidence: Record) -> Record:
    attempts = [
        {
            "at": activity["started_at"],
            "source": "scaling activity",
            "ref": activity["id"],
            "outcome": "failed",
            "message": activity["message"] or activity["description"],
            "zone": activity["zone"],
            "subnet_id": activity["subnet_id"],
        }
        for activity in evidence.get("failed_launches", ())
    ]
    return evidence | {"failed_launches": attempts}


# Only append. A new field with a default needs no step.
STEPS = [
    rename("Facts", "rescue", "alternatives"),
    Step("IncidentEvidence", _activities_to_attempts),
    remove("Facts", "clearing"),
]

_field_types: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def current_version() -> int:
    return len(STEPS)


def upgrade(kind: type, record: Record, version: int) -> Any:
    steps = STEPS[version:]
    return _apply(steps, kind, record) if steps else record


def _apply(steps: Sequence[Step], kind: Any, value: Any) -> Any:
    """Follows the type annotations down the JSON, which is left unchanged."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for option in arguments:
            value = _apply(steps, option, value)
    elif isinstance(value, dict) and isinstance(kind, type) and is_dataclass(kind):
        for step in steps:
            value = step.change(value) if step.class_name == kind.__name__ else value
        types = _field_types(kind)
        return {name: _apply(steps, types.get(name), item) for name, item in value.items()}
    elif isinstance(value, dict) and arguments:
        return {key: _apply(steps, arguments[-1], item) for key, item in value.items()}
    elif isinstance(value, list) and arguments:
        fixed = origin is tuple and ... not in arguments and len(arguments) == len(value)
        kinds = arguments if fixed else arguments[:1] * len(value)
        return [_apply(steps, *pair) for pair in zip(kinds, value, strict=True)]
    return value
