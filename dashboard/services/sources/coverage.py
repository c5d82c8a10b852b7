"""Source health: the fetch status of each resource type in each account and region."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import QuerySet

from capacity.analysis.health import POOL_DATA
from capacity.aws_calls import RESOURCE_TYPES
from capacity.core.coverage import (
    BEYOND_AWS,
    NOT_READ,
    FetchStatus,
    ResourceType,
    Status,
)
from dashboard.models import PollRun, Scope
from dashboard.services.sources import freshness

FRESH, STALE, WAITING = "fresh", "stale", "waiting"
FAULTS = (Status.EXPIRED, Status.DENIED, Status.FAILED, Status.THROTTLED, Status.PARTIAL)
STATES = (*(fault.value for fault in FAULTS), STALE, WAITING, FRESH)  # worst first


@dataclass(frozen=True)
class Cell:
    kind: ResourceType
    reading: FetchStatus
    state: str  # one of STATES, or "absent"

    @property
    def label(self) -> str:
        return label(self.kind)

    @property
    def optional(self) -> bool:
        return self.kind.optional

    @property
    def faulty(self) -> bool:
        return self.reading.status in FAULTS


@dataclass(frozen=True)
class ScopeHealth:
    scope: Scope
    now: datetime

    @property
    def overdue(self) -> bool:
        """No recent poll was attempted, so the stored statuses are out of date."""
        return self.now - (self.scope.polled_at or self.scope.created_at) > Scope.longest_silence()

    @cached_property
    def cells(self) -> list[Cell]:
        coverage, read = self.scope.coverage, STALE if self.overdue else FRESH
        readings = dict.fromkeys(RESOURCE_TYPES, NOT_READ) | coverage
        return [Cell(kind, r, read if r.ok else r.status.value) for kind, r in readings.items()]

    @cached_property
    def state(self) -> str:
        """The worst among the kinds that a diagnosis needs."""
        if not self.scope.polled_at:
            return STALE if self.overdue else WAITING
        states = {cell.state for cell in self.cells if not cell.optional}
        absent = any(self.cell(kind).state == Status.ABSENT for kind in POOL_DATA)
        if absent and not self.scope.is_listing:
            states.add(Status.PARTIAL.value)
        return next(state for state in STATES if state in states)

    @property
    def lacking(self) -> list[str]:
        """The optional resource types that could not be read."""
        return [cell.label for cell in self.cells if cell.optional and cell.faulty]

    def cell(self, kind: ResourceType) -> Cell:
        return next(cell for cell in self.cells if cell.kind is kind)

    def has_fresh(self, kind: ResourceType) -> bool:
        return self.cell(kind).state == FRESH


@dataclass(frozen=True)
class Fault:
    """One cause of failure in one source, with the regions and resource types it affects."""

    state: str
    hits: list[tuple[Scope, Cell]]

    @property
    def scope(self) -> Scope:
        return self.hits[0][0]

    @property
    def regions(self) -> list[str]:
        return sorted({scope.region for scope, _ in self.hits})

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(cell.label for _, cell in self.hits))

    @property
    def actions(self) -> list[str]:
        return sorted({c.reading.action for _, c in self.hits if c.kind not in BEYOND_AWS} - {""})

    @property
    def since(self) -> datetime | None:
        times = (scope.failing_since for scope, _ in self.hits if scope.failing_since)
        return None if self.optional else min(times, default=None)

    @property
    def details(self) -> list[str]:
        """AWS's words, or for an expired login the command that renews it."""
        return list(dict.fromkeys(c.reading.detail for _, c in self.hits if c.reading.detail))

    @property
    def optional(self) -> bool:
        return all(cell.optional for _, cell in self.hits)


def label(kind: ResourceType) -> str:
    return kind.noun[0].upper() + kind.noun[1:]


def scopes() -> QuerySet[Scope]:
    rows = freshness.shown().select_related("source").defer("not_checked_json", "pending")
    return rows.order_by("source__name", "region")


def listings_with_gaps() -> QuerySet[Scope]:
    """Those that worked, but for optional data. `scopes` has those that did not."""
    rows = Scope.with_listings.filter(region__in=Scope.LISTINGS, outcome=PollRun.Outcome.WHOLE)
    return rows.exclude(problem="").select_related("source")


def survey(rows: Iterable[Scope], now: datetime) -> list[ScopeHealth]:
    return [ScopeHealth(scope, now) for scope in rows]


def faults(surveyed: Iterable[ScopeHealth]) -> list[Fault]:
    """Faults that affect required data come first."""
    hits = defaultdict(list)
    for health in surveyed:
        for cell in (cell for cell in health.cells if cell.faulty):
            hits[cell.state, health.scope.source_id, _cause(cell)].append((health.scope, cell))
    found = [Fault(state, same) for (state, _, _), same in hits.items()]
    return sorted(found, key=lambda fault: (fault.optional, STATES.index(fault.state)))


def _cause(cell: Cell) -> str:
    """Denials are grouped, since one policy fixes them. Other failures go by their text."""
    if cell.kind in BEYOND_AWS:
        return f"{cell.kind}: {cell.reading.detail}"
    return cell.reading.detail if cell.state in (Status.FAILED, Status.PARTIAL) else ""
