"""Whether a pool is short, and since when."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from capacity.analysis import waiting
from capacity.analysis.failed_launches import (
    deciding,
    launched_since,
    present_failures,
    succeeded_since,
)
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot
from capacity.core.traits import BLOCK_DRAIN_MINUTES
from capacity.core.waiting import WaitingWork

GAP_PATIENCE = timedelta(minutes=10)
BOOT_PATIENCE = timedelta(minutes=20)  # bare-metal types take about this long
REPLACED_WITHIN = timedelta(minutes=3)  # from a termination to the launch that makes up for it


@dataclass(frozen=True)
class Shortfall:
    short: bool = False
    failures: tuple[LaunchAttempt, ...] = ()  # the present run, newest first
    latest: tuple[LaunchAttempt, ...] = ()  # those of them that decide the cause
    since: datetime | None = None
    draining: Reservation | None = None  # the Capacity Block whose planned end explains the gap
    waiting: tuple[WaitingWork, ...] = ()  # the overdue work of a short pool, the oldest first
    unasked: bool = False  # only that work makes it short: no launch for it is seen to fail

    def errors_of(self, *kinds: ErrorType) -> list[LaunchAttempt]:
        """The deciding failures of these kinds."""
        return [failed for failed in self.latest if failed.error_type in kinds]


_NOT_SHORT = Shortfall()


def shortfall_of(snapshot: Snapshot, pool: Pool) -> Shortfall:
    return snapshot.derived(_assess_all).get(id(pool), _NOT_SHORT)


def missing_units(snapshot: Snapshot, pool: Pool) -> int:
    """Its gap, or else what it failed to launch before an autoscaler lowered its request again."""
    if pool.gap:
        return pool.gap
    shortfall = shortfall_of(snapshot, pool)
    if not (shortfall.short and shortfall.latest) or pool.obtained is None:
        return 0
    desired = shortfall.latest[0].desired
    return max(1, desired - pool.obtained) if desired else waiting.nodes_needed(shortfall.waiting)


def _assess_all(snapshot: Snapshot) -> dict[int, Shortfall]:
    wanting = (p for p in snapshot.pools if p.live and (p.gap or waiting.stalled(snapshot, p)))
    return {id(pool): _assess(snapshot, pool) for pool in wanting}


def _assess(snapshot: Snapshot, pool: Pool) -> Shortfall:
    if pool.deleting:
        return Shortfall()
    named = named_reservations(snapshot, pool)
    if draining := next((r for r in named if _drains(r, pool, snapshot.at)), None):
        return Shortfall(draining=draining)
    started = [r.starts_at for r in named if r.state == "active" and r.starts_at]
    stalled = waiting.stalled(snapshot, pool)
    # An autoscaler lowers its request after a failure, which leaves the work as the only sign.
    standing = present_failures(snapshot, pool) if pool.gap else []
    failures = tuple(
        failed
        for failed in standing or (waiting.failures_for(snapshot, pool, stalled) if stalled else ())
        if not (started and failed.at and failed.at < min(started))
    )
    latest = deciding(snapshot, failures)
    times = [failed.at for failed in failures if failed.at]
    changed_at = max(
        [*started, *filter(None, [pool.unmet_since or _last_change(pool)])], default=None
    )
    began = [min(times) if times else changed_at, pool.gap_since]
    since = min((time for time in began if time), default=None)
    by_gap = bool(pool.gap) and _is_short(snapshot, pool, latest, changed_at)
    if _awaits_start(snapshot, pool, named, latest) or not (by_gap or stalled):
        return Shortfall(False, failures, latest, since)
    work = tuple(waiting.overdue(snapshot, pool))
    if not by_gap:
        since = min(filter(None, [*times, waiting.waiting_since(work)]), default=None)
    return Shortfall(True, failures, latest, since, waiting=work, unasked=not (by_gap or latest))


def named_reservations(snapshot: Snapshot, pool: Pool) -> list[Reservation]:
    """The listed reservations that the pool targets by id."""
    ids = {i for x in pool.launches if not x.policy.opted_out for i in x.policy.reservation_ids}
    return [snapshot.reservations[i] for i in sorted(ids) if i in snapshot.reservations]


def drain_start(reservation: Reservation, pools: Iterable[Pool] = ()) -> datetime | None:
    """When instances start to go. EC2 empties a Capacity Block early, and EKS earlier still."""
    if reservation.ends_at is None or not reservation.is_block:
        return reservation.ends_at
    ultra_server = (reservation.instance_type or "").startswith(("p6e-", "trn2u.", "trn3u.", "u-"))
    minutes = max((pool.traits.block_drain_minutes for pool in pools), default=BLOCK_DRAIN_MINUTES)
    return reservation.ends_at - timedelta(minutes=60 if ultra_server else minutes)


def _drains(reservation: Reservation, pool: Pool, now: datetime) -> bool:
    start = drain_start(reservation, [pool])
    return bool(start and reservation.ends_at and start <= now < reservation.ends_at)


def _awaits_start(
    snapshot: Snapshot, pool: Pool, named: list[Reservation], latest: tuple[LaunchAttempt, ...]
) -> bool:
    if not named:
        return any(failed.error_type is ErrorType.RESERVATION_NOT_STARTED for failed in latest)
    must_wait = all(launch.policy.required for launch in pool.launches)
    on_time = [r for r in named if r.upcoming and not r.is_late(snapshot.at)]
    return must_wait and bool(on_time) and not any(r.state == "active" for r in named)


def _is_short(
    snapshot: Snapshot, pool: Pool, latest: tuple[LaunchAttempt, ...], changed_at: datetime | None
) -> bool:
    now = snapshot.at
    failed_at = latest[0].at if latest else None
    if latest and latest[0].died_at_boot and not succeeded_since(pool, failed_at):
        return True  # the instance that boots now is only the next to die
    if pool.unfilled and latest:
        return True  # instances that boot are not the ones that failed to launch
    if _booting(snapshot, pool) >= pool.gap:
        return False
    if "Launch" in pool.suspended:
        return True
    if _rolling(pool, now) and (not latest or succeeded_since(pool, failed_at)):
        return False
    if latest and not launched_since(pool, failed_at):
        return True
    if not unawaited(snapshot, pool):
        return False
    if latest:
        return True
    starts = [time for time in (changed_at, pool.gap_since) if time]
    if pool.provisioning_minutes:
        starts = starts or [work.since for work in waiting.overdue(snapshot, pool) if work.since]
        return bool(starts) and now - min(starts) >= timedelta(minutes=pool.provisioning_minutes)
    return not starts or now - min(starts) >= GAP_PATIENCE


def unawaited(snapshot: Snapshot, pool: Pool) -> int:
    """The part of the gap that neither boots nor is about to be replaced."""
    if not pool.gap:
        return 0
    booting = boots(snapshot, pool)
    lost = lost_since(pool, snapshot.at - REPLACED_WITHIN)
    return max(0, pool.gap - sum(units for _, units in booting) - lost)


def lost_since(pool: Pool, time: datetime) -> int:
    """In the pool's unit. A termination does not give the instance's weight."""
    weight = max((member.units for member in pool.members), default=1)
    return weight * sum(termination.at > time for termination in pool.terminations)


def boots(snapshot: Snapshot, pool: Pool) -> list[tuple[datetime, int]]:
    """The start and the units of each instance that boots, and is not stuck."""
    now = snapshot.at
    if not pool.members:
        pending = (instance for instance in pool.instances if instance.state == "pending")
        return [] if pool.group_name else [(x.launched_at or now, 1) for x in pending]
    found = []
    for member in pool.members:
        if member.booting:
            instance = snapshot.instances.get(member.instance_id)
            times = [member.booting_since, instance and instance.launched_at]
            launched = max((time for time in times if time), default=now)
            found += [(launched, member.units)] if now - launched < BOOT_PATIENCE else []
    return found


def _booting(snapshot: Snapshot, pool: Pool) -> int:
    return sum(units for _, units in boots(snapshot, pool))


def _rolling(pool: Pool, now: datetime) -> bool:
    return pool.rolled_at is not None and now - pool.rolled_at < BOOT_PATIENCE


def _last_change(pool: Pool) -> datetime | None:
    times = [
        pool.created_at,
        pool.modified_at,
        pool.scaled_at,
        *(instance.launched_at for instance in pool.instances),
    ]
    return max((time for time in times if time), default=None)
