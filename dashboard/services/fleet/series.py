"""Step series for charts: cut to a range, blank where unobserved, and downsampled."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import QuerySet

from capacity.core.setting_changes import Setting
from dashboard.models import (
    Activity,
    Incident,
    IncidentEvent,
    ObservedSpan,
    Pool,
    Reservation,
    Scope,
)

POOL_COUNTS = ("requested", "obtained", "reserved", "ready")
BUCKETS = 300
Spans = Sequence[tuple[datetime, datetime]]


class Sample(NamedTuple):
    """Holds until the next sample. The first value is the demand, the second the supply."""

    at: datetime
    values: tuple[int | None, ...] | None  # None: not observed
    reconstructed: bool = False


class Series(NamedTuple):
    start: datetime
    end: datetime
    samples: Sequence[Sample]
    failures: Sequence[tuple[datetime, int]] = ()  # failed launches; close ones are merged
    changes: Sequence[tuple[datetime, str]] = ()  # to settings, each with a sentence


def pool_series(pool: Pool, start: datetime, end: datetime) -> Series:
    """Its values are those of POOL_COUNTS."""
    rows = _steps_in(pool.steps.all(), start, end, "reconstructed", *POOL_COUNTS)
    steps = [Sample(row[0], row[2:], row[1]) for row in rows]
    spans = _spans(pool.scope, ObservedSpan.Of.POOLS, start, end)
    samples = _observed(steps, spans, start, end)
    changes = _changes(pool.scope, [pool.name, *pool.reservation_ids], start, end)
    return Series(start, end, samples, _failures(pool.activities, start, end), changes)


def reservation_series(reservation: Reservation, start: datetime, end: datetime) -> Series:
    """Its values are the slots reserved and the slots used."""
    rows = _steps_in(reservation.steps.all(), start, end, "state", "total", "used")
    steps = [Sample(row[0], row[2:] if row[1] == "active" else (0, 0)) for row in rows]
    spans = _spans(reservation.scope, ObservedSpan.Of.RESERVATIONS, start, end)
    changes = _changes(reservation.scope, [reservation.aws_id], start, end)
    return Series(start, end, _observed(steps, spans, start, end), changes=changes)


def incident_series(incident: Incident, now: datetime) -> Series:
    """From the incident's own steps, which outlive its pool and the pruning of history."""
    rows = incident.steps.values_list("at", "observed", "reconstructed", *POOL_COUNTS)
    samples = [Sample(row[0], row[3:] if row[1] else None, row[2]) for row in rows]
    end = incident.resolved_at or now
    if incident.is_open and now - incident.checked_at > Scope.longest_silence():
        samples = [sample for sample in samples if sample.at <= incident.checked_at]
        samples.append(Sample(incident.checked_at, None))
    start = samples[0].at if samples else incident.started_at
    end = max(end, samples[-1].at) if samples else end
    failures = _failures(incident.pool.activities, start, end) if incident.pool else []
    kept = sorted(launch.at for launch in incident.failed_launches if launch.at)
    failures = failures or crowd([at for at in kept if start <= at <= end], start, end)
    changed = incident.events.filter(kind=IncidentEvent.Kind.CHANGED, at__range=(start, end))
    changes = list(changed.values_list("at", "text"))
    return Series(start, end, thin(samples, start, end), failures, changes)


def _changes(
    scope: Scope, subjects: list[str], start: datetime, end: datetime
) -> list[tuple[datetime, str]]:
    """The requested line shows the changes of desired."""
    rows = scope.changes.filter(subject__in=subjects, at__range=(start, end))
    latest = rows.exclude(setting=Setting.DESIRED).order_by("-at")[:BUCKETS]
    return [(row.at, row.text) for row in reversed(latest)]


def _steps_in(steps: QuerySet[Any], start: datetime, end: datetime, *columns: str) -> list[Any]:
    """The steps in the range, preceded by the step in force at its start."""
    rows = steps.values_list("at", *columns)
    within = rows.filter(at__gt=start, at__lte=end).order_by("at", "pk")
    # For a busy pool, Django's conversion of each value takes longer than the rest of the page.
    with connection.cursor() as cursor:
        cursor.execute(*within.query.sql_with_params())
        fetched = [(row[0].replace(tzinfo=UTC), *row[1:]) for row in cursor.fetchall()]
    return [*rows.filter(at__lte=start).order_by("-at", "-pk")[:1], *fetched]


def _spans(
    scope: Scope, of: str, start: datetime, end: datetime
) -> list[tuple[datetime, datetime]]:
    """The latest span runs on until the next poll is overdue."""
    reach = Scope.longest_silence()
    rows = ObservedSpan.objects.filter(scope=scope, of=of, end__gte=start - reach, start__lte=end)
    spans = list(rows.order_by("start").values_list("start", "end"))
    if spans and end - spans[-1][1] <= reach:
        spans[-1] = (spans[-1][0], end)
    return spans


def _failures(
    activities: QuerySet[Activity], start: datetime, end: datetime
) -> list[tuple[datetime, int]]:
    failed = activities.filter(is_failed_launch=True, started_at__range=(start, end))
    moments = failed.order_by("started_at").values_list("started_at", flat=True)
    return crowd(list(moments), start, end)


def _observed(steps: list[Sample], spans: Spans, start: datetime, end: datetime) -> list[Sample]:
    """Thinned first for speed, and again since each gap adds samples."""
    return thin(within_spans(thin(steps, start, end), spans, start, end), start, end)


def within_spans(
    steps: Sequence[Sample],
    spans: Spans,
    start: datetime,
    end: datetime,
) -> list[Sample]:
    """Blank out what lies outside the spans, unless it was reconstructed. Both come in order."""
    edges = [edge for span in spans for edge in span]
    moments = {start, *(step.at for step in steps), *edges}
    samples: list[Sample] = []
    steps_passed = edges_passed = 0
    for moment in sorted(at for at in moments if start <= at <= end):
        while steps_passed < len(steps) and steps[steps_passed].at <= moment:
            steps_passed += 1
        while edges_passed < len(edges) and edges[edges_passed] < moment:
            edges_passed += 1
        seen = edges_passed % 2 == 1 or edges[edges_passed : edges_passed + 1] == [moment]
        while edges_passed < len(edges) and edges[edges_passed] == moment:
            edges_passed += 1
        step = steps[steps_passed - 1] if steps_passed else None
        if step and (seen or step.reconstructed):
            samples.append(step._replace(at=moment))
        if not step or not (edges_passed % 2 or step.reconstructed or (seen and moment == end)):
            samples.append(Sample(moment, None))
    return samples


def _slices(moments: Sequence[datetime], start: datetime, end: datetime, count: int) -> list[slice]:
    """Cuts moments, given in order, into equal lengths of time, and drops the empty ones."""
    width = (end - start) / count
    cuts = {0, len(moments), *(bisect_left(moments, start + n * width) for n in range(count))}
    return [slice(*pair) for pair in pairwise(sorted(cuts))]


def thin(samples: list[Sample], start: datetime, end: datetime) -> list[Sample]:
    """Keep the extremes of each narrow slice of time, so that a short dip stays visible."""
    if len(samples) <= 2 * BUCKETS:
        return samples
    slices = _slices([sample.at for sample in samples], start, end, BUCKETS)
    return [kept for part in slices for kept in _extremes(samples[part])]


def _extremes(members: list[Sample]) -> list[Sample]:
    if len(members) <= 6:
        return members
    first_with: dict[tuple[int | None, ...] | None, int] = {}
    for index, sample in enumerate(members):
        first_with.setdefault(sample.values, index)
    keep = {0, len(members) - 1, first_with.pop(None, 0)}
    seen = [(*values, _gap(values)) for values in first_with if values]
    indexes = list(first_with.values())
    for column in zip(*seen, strict=True):
        if known := [value for value in column if value is not None]:
            keep.update(indexes[column.index(pick(known))] for pick in (min, max))
    return [members[index] for index in sorted(keep)]


def _gap(values: tuple[int | None, ...]) -> int | None:
    wanted, had = values[:2]
    return None if wanted is None or had is None else wanted - had


def crowd(
    moments: Sequence[datetime], start: datetime, end: datetime
) -> list[tuple[datetime, int]]:
    """Merge moments, given in order, whose marks would overlap."""
    slices = _slices(moments, start, end, BUCKETS // 5)
    return [(moments[part.start], part.stop - part.start) for part in slices]
