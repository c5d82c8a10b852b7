"""Reads the ledger, in a number of queries that does not grow with it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

from django.db.models import F, Min, OuterRef, Q, Subquery

from capacity.analysis import ledger
from capacity.analysis.ledger import Amount, Shares
from capacity.core.resources import Rate
from dashboard.models import Booking, LedgerMonth, ObservedSpan, Scope, Source
from dashboard.services import bulk
from dashboard.services.reservations import rates
from dashboard.services.reservations.ledger import tags
from dashboard.services.sources import freshness

K = TypeVar("K", bound=Hashable)


class Line(NamedTuple):
    """One reservation in one month at one rate."""

    booking: Booking
    month: date
    rate: Rate | None
    slot_seconds: Shares
    tag_value: str = ""


@dataclass
class Tally:
    """The sum of some lines. Sums are worked out when they are asked for."""

    lines: list[Line] = field(default_factory=list)

    @cached_property
    def by_key(self) -> dict[str, Amount]:
        sums: dict[str, Amount] = defaultdict(Amount)
        for booking, _, rate, slot_seconds, _ in self.lines:
            for key, seconds in slot_seconds.items():
                sums[key].add(seconds, booking.gpus_per_node, rate)
        return sums

    @cached_property
    def _by_part(self) -> dict[str, Amount]:
        amounts = defaultdict(list)
        for key, amount in self.by_key.items():
            amounts[ledger.part_and_cause(key)[0]].append(amount)
        return {part: Amount.total(alike) for part, alike in amounts.items()}

    def of(self, part: str) -> Amount:
        return self._by_part.get(part) or Amount()

    def once(self, *parts: str) -> Amount:
        """Their sum. It keeps nothing, which matters when sorting hundreds of tallies."""
        amount = Amount()
        for booking, _, rate, slot_seconds, _ in self.lines:
            seconds = sum([n for key, n in slot_seconds.items() if key.startswith(parts)])
            amount.add(seconds, booking.gpus_per_node, rate)
        return amount

    @cached_property
    def reserved(self) -> Amount:
        return Amount.total(self.by_key.values())

    @property
    def causes(self) -> list[tuple[str, Amount]]:
        named = [(ledger.part_and_cause(key)[1], amount) for key, amount in self.by_key.items()]
        blocked = (entry for entry in named if entry[0])
        return sorted(blocked, key=lambda entry: (-entry[1].priced_usd, -entry[1].hours))

    @cached_property
    def rates(self) -> list[Rate | None]:
        # Hashing a rate is slow, and many lines hold the same one.
        return list(dict.fromkeys({id(line.rate): line.rate for line in self.lines}.values()))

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


def read(
    seen: freshness.Freshness, which: Q | None = None, tag: str = "", only: date | None = None
) -> Tally:
    """It runs to each reservation's latest poll, and on to now where polls have stopped.

    With a tag, each line belongs to one value of that tag. `only` is the one month to read.
    """
    chosen = Booking.objects.filter(which or Q())
    # Months first: a poll between the two queries can then hide hours briefly, but not double them.
    months = LedgerMonth.objects.filter(booking__in=chosen)
    months = months.filter(month=only) if only else months
    columns = ("booking", "month", "list_price", "slot_seconds", *(["pool_seconds"] * bool(tag)))
    stored = bulk.values_list(months, *columns)
    unused = ("tag_keys",) if tag else ("tag_keys", "tags", "pool_tags", "pool_shares")
    bookings = {booking.pk: booking for booking in chosen.defer(*unused)}
    own = rates.Book()
    rate_of = cache(lambda pk, price: own.rate_of(bookings[pk], price))
    lines: dict[tuple[int, date, float, str], Line] = {}
    for pk, month, price, seconds, *by_pool in chain(stored, _open(bookings.values(), seen, tag)):
        if (booking := bookings.get(pk)) and only in (None, month):
            price = price or booking.list_price
            groups = tags.split(booking, tag, seconds, *by_pool) if tag else {"": seconds}
            for value, shares in groups.items():
                if earlier := lines.get((pk, month, price, value)):
                    before = earlier.slot_seconds
                    shares = {**before, **{k: n + before.get(k, 0) for k, n in shares.items()}}
                lines[pk, month, price, value] = Line(
                    booking, month, rate_of(pk, price), shares, value
                )
    return Tally(list(lines.values()))


def choices(now: datetime) -> tuple[set[date], set[str]]:
    """The months since the ledger began, and the accounts that own its reservations."""
    firsts = dict(Booking.objects.values_list("account_id").annotate(Min("opened_at")))
    ever = ledger.Stretch(min(firsts.values(), default=now), now, {"any": 1})
    return {month for month, _ in ever.by_month()}, set(firsts)


def open_stretches(booking: Booking, seen: freshness.Freshness) -> list[ledger.Stretch]:
    """The time that its months do not hold yet."""
    overdue = seen.now - booking.seen_at > Scope.longest_silence()
    if overdue and booking.keeper_id in seen.ids:
        return [booking.open_stretch, ledger.since_last(booking.sample, seen.now)]
    return [booking.open_stretch]


def _open(
    bookings: Iterable[Booking], seen: freshness.Freshness, tag: str
) -> Iterator[tuple[int, date, float, Shares, Shares]]:
    for booking in bookings:
        by_pool = {}
        if tag:
            by_pool = dict(replace(booking.open_stretch, shares=booking.pool_shares).by_month())
        for stretch in open_stretches(booking, seen):
            for month, seconds in stretch.by_month():  # the stretch with pools comes first
                yield booking.pk, month, booking.list_price, seconds, by_pool.pop(month, {})


def has_gaps(scopes: Collection[Scope], start: datetime, end: datetime) -> bool:
    """In a gap between polls, a reservation may have been resized, or have come and gone."""
    spans = ObservedSpan.objects.filter(scope__in=scopes, of=ObservedSpan.Of.RESERVATIONS)
    earlier = spans.filter(scope=OuterRef("scope"), start__lt=OuterRef("start"))
    before = Subquery(earlier.order_by("-start").values("end")[:1])
    return spans.filter(start__gt=start).alias(before=before).filter(before__lt=end).exists()


def search(words: list[str], names: dict[str, str]) -> set[int]:
    """The bookings that hold every word, given in lower case. `names` are those of accounts."""
    fields = ("account_id", "aws_id", "instance_type", "region", "tags__Name")
    texts = {
        pk: " ".join(map(str, filter(None, (names.get(values[0]), *values)))).lower()
        for pk, *values in Booking.objects.values_list("pk", *fields)
    }
    return {pk for pk, text in texts.items() if all(word in text for word in words)}


def account_names() -> dict[str, str]:
    """Watched sources come last, so that their names win."""
    sources = Source.with_removed.filter(role_name="").exclude(account_id="")
    sources = sources.exclude(kind=Source.Kind.IMPORT)
    in_order = sources.order_by(F("removed_at").asc(nulls_last=True))
    return dict(in_order.values_list("account_id", "name"))
