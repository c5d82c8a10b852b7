"""Launch outcomes by instance type and zone over time, from every watched account."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db.models import Case, CharField, F, Q, QuerySet, Sum, Value, When

from dashboard.models import LaunchCount, Scope

MOST_COLUMNS = 96
WIDTHS = (1, 2, 3, 6, 12, 24, 36, 72, 144, 288)  # in stored periods: 5 minutes to a day
COUNTS = ("launched", "reserved", "no_capacity", "other_failures")
SUMS = {f"all_{name}": Sum(name) for name in COUNTS}


class Outcomes(NamedTuple):
    launched: int  # instances
    reserved: int  # those of them that went into a reservation
    no_capacity: int  # failed attempts
    other_failures: int


class Row(NamedTuple):
    instance_type: str
    zone: str
    total: Outcomes
    cells: list[Outcomes | None]  # None: no launch was recorded


class Grid:
    """Whole columns that cover a range of time."""

    def __init__(self, start: datetime, end: datetime) -> None:
        first, last = (int(at.timestamp()) // LaunchCount.SECONDS for at in (start, end))
        needed = (last - first) / MOST_COLUMNS
        in_days = WIDTHS[-1] * (1 + int(needed // WIDTHS[-1]))
        self.width = next((width for width in WIDTHS if width >= needed), in_days)
        self.periods = range(first - first % self.width, last + 1, self.width)
        bounds = (*self.periods, self.periods[-1] + self.width)
        self.edges = [datetime.fromtimestamp(n * LaunchCount.SECONDS, UTC) for n in bounds]

    def counts(self, scopes: Sequence[Scope]) -> QuerySet[LaunchCount]:
        """Each with `zone`, which names the region where AWS named no zone."""
        zone = Case(
            When(zone_id="", then=F("scope__region")), default="zone_id", output_field=CharField()
        )
        within = Q(period__gte=self.periods[0], period__lt=self.periods[-1] + self.width)
        return LaunchCount.objects.filter(within, scope__in=scopes).annotate(zone=zone)

    def rows(self, counts: QuerySet[Any], totals: Sequence[Any]) -> list[Row]:
        """`totals` is a page of what `totals` gave."""
        rows = {
            t[:2]: Row(t[0], t[1], Outcomes(*t[2:]), [None] * len(self.periods)) for t in totals
        }
        column = (F("period") - Value(self.periods[0])) / Value(self.width)
        cells = counts.filter(instance_type__in={name for name, _ in rows}).annotate(column=column)
        grouped = cells.order_by().values_list("instance_type", "zone", "column")
        for name, zone, index, *sums in grouped.annotate(**SUMS):
            if row := rows.get((name, zone)):
                row.cells[index] = Outcomes(*sums)
        return list(rows.values())


def totals(counts: QuerySet[Any]) -> list[Any]:
    """Type, zone and outcomes. Types with the most failures come first, each with all its zones."""
    rows = list(counts.order_by().values_list("instance_type", "zone").annotate(**SUMS))
    weights: dict[str, tuple[int, ...]] = {}
    for name, _, launched, _, no_capacity, other in rows:
        weights[name] = min(weights.get(name, (0, 0, 0)), (-no_capacity, -other, -launched))
    return sorted(rows, key=lambda row: (weights[row[0]], row[:2]))
