"""Which of a pool's failed launches still count, and which of those decide the cause."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from capacity.analysis.launch_errors import ErrorType, Failure, classify
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool
from capacity.core.resources import Activity
from capacity.core.snapshot import Snapshot

SAME_ATTEMPT = timedelta(seconds=60)
SAME_ROUND_OF_ZONES = timedelta(minutes=10)
STILL_RELEVANT = timedelta(hours=1)
BREAK_IN_A_RUN = timedelta(hours=6)
ROOM_AGAIN = 16  # free addresses at which a subnet's earlier failure is over

# Every activity of one attempt carries the same sentence, whether it succeeds or fails.
_ATTEMPT = re.compile(
    r"(?:At \S+ an instance was started[^.]*)?increasing the capacity from (\d+) to (\d+)"
)
_ZONAL = {
    ErrorType.NO_CAPACITY,
    ErrorType.NO_ADDRESSES,
    ErrorType.TYPE_NOT_OFFERED,
    ErrorType.RESERVATION_FULL,
}
_LAUNCH_FAILURES = "AsgInstanceLaunchFailures"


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
    def kind(self) -> ErrorType:
        return self.failure.kind


def failed_launches(pool: Pool, *, past_scale_in: bool = False) -> list[FailedLaunch]:
    """Failed launches since the pool last reached its request, newest first."""
    unit = max((member.units for member in pool.members), default=1)
    found: list[FailedLaunch] = []
    spoiled, successes = set(), Counter[str]()
    level = peak = pool.obtained or 0  # walking back in time from today's count
    launched_since: datetime | None = None
    for activity in pool.activities:
        attempt = _ATTEMPT.search(activity.cause)
        if pool.group_created_at and activity.started_at < pool.group_created_at:
            break  # an earlier group of the same name
        if activity.is_failed_launch:
            failed = _failed(activity, attempt and int(attempt[2]))
            made_good = launched_since and launched_since - activity.started_at > SAME_ATTEMPT
            if made_good and (peak >= failed.aim if failed.aim else not found):
                break
            if found and found[-1].at and found[-1].at - activity.started_at > BREAK_IN_A_RUN:
                break
            found.append(failed)
            spoiled.add(attempt and attempt[0])
        elif activity.is_launch and activity.status == "Successful":
            level, launched_since = level - unit, launched_since or activity.started_at
            if attempt and attempt[0] not in spoiled:
                successes[attempt[0]] += unit
                if successes[attempt[0]] >= int(attempt[2]) - int(attempt[1]):
                    break
        elif activity.description.startswith("Terminating"):
            if not past_scale_in and "actual capacity, shrinking" in activity.cause:
                break
            level += unit
            peak = max(peak, level)
    return found


def unmet_since(pool: Pool) -> datetime | None:
    """When the group last set out for its present request, if that attempt never got there."""
    attempts = [(a, found) for a in pool.activities if (found := _ATTEMPT.search(a.cause))]
    if not attempts or int(attempts[0][1][2]) != pool.requested:
        return None
    latest, numbers = attempts[0]
    if pool.group_created_at and latest.started_at < pool.group_created_at:
        return None
    unit = max((member.units for member in pool.members), default=1)
    arrived = sum(found[0] == numbers[0] and a.status == "Successful" for a, found in attempts)
    return latest.started_at if int(numbers[1]) + arrived * unit < int(numbers[2]) else None


def succeeded_since(pool: Pool, time: datetime | None) -> bool:
    return time is not None and any(
        a.is_launch and a.status == "Successful" and a.started_at > time for a in pool.activities
    )


def _failed(activity: Activity, aim: int | None) -> FailedLaunch:
    failure = classify(activity.message or activity.description)
    had_an_instance = bool(re.search(r"\bi-\w", activity.description))
    return FailedLaunch(
        failure=failure,
        at=activity.started_at,
        ref=activity.id,
        zone=failure.zone or activity.zone,
        subnet_id=activity.subnet_id,
        aim=aim,
        died_at_boot=activity.status == "Cancelled" and had_an_instance,
    )


def present_failures(snapshot: Snapshot, pool: Pool) -> list[FailedLaunch]:
    failures = failed_launches(pool)
    newest = failures[0] if failures else None
    if newest and newest.at and snapshot.at - newest.at > STILL_RELEVANT:
        moved_on = newest.aim not in (None, pool.requested) or succeeded_since(
            pool, newest.at + SAME_ROUND_OF_ZONES
        )
        if moved_on and "Launch" not in pool.suspended:
            failures = []
    # EKS keeps reporting launch failures that are over, so activities overrule it on those.
    overruled = bool(pool.activities) and snapshot.has(ResourceType.ACTIVITIES)
    return failures or _reported_by_eks(pool, overruled)


def _reported_by_eks(pool: Pool, overruled: bool) -> list[FailedLaunch]:
    reported = []
    for issue in pool.health_issues:
        failure = classify(f"{issue.code}: {issue.message}")
        of_settings = failure.kind is ErrorType.INVALID_TEMPLATE and issue.code != _LAUNCH_FAILURES
        of_launches = failure.kind is not ErrorType.UNKNOWN or issue.code == _LAUNCH_FAILURES
        if (
            of_settings
            or issue.code == "AutoScalingGroupNotFound"
            or (of_launches and not overruled)
        ):
            reported.append(FailedLaunch(failure, ref="EKS health issue"))
    return reported


def deciding(snapshot: Snapshot, failures: tuple[FailedLaunch, ...]) -> tuple[FailedLaunch, ...]:
    """The last attempt, and what other zones said just before, since a group tries them in turn."""
    if not failures or failures[0].at is None:
        return failures
    newest, chosen, zones = failures[0].at, [], set()
    for failed in failures:
        age = newest - (failed.at or newest)
        if age > SAME_ROUND_OF_ZONES:
            break
        zonal = {failed.kind, failures[0].kind} <= _ZONAL and failed.zone and failures[0].zone
        other_zone = zonal and failed.zone not in zones and not _has_room_again(snapshot, failed)
        if age < SAME_ATTEMPT or other_zone:
            chosen.append(failed)
            zones.add(failed.zone)
    return tuple(chosen)


def _has_room_again(snapshot: Snapshot, failed: FailedLaunch) -> bool:
    subnet = snapshot.subnets.get(failed.subnet_id or "")
    free = subnet.free_addresses if subnet else None
    return failed.kind is ErrorType.NO_ADDRESSES and (free or 0) >= ROOM_AGAIN
