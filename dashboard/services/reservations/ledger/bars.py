"""The ledger's parts by the hour, the day or the month, in one unit."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache
from itertools import accumulate, pairwise
from typing import Literal

from django.conf import settings

from capacity.analysis.ledger import Amount, Part, Stretch, month_span
from capacity.core.resources import Rate
from dashboard.models import Booking, LedgerMonth, LedgerStretch
from dashboard.services import bulk
from dashboard.services.reservations import rates
from dashboard.services.reservations.ledger.reading import Tally, open_stretches
from dashboard.services.sources.freshness import Freshness

Period = Literal["hour", "day", "month"]
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
LONGEST_BY_HOUR, LONGEST_BY_DAY = 4 * DAY, 125 * DAY


@dataclass(frozen=True)
class Bars:
    period: Period
    edges: list[datetime]  # one more than there are bars
    parts: dict[Part, list[float]]
    undated_hours: float = 0  # booked by version 0.1.0, which kept only months; not in the bars


def over_time(
    tally: Tally, seen: Freshness, unit: str, span: tuple[datetime, datetime], *, zoomed: bool
) -> Bars:
    """The bars add up to the tally, unless the reader has zoomed in."""
    start, end = span
    if end - start > LONGEST_BY_DAY:
        return _by_month(tally, unit, start, end)
    kept_since = seen.now - timedelta(days=settings.RETENTION_DAYS)
    hourly = end - start <= LONGEST_BY_HOUR and start >= kept_since
    bins = _Bins(tally, unit, _edges("hour" if hourly else "day", start, end))
    undated = bins.read_months(add=not hourly)
    if undated and not zoomed:
        return _by_month(tally, unit, start, end)
    if hourly:
        bins.read_stretches()
    for booking in bins.bookings.values():
        for stretch in open_stretches(booking, seen):
            bins.add(booking.pk, booking.list_price, stretch)
    return Bars("hour" if hourly else "day", bins.edges, bins.sums(), undated / 3600)


def _edges(period: Period, start: datetime, end: datetime) -> list[datetime]:
    first = start.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    if period != "hour":
        first = first.replace(hour=0, day=1 if period == "month" else first.day)
    edges = [first]
    while edges[-1] < end or len(edges) < 2:
        last = edges[-1]
        edges.append({"hour": last + HOUR, "day": last + DAY}.get(period) or month_span(last)[1])
    return edges


def _of_a_second(booking: Booking, rate: Rate | None, unit: str) -> float:
    amount = Amount()
    amount.add(1, booking.gpus_per_node, rate)
    return amount.size(unit)


def _by_month(tally: Tally, unit: str, start: datetime, end: datetime) -> Bars:
    edges, months = _edges("month", start, end), tally.by(lambda line: line.month)
    rows = [months.get(edge.date(), Tally()) for edge in edges[:-1]]
    return Bars("month", edges, {part: [r.of(part).size(unit) for r in rows] for part in Part})


class _Bins:
    def __init__(self, tally: Tally, unit: str, edges: list[datetime]) -> None:
        self.edges, self._times = edges, [int(edge.timestamp()) for edge in edges]
        self.bookings = bookings = {line.booking.pk: line.booking for line in tally.lines}
        self._sums = {part.value: [0.0] * len(edges) for part in Part}
        # Changes of the amount for each second, so that a long stretch touches only two bins.
        self._changes = {part.value: [0.0] * len(edges) for part in Part}
        own = rates.Book()

        def weight(pk: int, price: float) -> float:
            booking = bookings[pk]  # through `self`, this would make a reference cycle
            rate = own.rate_of(booking, price or booking.list_price) if unit == "usd" else None
            return _of_a_second(booking, rate, unit)

        self._weight = cache(weight)

    def add(self, pk: int, price: float, stretch: Stretch) -> None:
        times = self._times
        for moment, sign in ((stretch.start, 1), (stretch.end, -1)):
            at = min(max(int(moment.timestamp()), times[0]), times[-1])
            if (after := bisect_right(times, at)) < len(times):
                for key, slots in stretch.shares.items():
                    part, amount = key.partition(":")[0], sign * slots * self._weight(pk, price)
                    self._sums[part][after - 1] += amount * (times[after] - at)
                    self._changes[part][after] += amount

    def read_stretches(self) -> None:
        rows = LedgerStretch.objects.filter(end__gt=self.edges[0], start__lt=self.edges[-1])
        columns = ("booking", "list_price", "start", "end", "shares")
        for pk, price, *stretch in bulk.values_list(rows, *columns):
            if pk in self.bookings:
                self.add(pk, price, Stretch(*stretch))

    def read_months(self, *, add: bool) -> int:
        """Returns the slot-seconds that have no day."""
        first, undated = self.edges[0].date(), 0
        last = (self.edges[-1] - HOUR).date()
        rows = LedgerMonth.objects.filter(month__range=(first.replace(day=1), last))
        alike: dict[tuple[date, str, float], list[list[int]]] = defaultdict(list)
        columns = ("booking", "month", "list_price", "slot_seconds", "days")
        for pk, month, price, slot_seconds, days in bulk.values_list(rows, *columns):
            if pk in self.bookings:
                undated += sum(slot_seconds.values())
                for part, seconds in days.items():
                    alike[month, part, self._weight(pk, price)].append(seconds)
        for (month, part, weight), lists in alike.items():
            by_day = list(map(sum, zip(*lists, strict=True)))
            undated -= sum(by_day)
            if add:
                self._add_days(part, (month - first).days, weight, by_day)
        return undated

    def _add_days(self, part: str, offset: int, weight: float, seconds: Iterable[int]) -> None:
        for index, amount in enumerate(seconds, offset):
            if 0 <= index < len(self.edges):
                self._sums[part][index] += amount * weight

    def sums(self) -> dict[Part, list[float]]:
        lengths = [right - left for left, right in pairwise(self._times)]
        return {
            part: [
                max(0.0, round(partial + held * length, 6))
                for partial, held, length in zip(
                    self._sums[part], accumulate(self._changes[part]), lengths, strict=False
                )
            ]
            for part in Part
        }
