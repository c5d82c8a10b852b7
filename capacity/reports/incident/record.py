"""All that a report says. Every format is made from this alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from capacity.core.attempts import LaunchAttempt
from capacity.core.findings import Finding, NotChecked, RuledOut
from capacity.core.resources import Rate, Reservation, SubnetOrZone

CHANGED = "changed"  # the kind of event for a change to a pool or a reservation


class Basis(StrEnum):
    """How a time is known."""

    OBSERVED = "observed"
    RECONSTRUCTED = "reconstructed"  # from scaling activities
    NOT_OBSERVED = "not-observed"


@dataclass(frozen=True)
class Counts:
    """In the pool's own unit. None is "not known", which is never zero."""

    requested: int | None = None
    obtained: int | None = None
    reserved: int | None = None
    ready: int | None = None


@dataclass(frozen=True)
class Period:
    """A time in which nothing changed. It has no length if a single poll saw it."""

    start: datetime
    end: datetime
    basis: Basis
    counts: Counts = field(default_factory=Counts)
    nodes_missing: int | None = None
    idle_slots: int = 0
    usd_per_hour: float | None = None
    in_trouble: bool = False


@dataclass(frozen=True)
class Event:
    at: datetime
    kind: str
    text: str = ""
    author: str = ""
    rule: str = ""
    counts: Counts = field(default_factory=Counts)


@dataclass(frozen=True)
class Totals:
    node_hours: float | None  # None: the subject has no node count
    gpu_hours: float | None
    usd: float | None  # None: not known
    usd_complete: bool


@dataclass(frozen=True)
class Report:
    id: int
    subject: str
    source: str
    account: str
    region: str
    generated_at: datetime
    start: datetime
    end: datetime  # of an open incident, when the report was made
    evidence_at: datetime  # the latest poll that showed the error
    ending: str  # empty while it is open
    clear_since: datetime | None
    counts: Counts  # at `evidence_at`
    unit: str
    totals: Totals
    rate: Rate | None
    periods: tuple[Period, ...]  # in order, from a little before `start` to a little after `end`
    events: tuple[Event, ...]
    cause: Finding
    other_findings: tuple[Finding, ...] = ()
    ruled_out: tuple[RuledOut, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
    failed_launches: tuple[LaunchAttempt, ...] = ()  # the latest ones, newest first
    reservation: Reservation | None = None
    instance_types: tuple[str, ...] = ()
    places: tuple[SubnetOrZone, ...] = ()
    group: str = ""
    placement_groups: tuple[str, ...] = ()
    titles: dict[str, str] = field(default_factory=dict)  # of rules, by id
    redacted: bool = False
    demo: bool = False

    def title(self, rule: str) -> str:
        return self.titles.get(rule, rule)

    def spans(self, basis: Basis) -> list[tuple[datetime, datetime]]:
        """The parts of the incident that are known in this way, with neighbours joined."""
        spans: list[tuple[datetime, datetime]] = []
        for period in self.periods:
            start, end = max(period.start, self.start), min(period.end, self.end)
            if period.basis is basis and start < end:
                joins = spans and spans[-1][1] == start
                spans.append((spans.pop()[0] if joins else start, end))
        return spans

    @property
    def unseen_since(self) -> datetime | None:
        """Set for an open incident whose present state nobody knows."""
        last = self.periods[-1]
        return last.start if not self.ending and last.basis is Basis.NOT_OBSERVED else None

    @property
    def known_until(self) -> datetime:
        return max(self.start, self.unseen_since or self.end)
