"""Core dataclasses to plain JSON values and back, for storage."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")

_adapter: Callable[..., TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object) -> Any:
    return _adapter(type(value)).dump_python(value, mode="json")


def from_json(kind: type[T], data: Any) -> T:
    """Unknown keys are ignored and missing ones take defaults, so older records still open."""
    value: T = _adapter(kind).validate_python(data)
    return value
