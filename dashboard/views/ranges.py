"""The span of time that a chart shows, kept in the URL as `range`, or as `from` and `to`."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.http import HttpRequest
from django.utils import timezone

HOURS = {"1h": 1, "6h": 6, "24h": 24, "3d": 72, "7d": 168, "30d": 720, "90d": 2160}
NARROWEST, WIDEST = timedelta(minutes=1), timedelta(days=3660)
YEARS = range(2000, 3000)


@dataclass(frozen=True)
class TimeRange:
    """Name it `range` for components/ranges.html."""

    key: str
    start: datetime
    end: datetime
    choices: tuple[str, ...] = tuple(HOURS)
    zoomed: bool = False


def chosen_range(
    request: HttpRequest, default: str = "24h", end: datetime | None = None
) -> TimeRange:
    key = request.GET.get("range", "")
    key = key if key in HOURS else default
    end = end or timezone.now()
    if (zoom := chosen_zoom(request)) and zoom[0] < end:
        return TimeRange(key, zoom[0], min(zoom[1], end), zoomed=True)
    return TimeRange(key, end - timedelta(hours=HOURS[key]), end)


def chosen_zoom(request: HttpRequest) -> tuple[datetime, datetime] | None:
    """Times without an offset are in UTC. A pair that means nothing is ignored."""
    try:
        given = [datetime.fromisoformat(request.GET.get(name, "")) for name in ("from", "to")]
    except ValueError:
        return None
    start, end = (at if at.tzinfo else at.replace(tzinfo=UTC) for at in given)
    if start.year not in YEARS or end.year not in YEARS or not timedelta() < end - start < WIDEST:
        return None
    return start.astimezone(UTC), max(end, start + NARROWEST).astimezone(UTC)
