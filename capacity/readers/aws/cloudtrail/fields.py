"""CloudTrail logs EC2's calls as converted XML, whose shapes depend on the values."""

from __future__ import annotations

from typing import Any

from capacity.storable import LARGEST_COUNT


def part(value: Any, *path: str) -> Any:
    """The value at a path of keys, whatever their case. An empty element is "" or {}."""
    for name in path:
        if not isinstance(value, dict):
            return None
        lower = name.lower()
        value = value.get(name) or next((v for k, v in value.items() if k.lower() == lower), None)
    return None if value in ("", {}) else value


def items(value: Any, *path: str) -> list[Any]:
    """A repeated element is a list only when there are several."""
    found = part(value, *path)
    return [] if found is None else found if isinstance(found, list) else [found]


def text(value: Any, *path: str) -> str | None:
    """Digits are logged as a number, in tag values and versions too."""
    found = part(value, *path)
    if isinstance(found, bool):
        return str(found).lower()
    return None if found is None or isinstance(found, dict | list) else str(found)


def number(value: Any, *path: str) -> float | None:
    """A rejected call is logged with whatever its caller sent, so this may be anything."""
    try:
        found = float(text(value, *path) or "")
    except ValueError:
        return None
    return found if 0 <= found <= LARGEST_COUNT else None


def is_omitted(value: Any) -> bool:
    """CloudTrail drops a request or a response of over 100 KB."""
    return not isinstance(value, dict) or "omitted" in value


def instance_tags(specifications: list[Any], list_name: str) -> dict[str, str]:
    return {
        key: text(tag, "value") or ""
        for specification in specifications
        if text(specification, "resourceType") == "instance"
        for tag in items(specification, list_name)
        if (key := text(tag, "key"))
    }
