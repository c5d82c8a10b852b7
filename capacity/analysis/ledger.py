"""Ledger arithmetic: every reserved slot-second belongs to exactly one part.

Time is counted in whole seconds, so that the parts add up without rounding.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum

from capacity.core.resources import UPCOMING_STATES, Rate, Reservation
from capacity.wording import money

GONE = "gone"  # the state of a reservation that AWS no longer lists
LAUNCHING = "launching"  # the cause while a pool asks for slots and no rule has found a fault
CANCELLING = "cancelling"  # AWS holds no capacity in this state, and still charges
DAY_SECONDS = 86400


class Part(StrEnum):
    USED = "used"
    BLOCKED = "blocked"
    NEVER_REQUESTED = "never-requested"
    STANDBY = "standby"
    UNOBSERVED = "unobserved"

    @property
    def label(self) -> str:
        return self.replace("-", " ").capitalize()


# Slots, or slot-seconds, by key: a part's name, or "blocked:" and a cause.
Shares = Mapping[str, int]


def part_and_cause(key: str) -> tuple[str, str]:
    part, _, cause = key.partition(":")
    return part, cause


def pool_key(key: str, pool: str) -> str:
    """The key of one pool's share in a part."""
    return f"{key} {pool}"


def key_and_pool(entry: str) -> tuple[str, str]:
    key, _, pool = entry.partition(" ")
    return key, pool


def split(
    reservation: Reservation,
    claims: Iterable[tuple[str, int]] = (),
    wanted: int = 0,
    demand_known: bool = True,
) -> dict[str, int]:
    """Share out the slots that are charged for now.

    `claims` are causes with the idle slots that each answers for, strongest first. `wanted` is how
    many idle slots pools ask for, claimed ones included.
    """
    if reservation.state == CANCELLING and reservation.total:
        return {f"{Part.BLOCKED}:{CANCELLING}": reservation.total}
    if reservation.state != "active":
        return {}
    free = idle = min(max(reservation.free, 0), reservation.total)
    shares = Counter({Part.USED.value: reservation.total - free})
    for cause, slots in claims:
        taken = min(slots, idle)
        shares[f"{Part.BLOCKED}:{cause}"] += taken
        idle -= taken
    launching = min(idle, max(0, wanted - (free - idle)))
    shares[f"{Part.BLOCKED}:{LAUNCHING}"] += launching
    rest = Part.NEVER_REQUESTED if demand_known else Part.UNOBSERVED
    shares[(Part.STANDBY if reservation.standby else rest).value] += idle - launching
    return dict(+shares)


@dataclass(frozen=True)
class Sample:
    """How a reservation stood at one poll."""

    at: datetime
    state: str
    size: int = 0
    shares: Shares = field(default_factory=dict)  # empty while nothing is charged
    starts_at: datetime | None = None
    ends_at: datetime | None = None


@dataclass(frozen=True)
class Stretch:
    start: datetime
    end: datetime
    shares: Shares

    def by_month(self) -> Iterator[tuple[date, dict[str, int]]]:
        """Slot-seconds in each calendar month of UTC, as AWS bills them."""
        start = self.start.astimezone(UTC)
        while start < self.end and self.shares:
            month = start.date().replace(day=1)
            end = min(self.end, month_span(month)[1])
            if seconds := int(end.timestamp()) - int(start.timestamp()):
                yield month, {key: slots * seconds for key, slots in self.shares.items()}
            start = end

    def by_day(self) -> Iterator[tuple[date, int]]:
        """Its seconds on each day of UTC."""
        start, end = int(self.start.timestamp()), int(self.end.timestamp())
        for midnight in range(start - start % DAY_SECONDS, end, DAY_SECONDS):
            if seconds := min(end, midnight + DAY_SECONDS) - max(start, midnight):
                yield datetime.fromtimestamp(midnight, UTC).date(), seconds


def month_span(month: date) -> tuple[datetime, datetime]:
    start = datetime(month.year, month.month, 1, tzinfo=UTC)
    return start, (start + timedelta(days=31)).replace(day=1)


def between(before: Sample, after: Sample, observed: bool) -> Stretch:
    """The time from one sample to the next. What was seen holds until something else is."""

    def within(moment: datetime | None, otherwise: datetime) -> datetime:
        return min(max(moment or otherwise, before.at), after.at)

    end = after.at if after.shares else within(after.ends_at or before.ends_at, after.at)
    if before.shares:
        return Stretch(before.at, end, before.shares if observed else _unobserved(before))
    if after.shares:
        start = within(after.starts_at, after.at)
        return Stretch(start, end, after.shares if observed else _unobserved(after))
    if before.state == "scheduled" and after.state in ("expired", GONE):  # it ran unseen
        return Stretch(within(before.starts_at, after.at), end, _unobserved(before))
    if before.state in (GONE, *UPCOMING_STATES) and _ran_between(before.at, after):
        return Stretch(within(after.starts_at, after.at), end, _unobserved(after))
    return Stretch(before.at, after.at, {})


def _ran_between(since: datetime, after: Sample) -> bool:
    """Whether it began and ended since then, at times that AWS gives."""
    if after.state not in ("expired", "cancelled") or not (after.starts_at and after.ends_at):
        return False
    return since <= after.starts_at < after.ends_at <= after.at


def since_last(sample: Sample, now: datetime) -> Stretch:
    """The time since polls stopped, as far as the last one said that it would be charged for."""
    return between(sample, Sample(now, GONE), observed=False)


def _unobserved(sample: Sample) -> Shares:
    return {Part.UNOBSERVED.value: sample.size} if sample.size else {}


def fee_rate(
    fee: float, size: int, starts_at: datetime | None, ends_at: datetime | None
) -> Rate | None:
    """A Capacity Block's fee, spread evenly over its slots and hours."""
    if not (size and starts_at and ends_at and starts_at < ends_at):
        return None
    slot_hours = size * (ends_at - starts_at) / timedelta(hours=1)
    source = f"Upfront fee of {money(fee)} over {slot_hours:,.0f} slot-hours"
    return Rate(fee / slot_hours, source, estimate=False)


@dataclass(slots=True)
class Amount:
    """Reserved time in three measures. Hours without a price add no dollars, and are counted."""

    hours: float = 0
    gpu_hours: float = 0
    priced_usd: float = 0
    unpriced_hours: float = 0

    def add(self, slot_seconds: int, gpus: int, rate: Rate | None) -> None:
        hours = slot_seconds / 3600
        self.hours += hours
        self.gpu_hours += hours * gpus
        if rate is None:
            self.unpriced_hours += hours
        else:
            self.priced_usd += hours * rate.usd_per_hour

    @classmethod
    def total(cls, amounts: Iterable[Amount]) -> Amount:
        columns = ((a.hours, a.gpu_hours, a.priced_usd, a.unpriced_hours) for a in amounts)
        return cls(*map(sum, zip(*columns, strict=True)))

    def size(self, unit: str) -> float:
        return {"usd": self.priced_usd, "hours": self.hours, "gpu": self.gpu_hours}[unit]

    @property
    def usd(self) -> float | None:
        """None when no hour has a price. With `unpriced_hours`, it is a lower bound."""
        return None if self.unpriced_hours and not self.priced_usd else self.priced_usd
