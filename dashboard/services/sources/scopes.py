"""Starts and ends the watch on a source's regions, so that each account and region is read once.

Where two sources name one account and region, one scope is polled and the other is its duplicate,
which is hidden like a removed one. The polled scope holds the incidents and the history, so it is
handed to the other source when its own goes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.models import (
    Finding,
    Incident,
    IncidentEvent,
    LastSettings,
    Pool,
    Reservation,
    Scope,
    ScopeData,
    Source,
)


def wanted() -> QuerySet[Scope]:
    """Every scope that a source asks for, with listings and duplicates."""
    return Scope.with_removed.filter(Q(removed_at=None) | Q(duplicate_of__isnull=False))


def wanted_by(source: Source) -> QuerySet[Scope]:
    return wanted().filter(source=source)


def duplicates() -> QuerySet[Scope]:
    rows = Scope.with_removed.exclude(duplicate_of=None)
    return rows.select_related("source", "duplicate_of__source").order_by("pk")


def duplicates_of(scope: Scope) -> QuerySet[Scope]:
    return duplicates().filter(duplicate_of=scope)


def polled_twin(scope: Scope) -> Scope | None:
    """An older scope of the same account and region that needs its own poll for its clusters."""
    account = Source.with_removed.filter(pk=scope.source_id).exclude(account_id="")
    older = Scope.objects.filter(region=scope.region, source__kind=Source.Kind.AWS, pk__lt=scope.pk)
    return older.filter(source__account_id__in=account.values("account_id")).first()


def watch(source: Source, regions: Collection[str]) -> None:
    """Those that are not watched yet are due at once."""
    for region in sorted(set(regions) - set(wanted_by(source).values_list("region", flat=True))):
        due: dict[str, object] = {
            "removed_at": None,
            "next_poll_at": timezone.now(),
            "queued_until": None,
        }
        due["aliases"] = [source.organization.name] if source.organization else []
        Scope.with_removed.update_or_create(due, source=source, region=region)
        deduplicate(source.account_id, region)


def unwatch(scopes: Iterable[Scope], reason: str) -> None:
    """The reason is a sentence for the incidents that this ends."""
    for scope in list(scopes):
        account_id = scope.source.account_id
        if heir := duplicates_of(scope).first():
            _swap_sources(scope, heir)
            scope = heir
        _end(scope, reason)
        deduplicate(account_id, scope.region)


@transaction.atomic
def deduplicate(account_id: str, region: str) -> None:
    if not account_id or region in Scope.LISTINGS:
        return
    same = wanted().filter(
        region=region, source__account_id=account_id, source__kind=Source.Kind.AWS
    )
    locked = same.select_related("source").select_for_update(of=("self",), no_key=True)
    polled: dict[Scope, list[Scope]] = {}
    for scope in sorted(
        locked.order_by("pk"), key=lambda s: (bool(s.removed_at), not s.observed_at)
    ):
        twin = next((other for other in polled if _one_can_serve_both(scope, other)), None)
        if twin is None:
            polled[scope] = []
            continue
        if _extras(scope) > _extras(twin):
            _swap_sources(twin, scope)
        polled[twin].append(scope)
    for scope, others in polled.items():
        _keep(scope, others)


def _keep(scope: Scope, others: list[Scope]) -> None:
    sources = [row.source for row in (scope, *others)]
    names = {s.name for s in sources} | {s.organization.name for s in sources if s.organization}
    aliases = sorted(names - {scope.source.name})
    if scope.removed_at or scope.aliases != aliases:
        scope.removed_at, scope.duplicate_of, scope.aliases = None, None, aliases
        scope.save(update_fields=["removed_at", "duplicate_of", "aliases"])
    reason = f"The source {scope.source.name} reads this account and region too, and still does."
    for duplicate in others:
        if duplicate.duplicate_of_id != scope.pk:
            _end(duplicate, reason, duplicate_of=scope)


def _extras(scope: Scope) -> set[tuple[str, ...]]:
    """What the source reads besides AWS."""
    source = scope.source
    extras: set[tuple[str, ...]] = (
        {("kubernetes", source.kubeconfig)} if source.kubernetes else set()
    )
    return extras | ({("ray", source.ray_url)} if source.ray_url else set())


def _one_can_serve_both(one: Scope, other: Scope) -> bool:
    return _extras(one) <= _extras(other) or _extras(one) >= _extras(other)


def _swap_sources(one: Scope, other: Scope) -> None:
    one.source, other.source = other.source, one.source
    Scope.with_removed.filter(pk=one.pk).update(region="")  # a source has each region only once
    other.save(update_fields=["source"])
    one.save(update_fields=["source", "region"])


def _end(scope: Scope, reason: str, duplicate_of: Scope | None = None) -> None:
    now = timezone.now()
    Scope.with_removed.filter(pk=scope.pk).update(
        removed_at=now,
        duplicate_of=duplicate_of,
        lease_token="",  # so that a poll in flight discards what it read
        lease_until=None,
        pending={},
        failing_since=None,
    )
    for model in (Pool, Reservation):
        model.objects.filter(scope=scope, gone_at=None).update(gone_at=now, digest="")
    Pool.objects.filter(scope=scope).update(gap_since=None)
    Finding.objects.filter(scope=scope).delete()
    ScopeData.objects.filter(scope=scope).delete()
    LastSettings.objects.filter(scope=scope).delete()
    for incident in Incident.objects.filter(scope=scope, state=Incident.State.OPEN):
        incident.state, incident.ending = Incident.State.RESOLVED, Incident.Ending.UNWATCHED
        incident.resolved_at, incident.frozen_since = now, None
        incident.clear_since = incident.clear_since or incident.checked_at
        incident.save()
        incident.events.create(
            at=now,
            kind=IncidentEvent.Kind.RESOLVED,
            rule=incident.rule,
            text=f"{reason} The problem may not have ended.",
        )
