"""Reads the ledger, in a number of queries that does not grow with it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from django.db.models import F, Q

from capacity.analysis import ledger
from capacity.analysis.ledger import Amount, Shares
from capacity.core.resources import Rate
from dashboard.models import Booking, LedgerMonth, Scope, Source
from dashboard.services.reservations import rates
from dashboard.services.sources import freshness

K = TypeVar("K", bound=Hashable)


class Line(NamedTuple):
    """One reservation in one month at one rate."""

    booking: Booking
    month: date
    rate: Rate | None
    slot_seconds: Shares


@dataclass
class Tally:
    """The sum of some lines. Sums are worked out when they are asked for."""

    lines: list[Line] = field(default_factory=list)

    @cached_property
    def by_key(self) -> dict[str, Amount]:
        sums: dict[str, Amount] = defaultdict(Amount)
        for booking, _, rate, slot_seconds in self.lines:
            for key, seconds in slot_seconds.items():
                sums[key].add(seconds, booking.gpus_per_node, rate)
        return sums

    def of(self, *parts: str) -> Amount:
        return Amount.total(amount for key, amount in self.by_key.items() if key.startswith(parts))

    def once(self, *parts: str) -> Amount:
        """As `of`, but it keeps nothing, which matters when sorting hundreds of tallies."""
        amount = Amount()
        for booking, _, rate, slot_seconds in self.lines:
            seconds = sum([n for key, n in slot_seconds.items() if key.startswith(parts)])
            amount.add(seconds, booking.gpus_per_node, rate)
        return amount

    @property
    def reserved(self) -> Amount:
        return Amount.total(self.by_key.values())

    @property
    def causes(self) -> list[tuple[str, Amount]]:
        named = [(ledger.part_and_cause(key)[1], amount) for key, amount in self.by_key.items()]
        blocked = (entry for entry in named if entry[0])
        return sorted(blocked, key=lambda entry: (-entry[1].priced_usd, -entry[1].hours))

    @cached_property
    def rates(self) -> list[Rate | None]:
        return list(dict.fromkeys(line.rate for line in self.lines))

    @property
    def estimate(self) -> bool:
        return any(rate and rate.estimate for rate in self.rates)

    def by(self, key: Callable[[Line], K]) -> dict[K, Tally]:
        groups: dict[K, Tally] = defaultdict(Tally)
        for line in self.lines:
            groups[key(line)].lines.append(line)
        return dict(groups)


def data_freshness(now: datetime) -> freshness.Freshness:
    """The freshness of the scopes that feed the ledger."""
    scopes = freshness.everywhere(now).scopes
    return freshness.Freshness([s for s in scopes if s.source.kind != Source.Kind.IMPORT], now)


def read(seen: freshness.Freshness, which: Q | None = None) -> Tally:
    """It runs to each reservation's latest poll, and on to now where polls have stopped."""
    chosen = Booking.objects.filter(which or Q())
    # Months first: a poll between the two queries can then hide hours briefly, but not double them.
    months = LedgerMonth.objects.filter(booking__in=chosen)
    stored = list(months.values_list("booking", "month", "list_price", "slot_seconds"))
    bookings = {booking.pk: booking for booking in chosen}
    watched = {scope.pk for scope in seen.scopes}
    own = rates.Book()
    rate_of = cache(lambda pk, price: own.rate_of(bookings[pk], price))
    lines: dict[tuple[int, date, float], Line] = {}
    for pk, month, price, slot_seconds in chain(
        stored, _open(bookings.values(), watched, seen.now)
    ):
        if booking := bookings.get(pk):
            key = (pk, month, price or booking.list_price)
            if earlier := lines.get(key):
                for part, seconds in earlier.slot_seconds.items():
                    slot_seconds[part] = slot_seconds.get(part, 0) + seconds
            lines[key] = Line(booking, month, rate_of(pk, key[2]), slot_seconds)
    return Tally(list(lines.values()))


def _open(
    bookings: Iterable[Booking], watched: set[int], now: datetime
) -> Iterator[tuple[int, date, float, dict[str, int]]]:
    overdue = now - Scope.longest_silence()
    for booking in bookings:
        stretches = [booking.open_stretch]
        if booking.keeper_id in watched and booking.seen_at < overdue:
            stretches.append(ledger.since_last(booking.sample, now))
        for stretch in stretches:
            for month, slot_seconds in stretch.by_month():
                yield booking.pk, month, booking.list_price, slot_seconds


def account_names() -> dict[str, str]:
    """Watched sources come last, so that their names win."""
    sources = Source.with_removed.filter(role_name="").exclude(account_id="")
    sources = sources.exclude(kind=Source.Kind.IMPORT)
    in_order = sources.order_by(F("removed_at").asc(nulls_last=True))
    return dict(in_order.values_list("account_id", "name"))
