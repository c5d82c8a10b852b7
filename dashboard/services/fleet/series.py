"""Reads the step series of pools, reservations and incidents, for a range of time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import OuterRef, Q, QuerySet, Subquery

from capacity.core.setting_changes import Setting
from dashboard.models import (
    Activity,
    Incident,
    IncidentEvent,
    ObservedSpan,
    Pool,
    PoolStep,
    Reservation,
    ReservationStep,
    Scope,
)
from dashboard.services import bulk
from dashboard.services.fleet.samples import (
    BUCKETS,
    Sample,
    Series,
    Spans,
    crowd,
    thin,
    within_spans,
)

POOL_COUNTS = ("requested", "obtained", "reserved", "ready")
RECENT, RECENT_BUCKETS = timedelta(hours=24), 12
# The pools without a desired capacity. A group has one, so its bulky detail need not be parsed.
OPEN_ENDED = Q(group_name="") & Q(detail__requested_is_lower_bound=True)


def pool_series(pool: Pool, start: datetime, end: datetime) -> Series:
    """Its values are those of POOL_COUNTS."""
    rows = steps_of(Pool.objects.filter(pk=pool.pk), start, end, "reconstructed", *POOL_COUNTS)
    steps = [Sample(row[0], row[2:], row[1]) for row in rows]
    spans = spans_of([pool.scope_id], ObservedSpan.Of.POOLS, start, end)[pool.scope_id]
    samples = _observed(steps, spans, start, end)
    changes = _changes(pool.scope, [pool.name, *pool.reservation_ids], start, end)
    failures = _failures(pool.activities, start, end)
    return Series(start, end, samples, failures, changes, pool.core.requested_is_lower_bound)


def recent_series(pools: Sequence[Pool], end: datetime) -> list[Series]:
    """Requested and obtained of each pool, coarsely, for the rows of a table."""
    start, chosen = end - RECENT, Pool.objects.filter(pk__in=[pool.pk for pool in pools])
    steps = defaultdict(list)
    for row in steps_of(chosen, start, end, "pool", "reconstructed", *POOL_COUNTS[:2]):
        steps[row[1]].append(Sample(row[0], row[3:], row[2]))
    spans = spans_of({pool.scope_id for pool in pools}, ObservedSpan.Of.POOLS, start, end)
    unbounded = set(chosen.filter(OPEN_ENDED).values_list("pk", flat=True))

    def series_of(pool: Pool) -> Series:
        samples = _observed(steps[pool.pk], spans[pool.scope_id], start, end, RECENT_BUCKETS)
        return Series(start, end, samples, open_ended=pool.pk in unbounded)

    return list(map(series_of, pools))


def reservation_series(reservation: Reservation, start: datetime, end: datetime) -> Series:
    """Its values are the slots reserved and the slots used."""
    chosen, scope = Reservation.objects.filter(pk=reservation.pk), reservation.scope
    rows = steps_of(chosen, start, end, "state", "total", "used")
    steps = [Sample(row[0], row[2:] if row[1] == "active" else (0, 0)) for row in rows]
    spans = spans_of([scope.pk], ObservedSpan.Of.RESERVATIONS, start, end)[scope.pk]
    changes = _changes(scope, [reservation.aws_id], start, end)
    return Series(start, end, _observed(steps, spans, start, end), changes=changes)


def incident_series(
    incident: Incident, now: datetime, zoom: tuple[datetime, datetime] | None = None
) -> Series:
    """From the incident's own steps, which outlive its pool and the pruning of history."""
    rows = incident.steps.values_list("at", "observed", "reconstructed", *POOL_COUNTS)
    samples = [Sample(row[0], row[3:] if row[1] else None, row[2]) for row in rows]
    end = incident.resolved_at or now
    if incident.is_open and now - incident.checked_at > Scope.longest_silence():
        samples = [sample for sample in samples if sample.at <= incident.checked_at]
        samples.append(Sample(incident.checked_at, None))
    start = samples[0].at if samples else incident.started_at
    end = max(end, samples[-1].at) if samples else end
    if zoom and zoom[0] < end and zoom[1] > start:
        start, end = max(start, zoom[0]), min(end, zoom[1])
        in_force = [sample._replace(at=start) for sample in samples if sample.at <= start][-1:]
        samples = [*in_force, *(sample for sample in samples if start < sample.at <= end)]
    failures = _failures(incident.pool.activities, start, end) if incident.pool else []
    kept = sorted(launch.at for launch in incident.failed_launches if launch.at)
    failures = failures or crowd([at for at in kept if start <= at <= end], start, end)
    changed = incident.events.filter(kind=IncidentEvent.Kind.CHANGED, at__range=(start, end))
    changes = list(changed.values_list("at", "text"))
    unbounded = bool(incident.core_pool and incident.core_pool.requested_is_lower_bound)
    return Series(start, end, thin(samples, start, end), failures, changes, unbounded)


def _changes(
    scope: Scope, subjects: list[str], start: datetime, end: datetime
) -> list[tuple[datetime, str]]:
    """The requested line shows the changes of desired."""
    rows = scope.changes.filter(subject__in=subjects, at__range=(start, end))
    latest = rows.exclude(setting=Setting.DESIRED).order_by("-at")[:BUCKETS]
    return [(row.at, row.text) for row in reversed(latest)]


def steps_of(owners: QuerySet[Any], start: datetime, end: datetime, *columns: str) -> list[Any]:
    """The step in force at the start for each pool or reservation, then each one's later steps."""
    model, owner = (PoolStep, "pool") if owners.model is Pool else (ReservationStep, "reservation")
    steps: QuerySet[Any] = model.objects.all()
    earlier = steps.filter(at__lte=start, **{owner: OuterRef("pk")}).order_by("-at", "-pk")
    in_force = owners.order_by().annotate(step=Subquery(earlier.values("pk")[:1])).values("step")
    first = bulk.values_list(steps.filter(pk__in=in_force), *columns)
    later = steps.filter(at__gt=start, at__lte=end, **{f"{owner}__in": owners.values("pk")})
    in_order = later.order_by(f"{owner}_id", "at", "pk")  # as the index has them
    return [(start, *row) for row in first] + bulk.values_list(in_order, "at", *columns)


def spans_of(scopes: Collection[int], of: str, start: datetime, end: datetime) -> dict[int, Spans]:
    """By scope. The latest span runs on until the next poll is overdue."""
    reach = Scope.longest_silence()
    rows = ObservedSpan.objects.filter(scope__in=scopes, of=of, end__gte=start - reach)
    found: dict[int, list[tuple[datetime, datetime]]] = {scope: [] for scope in scopes}
    for scope, first, last in rows.order_by("start").values_list("scope", "start", "end"):
        found[scope].append((first, last))
    for spans in found.values():
        if spans and spans[-1][1] < end <= spans[-1][1] + reach:
            spans[-1] = (spans[-1][0], end)
    return dict(found)


def _failures(
    activities: QuerySet[Activity], start: datetime, end: datetime
) -> list[tuple[datetime, int]]:
    failed = activities.filter(is_failed_launch=True, started_at__range=(start, end))
    moments = failed.order_by("started_at").values_list("started_at", flat=True)
    return crowd(list(moments), start, end)


def _observed(
    steps: list[Sample], spans: Spans, start: datetime, end: datetime, buckets: int = BUCKETS
) -> list[Sample]:
    """Thinned first for speed, and again if the gaps have added many samples."""
    thinned = thin(steps, start, end, buckets)
    samples = within_spans(thinned, spans, start, end)
    return thin(samples, start, end, buckets) if len(spans) > buckets else samples
