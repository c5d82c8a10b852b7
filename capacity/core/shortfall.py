"""Whether a pool is short, since when, and which failed launches speak for it now."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from capacity.core.coverage import Data
from capacity.core.failures import Failure, Kind, classify
from capacity.core.pools import Pool, PoolKind
from capacity.core.resources import Activity, Reservation
from capacity.core.snapshot import Snapshot

GAP_PATIENCE = timedelta(minutes=10)
BOOT_PATIENCE = timedelta(minutes=20)  # bare-metal types take about this long
SAME_ATTEMPT = timedelta(seconds=60)
SAME_ROUND_OF_ZONES = timedelta(minutes=10)
STILL_RELEVANT = timedelta(hours=1)
BREAK_IN_A_RUN = timedelta(hours=6)

_AIM = re.compile(
    r"(?:At (\S+) an instance was started[^.]*)?increasing the capacity from (\d+) to (\d+)"
)
_ZONAL = {Kind.NO_CAPACITY, Kind.NO_ADDRESSES, Kind.TYPE_NOT_OFFERED, Kind.RESERVATION_FULL}


@dataclass(frozen=True)
class FailedLaunch:
    failure: Failure
    at: datetime | None = None  # None for an EKS health issue, which has no time
    ref: str = ""
    zone: str | None = None
    subnet_id: str | None = None
    aim: int | None = None  # the capacity that the group was trying to reach
    died_at_boot: bool = False

    @property
    def kind(self) -> Kind:
        return self.failure.kind


@dataclass(frozen=True)
class Shortfall:
    short: bool = False
    failures: tuple[FailedLaunch, ...] = ()  # the present run, newest first
    latest: tuple[FailedLaunch, ...] = ()  # those of them that decide the cause
    since: datetime | None = None
    draining: Reservation | None = None  # the Capacity Block whose planned end explains the gap

    def said(self, *kinds: Kind) -> list[FailedLaunch]:
        """The deciding failures of these kinds."""
        return [failed for failed in self.latest if failed.kind in kinds]


def shortfall_of(snapshot: Snapshot, pool: Pool) -> Shortfall:
    return snapshot.derived(_assess_all).get(id(pool)) or Shortfall()


def _assess_all(snapshot: Snapshot) -> dict[int, Shortfall]:
    return {id(pool): _assess(snapshot, pool) for pool in snapshot.pools if pool.live and pool.gap}


def _assess(snapshot: Snapshot, pool: Pool) -> Shortfall:
    if (pool.status or "").lower().startswith("delet"):
        return Shortfall()
    named = named_reservations(snapshot, pool)
    if draining := next((r for r in named if _drains(r, pool, snapshot.at)), None):
        return Shortfall(draining=draining)
    started = [r.starts_at for r in named if r.state == "active" and r.starts_at]
    failures = tuple(
        failed
        for failed in _present_failures(snapshot, pool)
        if not (started and failed.at and failed.at < min(started))
    )
    latest = _deciding(failures)
    times = [failed.at for failed in failures if failed.at]
    changed_at = _last_change(pool, started)
    began = [min(times) if times else changed_at, pool.gap_since]
    since = min((time for time in began if time), default=None)
    short = not _awaits_start(pool, named, latest) and _is_short(snapshot, pool, latest, changed_at)
    return Shortfall(short, failures, latest, since)


def named_reservations(snapshot: Snapshot, pool: Pool) -> list[Reservation]:
    """The listed reservations that the pool targets by id."""
    ids = {i for x in pool.launches if not x.policy.opted_out for i in x.policy.reservation_ids}
    return [snapshot.reservations[i] for i in sorted(ids) if i in snapshot.reservations]


def drain_start(reservation: Reservation, eks: bool = False) -> datetime | None:
    """When instances start to go: EC2 empties a Capacity Block early, and EKS earlier still."""
    if reservation.ends_at is None or not reservation.is_block:
        return reservation.ends_at
    ultra_server = (reservation.instance_type or "").startswith(("p6e-", "trn2u.", "trn3u.", "u-"))
    return reservation.ends_at - timedelta(minutes=60 if ultra_server else 40 if eks else 30)


def _drains(reservation: Reservation, pool: Pool, now: datetime) -> bool:
    start = drain_start(reservation, pool.kind is PoolKind.EKS_NODE_GROUP)
    return bool(start and reservation.ends_at and start <= now < reservation.ends_at)


def _awaits_start(pool: Pool, named: list[Reservation], latest: tuple[FailedLaunch, ...]) -> bool:
    if not named:
        return any(failed.kind is Kind.RESERVATION_NOT_STARTED for failed in latest)
    must_wait = all(launch.policy.required for launch in pool.launches)
    on_time = [r for r in named if r.upcoming and r.state != "delayed"]
    return must_wait and bool(on_time) and not any(r.state == "active" for r in named)


def _is_short(
    snapshot: Snapshot, pool: Pool, latest: tuple[FailedLaunch, ...], changed_at: datetime | None
) -> bool:
    now = snapshot.at
    failed_at = latest[0].at if latest else None
    if latest and latest[0].died_at_boot and not _succeeded_since(pool, failed_at):
        return True  # the instance that boots now is only the next to die
    if _booting(snapshot, pool) >= pool.gap:
        return False
    if "Launch" in pool.suspended:
        return True
    if _rolling(pool, now) and (not latest or _succeeded_since(pool, failed_at)):
        return False
    if latest:
        return True
    starts = [time for time in (changed_at, pool.gap_since) if time]
    return not starts or now - min(starts) >= GAP_PATIENCE


def _booting(snapshot: Snapshot, pool: Pool) -> int:
    units = 0
    for member in pool.members:
        if member.state.startswith("Pending"):
            instance = snapshot.instances.get(member.instance_id)
            launches = (a for a in pool.activities if member.instance_id in a.description)
            times = [a.started_at for a in launches] + [instance and instance.launched_at]
            launched = max((time for time in times if time), default=snapshot.at)
            units += member.units if snapshot.at - launched < BOOT_PATIENCE else 0
    return units


def _rolling(pool: Pool, now: datetime) -> bool:
    return any(
        now - activity.started_at < BOOT_PATIENCE
        and not activity.is_failed_launch
        and (pool.status == "UPDATING" or "instance refresh" in activity.cause)
        for activity in pool.activities
    )


def _succeeded_since(pool: Pool, time: datetime | None) -> bool:
    return time is not None and any(
        a.is_launch and a.status == "Successful" and a.started_at > time for a in pool.activities
    )


def _last_change(pool: Pool, others: list[datetime]) -> datetime | None:
    times = [
        *others,
        pool.created_at,
        pool.modified_at,
        *(a.started_at for a in pool.activities if not a.is_failed_launch),
        *(instance.launched_at for instance in pool.instances),
    ]
    return max((time for time in times if time), default=None)


def failed_launches(pool: Pool) -> list[FailedLaunch]:
    """Failed launches since the pool last reached its request, newest first."""
    heaviest = max((member.units for member in pool.members), default=1)
    found: list[FailedLaunch] = []
    spoiled, successes = set(), Counter[str]()
    for activity in pool.activities:
        aim = _AIM.search(activity.cause)
        if activity.is_failed_launch:
            if found and found[-1].at and found[-1].at - activity.started_at > BREAK_IN_A_RUN:
                break
            found.append(_failed(activity, aim and int(aim[3])))
            spoiled.add(aim and aim[0])
        elif "difference between desired and actual capacity, shrinking" in activity.cause:
            break
        elif aim and activity.is_launch and activity.status == "Successful":
            successes[aim[0]] += heaviest
            if aim[0] not in spoiled and successes[aim[0]] >= int(aim[3]) - int(aim[2]):
                break
    return found


def _failed(activity: Activity, aim: int | None) -> FailedLaunch:
    failure = classify(activity.message or activity.description)
    return FailedLaunch(
        failure=failure,
        at=activity.started_at,
        ref=activity.id,
        zone=failure.zone or activity.zone,
        subnet_id=activity.subnet_id,
        aim=aim,
        died_at_boot=activity.status == "Cancelled"
        and bool(re.search(r"\bi-\w", activity.description)),
    )


def _present_failures(snapshot: Snapshot, pool: Pool) -> list[FailedLaunch]:
    if not pool.activities or not (snapshot.has(Data.ACTIVITIES) or failed_launches(pool)):
        return _reported_by_eks(pool)
    failures = failed_launches(pool)
    newest = failures[0] if failures else None
    if newest and newest.at and snapshot.at - newest.at > STILL_RELEVANT:
        moved_on = newest.aim not in (None, pool.requested) or _succeeded_since(
            pool, newest.at + SAME_ROUND_OF_ZONES
        )
        if moved_on and "Launch" not in pool.suspended:
            return []
    return failures


def _reported_by_eks(pool: Pool) -> list[FailedLaunch]:
    failures = [
        FailedLaunch(classify(f"{issue.code}: {issue.message}"), ref="EKS health issue")
        for issue in pool.health_issues
    ]
    return [
        failed
        for failed in failures
        if failed.kind is not Kind.UNKNOWN or failed.failure.text.startswith("AsgInstanceLaunch")
    ]


def _deciding(failures: tuple[FailedLaunch, ...]) -> tuple[FailedLaunch, ...]:
    """The last attempt, and what other zones said just before, since a group tries them in turn."""
    if not failures or failures[0].at is None:
        return failures
    newest, deciding, zones = failures[0].at, [], set()
    for failed in failures:
        age = newest - (failed.at or newest)
        if age > SAME_ROUND_OF_ZONES:
            break
        zonal = {failed.kind, failures[0].kind} <= _ZONAL and failed.zone and failures[0].zone
        if age < SAME_ATTEMPT or (zonal and failed.zone not in zones):
            deciding.append(failed)
            zones.add(failed.zone)
    return tuple(deciding)
