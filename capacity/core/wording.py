"""Small phrases that findings, alerts and reports share."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(items: Iterable[object], limit: int = 6) -> str:
    names = list(dict.fromkeys(str(item) for item in items))
    if len(names) > limit:
        return f"{', '.join(names[:limit])} and {len(names) - limit} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def utc(time: datetime | None) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC") if time else "an unknown time"
