"""Requested against obtained, summed over many pools.

A sum's values are requested, obtained, the shortfall, the pools that it leaves out because their
counts are unknown, and the scopes that it leaves out because they were not observed.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby
from math import ceil
from operator import add, itemgetter, sub
from typing import Any

from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from capacity.core.snapshot import Snapshot
from dashboard.models import FleetDay, ObservedSpan, Pool, Scope, Source
from dashboard.services.fleet import series
from dashboard.services.fleet.samples import Sample, Series, thin, within_spans

UNITS = {"nodes": "Nodes", "gpus": "GPUs"}
DAY = timedelta(days=1)
LONGEST_EXACT = 3 * DAY  # a longer range of whole scopes is read from stored days
SETTLED = timedelta(hours=1)  # by then no poll in flight can add to a day
LONGEST_STORED = 3660 * DAY  # the widest zoom
BUCKETS, BUCKETS_A_DAY = 200, 12

# What a pool adds to its scope: requested, obtained, shortfall, known pools, unknown pools.
Vector = tuple[int, ...]
NOTHING: Vector = (0, 0, 0, 0, 0)
ABSENT: Vector = (*NOTHING, 0)  # the sixth element counts the pools that a poll has seen


# Its scope, what one of its nodes counts for in the sum, and when it was deleted.
_Member = tuple[int, int, datetime | None]


def of_scopes(scopes: Sequence[int], unit: str, start: datetime, end: datetime) -> Series:
    """All pools of these scopes, deleted ones too."""
    past: dict[int, list[Sample]] = {}
    since = start
    if end - start > LONGEST_EXACT:
        past, since = _stored_days(scopes, unit, start, end)
    recent = _by_scope(Pool.objects.filter(scope__in=scopes), scopes, unit, since, end)
    return _merged([past.get(scope, []) + recent[scope] for scope in scopes], start, end)


def of_pools(pools: QuerySet[Pool], unit: str, start: datetime, end: datetime) -> Series:
    chosen = Pool.objects.filter(pk__in=pools.order_by().values("pk"))
    scopes = list(chosen.values_list("scope", flat=True).distinct())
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
    days = list(rows.order_by("start").values_list("scope", "start", unit))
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
    members: dict[int, _Member] = {
        pk: (scope, gpus if unit == "gpus" else 1, None)
        for pk, scope, gpus in pools.values_list("pk", "scope", "gpus_per_node")
    }
    gone = pools.exclude(gone_at=None).values_list("pk", Coalesce("missing_since", "gone_at"))
    ends = [(max(at, start), pk, 0, 0, 0) for pk, at in gone if pk in members]
    members |= {pk: (*members[pk][:2], at) for at, pk, *_ in ends}
    rows = series.steps_of(pools, start, end, "pool", "reconstructed", "requested", "obtained")
    rows = sorted([*rows, *ends], key=itemgetter(0)) if ends else rows
    steps = _running_sums(rows, members, _node_sizes(pools))
    spans = series.spans_of(scopes, ObservedSpan.Of.POOLS, start, end)
    return {
        scope: within_spans([Sample(start, NOTHING), *steps[scope]], spans[scope], start, end)
        for scope in scopes
    }


def _node_sizes(pools: QuerySet[Pool]) -> dict[int, int]:
    """For pools that count in weights, vCPUs or memory: how much of that one node is."""
    catalogue = Snapshot(timezone.now())
    weighted = pools.exclude(unit="instances").only("detail", "instance_type")
    return {p.pk: catalogue.units_of(p.core, p.instance_type or None) or 0 for p in weighted}


def _running_sums(
    rows: Iterable[Any], members: dict[int, _Member], sizes: dict[int, int]
) -> dict[int, list[Sample]]:
    """Without a pool that a poll has seen, a sum counts as reconstructed."""
    vector_of = cache(_vector)
    held: dict[int, Vector] = {}
    totals: dict[int, Vector] = defaultdict(lambda: ABSENT)
    steps = defaultdict(list)
    for at, changes in groupby(rows, itemgetter(0)):
        moves = defaultdict(list)
        for _, pool, reconstructed, requested, obtained in changes:
            if member := members.get(pool):  # else a poll added it between the two queries
                scope, weight, ended_at = member
                vector = vector_of(requested, obtained, sizes.get(pool, 1), weight, reconstructed)
                vector = ABSENT if ended_at and at >= ended_at else vector
                moves[scope].append((held.get(pool, ABSENT), vector))
                held[pool] = vector
        for scope, pairs in moves.items():
            total = totals[scope]
            for (old, new), count in Counter(pairs).items():
                total = tuple(
                    [t + count * (n - o) for t, o, n in zip(total, old, new, strict=True)]
                )
            totals[scope] = total
            steps[scope].append(Sample(at, total[:5], bool(total[3]) and not total[5]))
    return steps


def _vector(
    requested: int | None, obtained: int | None, size: int, weight: int, reconstructed: bool
) -> Vector:
    if requested is None or obtained is None or not size:
        return (0, 0, 0, 0, 1, not reconstructed)
    wanted, had = weight * ceil(requested / size), weight * (obtained // size)
    if obtained >= requested:
        had = max(had, wanted)  # rounding is no shortfall
    return (wanted, had, max(0, wanted - had), 1, 0, not reconstructed)


def _merged(scopes: list[list[Sample]], start: datetime, end: datetime) -> Series:
    """With nothing known and something unknown, the sum is not observed, which is not zero."""
    unseen = (*NOTHING, 1, 0, 0)  # followed by: not observed, reconstructed, typical
    held: list[tuple[Any, ...]] = [unseen] * len(scopes)
    total = tuple(n * len(scopes) for n in unseen)
    changes = [(s.at, index, s) for index, samples in enumerate(scopes) for s in samples]
    merged = [Sample(start, None)]
    for at, group in groupby(sorted(changes, key=itemgetter(0)), itemgetter(0)):
        for _, index, (_, values, reconstructed, typical) in group:
            vector = (*values, 0, reconstructed, typical) if values else unseen
            total = tuple(map(sub, map(add, total, vector), held[index]))
            held[index] = vector
        wanted, had, missing, known, unknown, unobserved, rebuilt, thinned = total
        blind = not known and (unknown or unobserved)
        sums = None if blind else (wanted, had, missing, unknown, unobserved)
        sample = Sample(at, sums, bool(rebuilt), bool(thinned))
        if sample[1:] != merged[-1][1:]:
            merged.append(sample)
    return Series(start, end, thin(merged, start, end, BUCKETS))
