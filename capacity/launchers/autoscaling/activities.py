"""Turns the prose of scaling activities into launch attempts and terminations."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from capacity.analysis.failed_launches import BREAK_IN_A_RUN, SAME_ATTEMPT
from capacity.analysis.launch_errors import classified
from capacity.core.attempts import (
    AttemptSource,
    LaunchAttempt,
    Outcome,
    Termination,
    TerminationReason,
)
from capacity.core.pools import Member, Pool, Resize
from capacity.core.resources import Activity

# Every activity of one scale-out carries the same sentence, whether it succeeds or fails.
_SCALE_OUT = re.compile(
    r"(?:At \S+ an instance was started[^.]*)?increasing the capacity from (\d+) to (\d+)"
)
_RESIZES = re.compile(r"changing the desired capacity|shrinking the capacity")
_BY_POLICY = re.compile(r"alarm|policy|scheduled action|predictive", re.IGNORECASE)
_BY_HAND = "update of AutoScalingGroup constraints"  # cluster-autoscaler never makes this call
_INSTANCE_ID = re.compile(r"\bi-\w+")
_HEALTH_CHECK = re.compile(r"health.check|status checks? failure", re.IGNORECASE)


def read_activities(pool: Pool, activities: list[Activity]) -> None:
    """`activities` are the group's, newest first."""
    pool.activities, pool.activities_read = activities, tuple(activities)
    unresolved = dict(_unresolved_failures(pool))
    others = [a for a in pool.attempts if a.source is not AttemptSource.SCALING_ACTIVITY]
    pool.attempts = [_attempt(a, unresolved.get(a.id)) for a in activities if a.is_launch] + others
    pool.terminations = list(filter(None, map(_termination, activities)))
    pool.members = _with_starts(pool.members, activities)
    pool.unmet_since = _unmet_since(pool)
    pool.last_resize = next((_resize(a) for a in activities if _RESIZES.search(a.cause)), None)
    moves = [activity for activity in activities if not activity.is_failed_launch]
    updating = pool.status == "UPDATING"
    pool.scaled_at = moves[0].started_at if moves else None
    pool.rolled_at = next(
        (a.started_at for a in moves if updating or "instance refresh" in a.cause), None
    )


def follow_edited_activities(pool: Pool) -> None:
    if tuple(pool.activities) != pool.activities_read:
        read_activities(pool, pool.activities)


def _resize(activity: Activity) -> Resize:
    cause = activity.cause
    by_policy, by_hand = bool(_BY_POLICY.search(cause)), _BY_HAND in cause
    return Resize(activity.started_at, cause, activity.id, by_policy, by_hand)


def _attempt(activity: Activity, unresolved: Outcome | None) -> LaunchAttempt:
    instance_ids = tuple(_INSTANCE_ID.findall(activity.description)[:1])
    launched = Outcome.LAUNCHED if activity.status == "Successful" else Outcome.LAUNCHING
    failed = activity.is_failed_launch
    attempt = LaunchAttempt(
        at=activity.started_at,
        source=AttemptSource.SCALING_ACTIVITY,
        ref=activity.id,
        outcome=(unresolved or Outcome.OVERCOME) if failed else launched,
        desired=_desired(activity) if failed else None,
        message=(activity.message or activity.description) if failed else "",
        zone=activity.zone,
        subnet_id=activity.subnet_id,
        instance_ids=instance_ids,
        died_at_boot=activity.status == "Cancelled" and bool(instance_ids),
    )
    return classified(attempt) if failed else attempt


def _desired(activity: Activity) -> int | None:
    scale_out = _SCALE_OUT.search(activity.cause)
    return int(scale_out[2]) if scale_out else None


def _largest_weight(pool: Pool) -> int:
    return max((member.units for member in pool.members), default=1)


def _unresolved_failures(pool: Pool) -> Iterator[tuple[str, Outcome]]:
    """The failed launches since the group last reached its desired capacity, by activity id.

    This walks back in time from today's count, and stops where the group was full.
    """
    unit, outcome = _largest_weight(pool), Outcome.FAILED
    spoiled, successes = set(), Counter[str]()
    level = peak = pool.obtained or 0
    launched_at: datetime | None = None
    failed_at: datetime | None = None
    for activity in pool.activities:
        at, scale_out = activity.started_at, _SCALE_OUT.search(activity.cause)
        if pool.group_created_at and at < pool.group_created_at:
            return  # an earlier group of the same name
        if activity.is_failed_launch:
            desired = _desired(activity)
            reached = peak >= desired if desired else failed_at is None
            if reached and launched_at and launched_at - at > SAME_ATTEMPT:
                return
            if failed_at and failed_at - at > BREAK_IN_A_RUN:
                return
            yield activity.id, outcome
            failed_at = at
            spoiled.add(scale_out and scale_out[0])
        elif activity.is_launch and activity.status == "Successful":
            level, launched_at = level - unit, launched_at or at
            if scale_out and scale_out[0] not in spoiled:
                successes[scale_out[0]] += unit
                if successes[scale_out[0]] >= int(scale_out[2]) - int(scale_out[1]):
                    return
        elif activity.description.startswith("Terminating"):
            if "actual capacity, shrinking" in activity.cause:
                outcome = Outcome.ABANDONED
            level += unit
            peak = max(peak, level)


def _unmet_since(pool: Pool) -> datetime | None:
    """When the group last scaled out to its present desired capacity, if it never got there."""
    if not pool.gap:
        return None
    scale_outs = [(a, found) for a in pool.activities if (found := _SCALE_OUT.search(a.cause))]
    if not scale_outs or int(scale_outs[0][1][2]) != pool.requested:
        return None
    latest, numbers = scale_outs[0]
    if pool.group_created_at and latest.started_at < pool.group_created_at:
        return None
    arrived = sum(found[0] == numbers[0] and a.status == "Successful" for a, found in scale_outs)
    reached = int(numbers[1]) + arrived * _largest_weight(pool)
    return latest.started_at if reached < int(numbers[2]) else None


def _termination(activity: Activity) -> Termination | None:
    text, cause = activity.description, activity.cause
    instance = _INSTANCE_ID.search(text) if text.startswith("Terminating") else None
    if not instance:
        return None
    if _HEALTH_CHECK.search(cause) and "instance refresh" not in cause:
        reason = TerminationReason.FAILED_HEALTH_CHECK
        if "terminated or stopped" in cause:
            reason = TerminationReason.FOUND_STOPPED
    elif "shrinking the capacity" in cause:
        return None
    else:
        reason = TerminationReason.OTHER
    return Termination(instance[0], activity.started_at, reason, cause, activity.id)


def _with_starts(members: list[Member], activities: list[Activity]) -> list[Member]:
    """An instance that comes back from Standby or a warm pool was launched long before."""
    if not any(member.booting for member in members):
        return members
    latest = {
        instance_id: activity.started_at
        for activity in reversed(activities)
        for instance_id in _INSTANCE_ID.findall(activity.description)
    }
    return [
        replace(member, booting_since=latest.get(member.instance_id)) if member.booting else member
        for member in members
    ]
