"""Times that were stored under a fast clock lie in the future once the clock is put right."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

TOLERANCE = timedelta(minutes=1)  # hosts that share a database may differ by this much
LONG_JUMP = timedelta(hours=1)  # between two polls, after which the clock is doubted


def bring_back(rows: QuerySet[Any], now: datetime, *columns: str) -> None:
    for column in columns:
        rows.filter(**{f"{column}__gt": now}).update(**{column: now})
