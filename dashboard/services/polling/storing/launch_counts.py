"""Counts launches and failed attempts by type, zone and time, for the map of outcomes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings

from capacity.core.attempts import ErrorType, LaunchAttempt, Outcome
from capacity.core.pools import Pool
from capacity.core.resources import Instance, SubnetOrZone
from capacity.core.snapshot import Snapshot
from dashboard.models import LaunchCount, Scope
from dashboard.services.polling.storing import rows

LATE = timedelta(hours=1)  # by which the record of a launch may lag
LONGEST_RECOUNT = timedelta(days=1)  # while polls are partial, and so may have missed launches
COUNTS = ("launched", "reserved", "no_capacity", "other_failures")
NO_CAPACITY = (
    ErrorType.NO_CAPACITY,
    ErrorType.NO_SPOT_CAPACITY,
    ErrorType.UNFULFILLABLE,
    ErrorType.PARTIAL,
)


class Key(NamedTuple):
    period: int
    instance_type: str
    zone_id: str
    spot: bool


def store(scope: Scope, snapshot: Snapshot) -> None:
    """Each poll sees the recent launches again, less those that AWS forgot. So the larger wins."""
    since = snapshot.at - timedelta(days=settings.RETENTION_DAYS)
    counted_at = scope.observed_at if scope.launch_counts.exists() else None
    if counted_at:
        since = max(since, counted_at - LONGEST_RECOUNT, (scope.whole_at or since) - LATE)
    first = _period(since)
    seen = _Counter(snapshot, first, counted_at).counts()
    if not seen:
        return
    stored = scope.launch_counts.filter(period__gte=first).values_list(*Key._fields, *COUNTS)
    known = {row[:4]: row[4:] for row in stored}
    changed = []
    for key, counts in seen.items():
        before = known.get(key, (0,) * len(COUNTS))
        after = {name: max(counts[name], n) for name, n in zip(COUNTS, before, strict=True)}
        if tuple(after.values()) != before:
            changed.append(LaunchCount(scope=scope, **key._asdict(), **after))
    LaunchCount.objects.bulk_create(
        changed,
        batch_size=rows.BATCH,
        update_conflicts=True,
        unique_fields=["scope", *Key._fields],
        update_fields=COUNTS,
    )


def _period(at: datetime) -> int:
    return int(at.timestamp()) // LaunchCount.SECONDS


class _Counter:
    def __init__(self, snapshot: Snapshot, first_period: int, counted_at: datetime | None) -> None:
        self._snapshot, self._first, self._counted_at = snapshot, first_period, counted_at
        self._counts: dict[Key, Counter[str]] = defaultdict(Counter)
        self._launched: set[str] = set()  # instance ids

    def counts(self) -> dict[Key, Counter[str]]:
        since = self._first * LaunchCount.SECONDS
        for pool in self._snapshot.pools:
            for attempt in pool.attempts:
                if attempt.at and attempt.at.timestamp() >= since:
                    self._add_attempt(pool, attempt, attempt.at)
        for instance in self._snapshot.instances.values():
            at = instance.launched_at
            if at and at.timestamp() >= since and instance.id not in self._launched:
                self._add_instance(instance, at)
        return self._counts

    def _add_attempt(self, pool: Pool, attempt: LaunchAttempt, at: datetime) -> None:
        if attempt.failed:
            self._launched.update(attempt.instance_ids)  # one that died at boot is no success
            kind = "no_capacity" if attempt.error_type in NO_CAPACITY else "other_failures"
            self._counts[self._key(pool, attempt, at)][kind] += 1
            return
        # An earlier poll has counted an older instance, and knew its type, zone and market better.
        is_new = attempt.outcome is Outcome.LAUNCHED and at > (self._counted_at or at - LATE)
        for instance_id in set(attempt.instance_ids) - self._launched:
            if instance := self._snapshot.instances.get(instance_id):
                self._add_instance(instance, at)
            elif is_new:
                self._counts[self._key(pool, attempt, at)]["launched"] += 1
            self._launched.add(instance_id)
        if attempt.outcome is Outcome.LAUNCHED and not attempt.instance_ids and not pool.instances:
            self._counts[self._key(pool, attempt, at)]["launched"] += attempt.got or 1

    def _add_instance(self, instance: Instance, at: datetime) -> None:
        zone, spot = self._zone_id(instance.place), instance.market == "spot"
        counts = self._counts[Key(_period(at), instance.instance_type[:100], zone, spot)]
        counts.update(launched=1, reserved=bool(instance.reservation_id))

    def _key(self, pool: Pool, attempt: LaunchAttempt, at: datetime) -> Key:
        """Where AWS names no type or zone, the pool's is taken only if it has just one."""
        subnet = self._snapshot.subnets.get(attempt.subnet_id or "")
        place = subnet.place if subnet and not attempt.zone else SubnetOrZone(zone=attempt.zone)
        zone = self._zone_id(place) or _only(map(self._zone_id, pool.places))
        instance_type = attempt.instance_type or _only(iter(pool.instance_types))
        spot = attempt.market == "spot" if attempt.market else not pool.buys_on_demand
        return Key(_period(at), instance_type[:100], zone, spot)

    def _zone_id(self, place: SubnetOrZone) -> str:
        """A zone's name means another zone in another account, so it stands with its account."""
        known = place.zone_id or self._snapshot.zone_ids.get(place.zone or "")
        return (known or (f"{place.zone} of {self._snapshot.account}" if place.zone else ""))[:100]


def _only(values: Iterator[str]) -> str:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else ""
