"""The rates that a team enters. They price all hours, past ones too, in place of list prices."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal

from capacity.analysis.ledger import fee_rate
from capacity.core.resources import Rate
from capacity.core.snapshot import Snapshot
from dashboard.models import Booking, OwnRate, Scope


class Book:
    def __init__(self) -> None:
        rows = list(OwnRate.objects.all())
        self.fees = {row.subject: float(row.usd) for row in rows if row.kind == OwnRate.Kind.FEE}
        self.hourly = {
            row.subject: Rate(float(row.usd), f"Own rate for {row.subject}", estimate=False)
            for row in rows
            if row.kind == OwnRate.Kind.HOURLY
        }

    def of_reservation(
        self, aws_id: str, size: int, starts_at: datetime | None, ends_at: datetime | None
    ) -> Rate | None:
        if aws_id in self.fees:
            return fee_rate(self.fees[aws_id], size, starts_at, ends_at)
        return self.hourly.get(aws_id)

    def rate_of(self, booking: Booking, list_price: float) -> Rate | None:
        """A Capacity Block has its own fee, which no rate for its type gives."""
        own = self.of_reservation(booking.aws_id, booking.size, booking.starts_at, booking.ends_at)
        if own or (booking.is_block and not list_price):
            return own
        if booking.is_block:  # a training plan, whose fee AWS gives
            return Rate(list_price, booking.list_source, estimate=False)
        listed = Rate(list_price, booking.list_source) if list_price else None
        return self.hourly.get(booking.instance_type, listed)


def set_rate(subject: str, kind: str, usd: Decimal, author: str) -> OwnRate:
    values = {"kind": kind, "usd": usd, "set_by": author}
    return OwnRate.objects.update_or_create(subject=subject, defaults=values)[0]


def remove_rate(rate: OwnRate) -> None:
    rate.delete()


def apply(scope: Scope, snapshot: Snapshot) -> None:
    """Put the team's rates, which hold in every scope, into `snapshot.own_rates`."""
    book = Book()
    snapshot.own_rates.update(book.hourly)
    for r in snapshot.reservations.values():
        if rate := book.of_reservation(r.id, r.total, r.starts_at, r.ends_at):
            snapshot.own_rates[r.id] = rate
