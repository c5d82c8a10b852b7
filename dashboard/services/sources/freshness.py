"""How old the data is, and where it is missing."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import QuerySet

from dashboard.models import PollRun, Scope, Source


@dataclass(frozen=True)
class Freshness:
    scopes: list[Scope]
    now: datetime

    @cached_property
    def ids(self) -> set[int]:
        return {scope.pk for scope in self.scopes}

    @cached_property
    def stale_ids(self) -> set[int]:
        return {scope.pk for scope in self.scopes if scope.is_stale(self.now)}

    @cached_property
    def troubled(self) -> list[Scope]:
        """Those that are stale, or that the latest poll could not read whole."""
        return [
            scope
            for scope in self.scopes
            if scope.pk in self.stale_ids or scope.outcome != PollRun.Outcome.WHOLE
        ]

    @property
    def complete(self) -> bool:
        return bool(self.scopes) and not self.troubled

    @property
    def oldest(self) -> datetime | None:
        """The age of the oldest data in use. None while nothing has been read."""
        return min((s.observed_at for s in self.scopes if s.observed_at), default=None)

    @cached_property
    def counted(self) -> Freshness:
        """The scopes in totals: each account and region once; imports only if nothing is polled."""
        polled = [scope for scope in self.scopes if scope.source.kind != Source.Kind.IMPORT]
        by_trust = sorted(polled or self.scopes, key=lambda scope: scope not in self.troubled)
        once = {(s.source.account_id or s.source.name, s.region): s for s in by_trust}
        return Freshness([scope for scope in self.scopes if scope in once.values()], self.now)

    def counted_in(self, source: str | None) -> Freshness:
        """As `counted`, for one source, which may be an import. An unknown name means all."""
        chosen = [scope for scope in self.scopes if scope.source.name == source]
        return Freshness(chosen or self.scopes, self.now).counted

    @property
    def horizon(self) -> datetime:
        return max((horizon(scope, self.now) for scope in self.scopes), default=self.now)

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(scope.source for scope in self.scopes))


def horizon(scope: Scope, now: datetime) -> datetime:
    """Where the scope's charts end: for imported files, at the time of their data."""
    imported = scope.source.kind == Source.Kind.IMPORT
    return scope.observed_at if imported and scope.observed_at else now


def shown() -> QuerySet[Scope]:
    """A listing is shown only until it works, since it may hide accounts or regions till then."""
    return Scope.with_listings.exclude(region__in=Scope.LISTINGS, outcome=PollRun.Outcome.WHOLE)


def everywhere(now: datetime) -> Freshness:
    scopes = shown().select_related("source").order_by("source__name", "region")
    return Freshness(list(scopes.defer("coverage_json", "not_checked_json", "pending")), now)
