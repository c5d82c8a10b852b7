"""Looks into parsed JSON or YAML whose shape cannot be trusted."""

from __future__ import annotations

from typing import Any


def dig(value: Any, *path: str) -> Any:
    """None where a key is missing or its parent is not a mapping."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
