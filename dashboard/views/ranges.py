"""The span of time that a chart shows, kept in the URL as `range`."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.http import HttpRequest
from django.utils import timezone

HOURS = {"1h": 1, "6h": 6, "24h": 24, "3d": 72, "7d": 168, "30d": 720, "90d": 2160}


@dataclass(frozen=True)
class TimeRange:
    """Name it `range` for components/ranges.html."""

    key: str
    start: datetime
    end: datetime
    choices: tuple[str, ...] = tuple(HOURS)


def chosen_range(
    request: HttpRequest, default: str = "24h", end: datetime | None = None
) -> TimeRange:
    key = request.GET.get("range", "")
    key = key if key in HOURS else default
    end = end or timezone.now()
    return TimeRange(key, end - timedelta(hours=HOURS[key]), end)
