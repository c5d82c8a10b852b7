"""Requested against obtained, summed over many pools.

A sum's values are requested, obtained, the shortfall, the short pools that may want more than
they have requested, the pools that it leaves out because their counts are unknown, and the scopes
that it leaves out because they were not observed.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import accumulate
from math import ceil
from operator import itemgetter, sub
from typing import Any, NamedTuple

from django.db.models import Case, Max, Q, QuerySet, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from capacity.core import pools as core
from capacity.core.snapshot import Snapshot
from dashboard.models import FleetDay, ObservedSpan, Pool, Scope, Source
from dashboard.services import bulk
from dashboard.services.fleet import series
from dashboard.services.fleet.samples import Sample, Series, thin, within_spans
from dashboard.stored import from_json

UNITS = {"nodes": "Nodes", "gpus": "GPUs"}
DAY = timedelta(days=1)
LONGEST_EXACT = 3 * DAY  # a longer range of whole scopes is read from stored days
SETTLED = timedelta(hours=1)  # by then no poll in flight can add to a day
LONGEST_STORED = 3660 * DAY  # the widest zoom
BUCKETS, BUCKETS_A_DAY = 200, 12

# What a pool adds to its scope: requested, obtained and shortfall, and then a one if it may want
# more, if its counts are unknown, and if they are known.
Vector = tuple[int, ...]
NOTHING: Vector = (0, 0, 0, 0, 0, 0)
ABSENT: Vector = (*NOTHING, 0)  # the last element counts the pools that a poll has seen
Moves = dict[datetime, list[Vector]]  # what leaves a sum and what takes its place, in turns


class _Member(NamedTuple):
    scope: int
    weight: int  # what one of its nodes counts for in the sum
    size: int  # how much of its own unit one node is; 0: not known
    open_ended: bool
    ended_at: datetime | None


def of_scopes(scopes: Sequence[int], unit: str, start: datetime, end: datetime) -> Series:
    """All pools of these scopes, deleted ones too."""
    past: dict[int, list[Sample]] = {}
    since = start
    if end - start > LONGEST_EXACT:
        past, since = _stored_days(scopes, unit, start, end)
    recent = _by_scope(Pool.objects.filter(scope__in=scopes), scopes, unit, since, end)
    return _merged([past.get(scope, []) + recent[scope] for scope in scopes], start, end)


def of_pools(
    pools: Sequence[int], scopes: Sequence[int], unit: str, start: datetime, end: datetime
) -> Series:
    """Those of the pools that are in these scopes."""
    chosen = Pool.objects.filter(pk__in=pools, scope__in=scopes)
    return _merged(list(_by_scope(chosen, scopes, unit, start, end).values()), start, end)


def summarise_days(cutoff: datetime, now: datetime) -> None:
    """Store the days that have ended. An import's past may still change, so it has none."""
    first, end = _midnight(cutoff), _midnight(now - SETTLED)
    FleetDay.objects.filter(start__gte=end).delete()  # a clock that was ahead stored them
    scopes = Scope.objects.exclude(source__kind=Source.Kind.IMPORT)
    for scope, latest in scopes.values_list("pk").annotate(Max("days__start")):
        start = max(latest + DAY, first) if latest else max(first, end - LONGEST_STORED)
        if start >= end:
            continue
        pools = Pool.objects.filter(scope=scope)
        sums = {unit: _by_scope(pools, [scope], unit, start, end)[scope] for unit in UNITS}
        days = (start + n * DAY for n in range((end - start).days))
        rows = [
            FleetDay(scope_id=scope, start=day, **{u: _packed(sums[u], day) for u in UNITS})
            for day in days
        ]
        FleetDay.objects.bulk_create(rows, ignore_conflicts=True)


def forget_days(scope: Scope, since: datetime) -> None:
    """Call it after adding steps in the past."""
    scope.days.filter(start__gt=since - DAY).delete()


def _midnight(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def _packed(samples: list[Sample], day: datetime) -> list[Any]:
    first = bisect_right(samples, day, key=itemgetter(0)) - 1
    later = samples[first + 1 : bisect_left(samples, day + DAY, key=itemgetter(0))]
    kept = thin([samples[first]._replace(at=day), *later], day, day + DAY, BUCKETS_A_DAY)
    return [(sample.at.timestamp(), *sample[1:]) for sample in kept]


def _stored_days(
    scopes: Sequence[int], unit: str, start: datetime, end: datetime
) -> tuple[dict[int, list[Sample]], datetime]:
    """The samples up to the time until which every scope has stored days, and that time."""
    rows = FleetDay.objects.filter(scope__in=scopes, start__gt=start - DAY, start__lt=end)
    days = bulk.values_list(rows.order_by("start"), "scope", "start", unit)
    ends = {scope: day + DAY for scope, day, _ in days}
    listings = Scope.with_listings.filter(region__in=Scope.LISTINGS).values_list("pk", flat=True)
    with_pools = set(scopes) - set(listings)
    until = min([end, *(ends.get(scope, start) for scope in with_pools)])
    found = defaultdict(list)
    for scope, _, packed in days:
        for seconds, values, *flags in packed:
            if (at := datetime.fromtimestamp(seconds, UTC)) < until:
                found[scope].append(Sample(max(at, start), values and tuple(values), *flags))
    return found, until


def _by_scope(
    pools: QuerySet[Pool], scopes: Sequence[int], unit: str, start: datetime, end: datetime
) -> dict[int, list[Sample]]:
    pools = pools.filter(Q(gone_at=None) | Q(gone_at__gt=start))
    pools = pools.filter(gpus_per_node__gt=0) if unit == "gpus" else pools
    members = _members(pools, unit)
    rows = series.steps_of(pools, start, end, "pool", "reconstructed", "requested", "obtained")
    moves = _moves(rows, members, start)
    spans = series.spans_of(scopes, ObservedSpan.Of.POOLS, start, end)

    def samples(scope: int) -> list[Sample]:
        # Without a pool that a poll has seen, a sum counts as reconstructed.
        steps = (
            Sample(at, total[:-1], bool(total[-2]) and not total[-1])
            for at, total in _running_sums(moves[scope])
        )
        return within_spans([Sample(start, NOTHING), *steps], spans[scope], start, end)

    return {scope: samples(scope) for scope in scopes}


def _members(pools: QuerySet[Pool], unit: str) -> dict[int, _Member]:
    catalogue = Snapshot(timezone.now())
    rows = pools.values_list(
        *("pk", "scope", "gpus_per_node", "instance_type"),
        Case(When(~Q(unit="instances"), then="detail")),  # it counts in weights, vCPUs or memory
        Case(When(series.OPEN_ENDED, then=1), default=0),
        Case(When(gone_at__isnull=False, then=Coalesce("missing_since", "gone_at"))),
    )
    members = {}
    for pk, scope, gpus, instance_type, detail, open_ended, ended_at in rows:
        weighted = detail and from_json(core.Pool, detail)
        size = (catalogue.units_of(weighted, instance_type or None) or 0) if weighted else 1
        members[pk] = _Member(scope, gpus if unit == "gpus" else 1, size, open_ended, ended_at)
    return members


def _moves(rows: Iterable[Any], members: dict[int, _Member], start: datetime) -> dict[int, Moves]:
    """By scope. Each pool's rows come in order."""
    vector_of = cache(_vector)
    held = dict.fromkeys(members, ABSENT)
    moves: dict[int, Moves] = defaultdict(lambda: defaultdict(list))
    for at, pool, reconstructed, requested, obtained in rows:
        if member := members.get(pool):  # else a poll added it between the two queries
            scope, weight, size, open_ended, ended_at = member
            if not ended_at or at < ended_at:
                vector = vector_of(requested, obtained, size, weight, open_ended, reconstructed)
                moves[scope][at] += held[pool], vector
                held[pool] = vector
    for pool, member in members.items():
        if member.ended_at:
            moves[member.scope][max(member.ended_at, start)] += held[pool], ABSENT
    return moves


def _vector(
    requested: int | None,
    obtained: int | None,
    size: int,
    weight: int,
    open_ended: bool,
    reconstructed: bool,
) -> Vector:
    if requested is None or obtained is None or not size:
        return (0, 0, 0, 0, 1, 0, not reconstructed)
    wanted, had = weight * ceil(requested / size), weight * (obtained // size)
    if obtained >= requested:
        had = max(had, wanted)  # rounding is no shortfall
    missing = max(0, wanted - had)
    return (wanted, had, missing, open_ended and missing > 0, 0, 1, not reconstructed)


def _running_sums(moves: Moves) -> Iterator[tuple[datetime, Vector]]:
    """The total after each moment. For speed, it adds whole columns at a time."""
    times = sorted(moves)
    vectors = [vector for at in times for vector in moves[at]]
    last_moves = [count // 2 - 1 for count in accumulate(len(moves[at]) for at in times)]
    columns = ([*accumulate(map(sub, c[1::2], c[::2]))] for c in zip(*vectors, strict=True))
    totals = zip(*([column[n] for n in last_moves] for column in columns), strict=True)
    return zip(times, totals, strict=True)


def _merged(scopes: list[list[Sample]], start: datetime, end: datetime) -> Series:
    """With nothing known and something unknown, the sum is not observed, which is not zero."""
    unseen = (*NOTHING, 1, 0, 0)  # followed by: not observed, reconstructed, typical
    moves: Moves = defaultdict(list)
    for samples in scopes:
        held = (0,) * len(unseen)
        for at, values, reconstructed, typical in [Sample(start, None), *samples]:
            vector: Any = (*values, 0, reconstructed, typical) if values else unseen
            moves[at] += held, vector
            held = vector
    merged = [Sample(start, None)]
    for at, total in _running_sums(moves):
        unknown, known, unobserved, rebuilt, thinned = total[4:]
        blind = not known and (unknown or unobserved)
        sums = None if blind else (*total[:5], unobserved)
        sample = Sample(at, sums, bool(rebuilt), bool(thinned))
        if sample[1:] != merged[-1][1:]:
            merged.append(sample)
    return Series(start, end, thin(merged, start, end, BUCKETS))
