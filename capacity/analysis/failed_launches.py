"""Which of a pool's failed launches still count, and which of those decide the cause."""

from __future__ import annotations

from datetime import datetime, timedelta

from capacity.core.attempts import ErrorType, LaunchAttempt, Outcome
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot

SAME_ATTEMPT = timedelta(seconds=60)
SAME_ROUND_OF_ZONES = timedelta(minutes=10)
STILL_RELEVANT = timedelta(hours=1)
BREAK_IN_A_RUN = timedelta(hours=6)
ROOM_AGAIN = 16  # free addresses at which a subnet's earlier failure is over

_ZONAL = {
    ErrorType.NO_CAPACITY,
    ErrorType.NO_ADDRESSES,
    ErrorType.TYPE_NOT_OFFERED,
    ErrorType.RESERVATION_FULL,
}


def succeeded_since(pool: Pool, time: datetime | None) -> bool:
    return time is not None and any(
        a.outcome is Outcome.LAUNCHED and a.at and a.at > time for a in pool.attempts
    )


def launched_since(pool: Pool, time: datetime | None) -> bool:
    """Unlike `succeeded_since`, this counts an instance that still boots."""
    return time is not None and any(
        not a.failed and a.at and a.at - time >= SAME_ATTEMPT for a in pool.attempts
    )


def present_failures(snapshot: Snapshot, pool: Pool) -> list[LaunchAttempt]:
    """Newest first. Reports that have no time count only where no others do."""
    failed = [attempt for attempt in pool.attempts if attempt.outcome is Outcome.FAILED]
    timed = [attempt for attempt in failed if attempt.at]
    if timed and not _is_outdated(snapshot, pool, timed[0]):
        return timed
    return [attempt for attempt in failed if not attempt.at]


def _is_outdated(snapshot: Snapshot, pool: Pool, newest: LaunchAttempt) -> bool:
    if not newest.at or snapshot.at - newest.at <= STILL_RELEVANT or "Launch" in pool.suspended:
        return False
    return newest.desired not in (None, pool.requested) or succeeded_since(
        pool, newest.at + SAME_ROUND_OF_ZONES
    )


def deciding(snapshot: Snapshot, failures: tuple[LaunchAttempt, ...]) -> tuple[LaunchAttempt, ...]:
    """The last attempt, and other zones' errors just before, since launchers try zones in turn."""
    if not failures or failures[0].at is None:
        return failures
    last, newest, chosen, zones = failures[0], failures[0].at, [], set()
    for failed in failures:
        age = newest - (failed.at or newest)
        if age > SAME_ROUND_OF_ZONES:
            break
        zonal = {failed.error_type, last.error_type} <= _ZONAL and failed.zone and last.zone
        other_zone = zonal and failed.zone not in zones and not _has_room_again(snapshot, failed)
        if age < SAME_ATTEMPT or other_zone:
            chosen.append(failed)
            zones.add(failed.zone)
    return tuple(chosen)


def _has_room_again(snapshot: Snapshot, failed: LaunchAttempt) -> bool:
    subnet = snapshot.subnets.get(failed.subnet_id or "")
    free = subnet.free_addresses if subnet else None
    return failed.error_type is ErrorType.NO_ADDRESSES and (free or 0) >= ROOM_AGAIN
