"""What the overview and the lists show. No query here grows in number with the fleet."""

from __future__ import annotations

from dataclasses import dataclass

from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Sum, Value, When

from capacity.core.diagnosis import Health
from capacity.core.resources import Rate
from dashboard.models import Finding, Incident, Pool, Reservation, Source
from dashboard.services.sources.freshness import Freshness
from dashboard.stored import from_json

STALE = "stale"
STATES = (Health.ERROR, Health.WARNING, STALE, Health.UNKNOWN, Health.WAITING, Health.HEALTHY)
CALM = (Health.HEALTHY, Health.WAITING)
BY_COST = (F("usd_per_hour").desc(nulls_last=True), "-nodes_missing", "started_at")
IMPORTS_LAST = Case(When(scope__source__kind=Source.Kind.IMPORT, then=1), default=0)
_SCOPE_BULK = ("scope__coverage_json", "scope__not_checked_json", "scope__pending")


@dataclass(frozen=True)
class Idle:
    slots: int
    usd_per_hour: float | None  # None when no idle slot has a price
    unpriced_slots: int
    estimate: bool


def pools(freshness: Freshness) -> QuerySet[Pool]:
    """Pools annotated with `state`, which is their health unless stale data shows them healthy."""
    calm = Q(health__in=CALM)
    state = Case(
        When(calm & Q(scope__in=freshness.stale_ids), then=Value(STALE)), default=F("health")
    )
    urgency = Case(*(When(state=name, then=rank) for rank, name in enumerate(STATES)), default=0)
    return (
        Pool.objects.current()
        .filter(scope__removed_at=None)
        .select_related("scope__source")
        .defer("tags", "reservation_ids", *_SCOPE_BULK)
        .annotate(state=state)
        .alias(urgency=urgency)
    )


def state_of(pool: Pool, freshness: Freshness) -> str:
    if pool.gone_at:
        return "deleted"
    return STALE if pool.health in CALM and pool.scope_id in freshness.stale_ids else pool.health


def totals(freshness: Freshness) -> dict[str, int]:
    return (
        pools(freshness)
        .filter(scope__in=freshness.scopes)
        .aggregate(
            pools=Count("pk"),
            healthy=Count("pk", filter=Q(state=Health.HEALTHY)),
            unknown=Count("pk", filter=Q(health=Health.UNKNOWN)),
            short=Count("pk", filter=Q(nodes_missing__gt=0)),
            lower_bounds=Count("pk", filter=Q(requested_is_lower_bound=True)),
            nodes=Sum("nodes_missing", default=0),
            gpus=Sum("gpus_missing", default=0),
        )
    )


def idle(freshness: Freshness) -> Idle:
    """Free slots that we pay for, standby aside. A shared reservation counts once."""
    views = Reservation.objects.filter(gone_at=None, scope__in=freshness.scopes, state="active")
    rows = views.order_by("-shared", "scope__observed_at").values_list(
        "aws_id", "free", "rate_json", "standby", "detail__standby", "detail__billed_to_us"
    )
    latest, standby, paid = {}, set(), set()
    for aws_id, free, rate, marked, tagged, billed in rows:
        latest[aws_id] = (free, rate)  # the owner's view comes last
        if marked or tagged:
            standby.add(aws_id)
        if billed is not False:
            paid.add(aws_id)
    wasted = [latest[aws_id] for aws_id in paid - standby if latest[aws_id][0]]
    priced = [(free, from_json(Rate, rate)) for free, rate in wasted if rate]
    cost = round(sum(free * rate.usd_per_hour for free, rate in priced), 2)
    return Idle(
        slots=sum(free for free, _ in wasted),
        usd_per_hour=cost if priced or not wasted else None,
        unpriced_slots=sum(free for free, rate in wasted if not rate),
        estimate=any(rate.estimate for _, rate in priced),
    )


def incidents() -> QuerySet[Incident]:
    bulk = ("evidence", "tags", "pool__detail", "pool__not_checked_json", *_SCOPE_BULK)
    return Incident.objects.select_related("scope__source", "pool").defer(*bulk)


def findings() -> QuerySet[Finding]:
    """Each with `pool_pk` if its subject is a pool, and `weight` to put errors first."""
    pool = Pool.objects.filter(scope=OuterRef("scope"), name=OuterRef("subject"), gone_at=None)
    weight = Case(When(severity="error", then=0), When(severity="warning", then=1), default=2)
    return (
        Finding.objects.filter(scope__removed_at=None)
        .select_related("scope__source")
        .defer(*_SCOPE_BULK)
        .annotate(pool_pk=pool.values("pk")[:1])
        .alias(weight=weight)
    )


def findings_beyond_pools() -> QuerySet[Finding]:
    """Errors and warnings that neither an incident nor a row of the pool table shows."""
    incident = Incident.objects.filter(
        scope=OuterRef("scope"), subject=OuterRef("subject"), state=Incident.State.OPEN
    )
    shown = Q(severity="error", position=0) & Q(Exists(incident))
    rest = findings().exclude(severity="info").filter(~shown, pool_pk=None)  # type: ignore[misc]
    return rest.order_by("weight", BY_COST[0], "subject", "position")  # type: ignore[misc]


def set_intended(pool: Pool, count: int | None) -> None:
    """An operator's intended count. The next poll applies it."""
    Pool.objects.filter(pk=pool.pk).update(intended=count)
