"""Converts dataclasses to versioned JSON for the database, and back.

A class's fields are its schema. `upgrades` lists each change that older values need, and
tests/stored checks the classes against the schemas of every release.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from dashboard.stored import upgrades
from dashboard.stored.records import NOT_STORED

T = TypeVar("T")

VERSION_KEY = "_version"

_adapter: Callable[..., TypeAdapter[Any]] = cache(TypeAdapter)


class StoredValueError(Exception):
    """JSON in the database that does not fit its class."""


def to_json(value: object) -> dict[str, Any]:
    kind = type(value)
    data = _adapter(kind).dump_python(value, mode="json", exclude=NOT_STORED.get(kind))
    return {VERSION_KEY: upgrades.current_version(), **data}


def from_json(kind: type[T], data: dict[str, Any]) -> T:
    """A missing key takes its field's default. Any other difference is an error."""
    data = dict(data)
    version, current = data.pop(VERSION_KEY, upgrades.UNVERSIONED), upgrades.current_version()
    if version > current:
        raise StoredValueError(
            f"A later version of nodegap stored this {kind.__name__} (format {version}; this "
            f"version reads up to {current}). Upgrade nodegap, or restore an earlier backup."
        )
    try:
        value: T = _adapter(kind).validate_python(
            upgrades.upgrade(kind, data, version), extra="forbid"
        )
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in error.errors()[:5])
        raise StoredValueError(
            f"A stored {kind.__name__} (format {version}) cannot be read. {'; '.join(faults)}. "
            "If a later version of nodegap has used this database, upgrade nodegap."
        ) from None
    return value
