"""Adds ended stretches to the stored sums."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, date
from typing import Any

from capacity.analysis.ledger import Shares, Stretch, part_and_cause
from dashboard.models import Booking, LedgerMonth, LedgerStretch

BATCH = 500
LONGEST_MONTH = 31


class Closed:
    def __init__(self) -> None:
        self._stretches: list[tuple[int, float, Stretch, Shares]] = []

    def add(self, booking: Booking, list_price: float, stretch: Stretch, by_pool: Shares) -> None:
        if stretch.shares and stretch.start < stretch.end:
            self._stretches.append((booking.pk, list_price, stretch, by_pool))

    def save(self) -> None:
        if not self._stretches:
            return
        first = min(stretch.start for _, _, stretch, _ in self._stretches).astimezone(UTC)
        stored = LedgerMonth.objects.filter(
            booking__in={entry[0] for entry in self._stretches},
            month__gte=first.date().replace(day=1),
        )
        known = {(row.booking_id, row.month, row.list_price): row for row in stored}
        changed: dict[tuple[int, date, float], LedgerMonth] = {}

        def row_of(pk: int, month: date, price: float) -> LedgerMonth:
            key = (pk, month, price)
            if key not in changed:
                row = known.get(key) or LedgerMonth(booking_id=pk, month=month, list_price=price)
                row.pk, changed[key] = None, row
            return changed[key]

        for pk, price, stretch, by_pool in self._stretches:
            for month, seconds in stretch.by_month():
                _add_to(row_of(pk, month, price).slot_seconds, seconds)
            for month, seconds in replace(stretch, shares=by_pool).by_month():
                _add_to(row_of(pk, month, price).pool_seconds, seconds)
            for day, length in stretch.by_day():
                days = row_of(pk, day.replace(day=1), price).days
                for key, slots in stretch.shares.items():
                    of_part = days.setdefault(part_and_cause(key)[0], [0] * LONGEST_MONTH)
                    of_part[day.day - 1] += slots * length
        upsert(LedgerMonth, list(changed.values()), ["booking", "month", "list_price"])
        rows = (
            LedgerStretch(booking_id=pk, list_price=price, **vars(stretch))
            for pk, price, stretch, _ in self._stretches
        )
        LedgerStretch.objects.bulk_create(rows, batch_size=BATCH)


def _add_to(sums: dict[str, int], more: Shares) -> None:
    for key, seconds in more.items():
        sums[key] = sums.get(key, 0) + seconds


def upsert(model: type[Booking | LedgerMonth], rows: list[Any], key: list[str]) -> None:
    columns = [f.name for f in model._meta.fields if f.name not in (*key, "id")]
    model.objects.bulk_create(
        rows, batch_size=BATCH, update_conflicts=True, unique_fields=key, update_fields=columns
    )
