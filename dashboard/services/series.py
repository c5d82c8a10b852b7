"""Step series for charts: cut to a range, blank where nobody looked, and thinned."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from django.db.models import QuerySet

from dashboard.models import Activity, Incident, ObservedSpan, Pool, Reservation, Scope

POOL_COUNTS = ("requested", "obtained", "reserved", "ready")
BUCKETS = 400


class Sample(NamedTuple):
    """Holds until the next one. The first value is what was wanted, the second what was had."""

    at: datetime
    values: tuple[int | None, ...] | None  # None: not observed
    reconstructed: bool = False


class Series(NamedTuple):
    start: datetime
    end: datetime
    samples: Sequence[Sample]
    failures: Sequence[tuple[datetime, int]] = ()  # failed launches, counted where they crowd


def pool_series(pool: Pool, start: datetime, end: datetime) -> Series:
    """Its values are those of POOL_COUNTS."""
    rows = _steps_in(pool.steps.all(), start, end, "reconstructed", *POOL_COUNTS)
    steps = [Sample(row[0], row[2:], row[1]) for row in rows]
    spans = _spans(pool.scope, ObservedSpan.Of.POOLS, start, end)
    samples = thin(within_spans(steps, spans, start, end), start, end)
    return Series(start, end, samples, _failures(pool.activities, start, end))


def reservation_series(reservation: Reservation, start: datetime, end: datetime) -> Series:
    """Its values are the slots reserved and the slots used."""
    rows = _steps_in(reservation.steps.all(), start, end, "state", "total", "used")
    steps = [Sample(row[0], row[2:] if row[1] == "active" else (0, 0)) for row in rows]
    spans = _spans(reservation.scope, ObservedSpan.Of.RESERVATIONS, start, end)
    return Series(start, end, thin(within_spans(steps, spans, start, end), start, end))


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
    kept = sorted(launch.started_at for launch in incident.failed_launches)
    failures = failures or crowd([at for at in kept if start <= at <= end], start, end)
    return Series(start, end, thin(samples, start, end), failures)


def _steps_in(steps: QuerySet[Any], start: datetime, end: datetime, *columns: str) -> list[Any]:
    """Those in the range, after the one that was in force at its start."""
    rows = steps.values_list("at", *columns)
    return [
        *rows.filter(at__lte=start).order_by("-at", "-pk")[:1],
        *rows.filter(at__gt=start, at__lte=end).order_by("at", "pk"),
    ]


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
    return crowd(failed.order_by("started_at").values_list("started_at", flat=True), start, end)


def within_spans(
    steps: Sequence[Sample],
    spans: Sequence[tuple[datetime, datetime]],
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


def _bucket(at: datetime, start: datetime, end: datetime, buckets: int) -> int:
    return int(buckets * ((at - start) / (end - start))) if end > start else 0


def thin(samples: Sequence[Sample], start: datetime, end: datetime) -> list[Sample]:
    """Keep the extremes of each narrow slice of time, so that a short dip stays visible."""
    if len(samples) <= 2 * BUCKETS:
        return list(samples)
    slices = groupby(samples, lambda sample: _bucket(sample.at, start, end, BUCKETS))
    return [kept for _, members in slices for kept in _extremes(list(members))]


def _extremes(members: list[Sample]) -> list[Sample]:
    if len(members) <= 3:
        return members
    seen = [(index, sample.values) for index, sample in enumerate(members) if sample.values]
    columns = [
        [
            (value, index)
            for (index, _), value in zip(seen, column, strict=True)
            if value is not None
        ]
        for column in zip(*(values for _, values in seen), strict=True)
    ]
    columns.append([(v[0] - v[1], i) for i, v in seen if v[0] is not None and v[1] is not None])
    keep = {0, len(members) - 1}
    keep.update(pick(column)[1] for column in columns if column for pick in (min, max))
    keep.update([index for index, sample in enumerate(members) if not sample.values][:1])
    return [members[index] for index in sorted(keep)]


def crowd(
    moments: Iterable[datetime], start: datetime, end: datetime
) -> list[tuple[datetime, int]]:
    """Merge moments, given in order, whose marks would overlap."""
    slices = groupby(moments, lambda at: _bucket(at, start, end, BUCKETS // 5))
    crowds = [list(members) for _, members in slices]
    return [(members[0], len(members)) for members in crowds]
