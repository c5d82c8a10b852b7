"""Stores the scaling activities that are new, or whose status has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from capacity.core import resources as core
from capacity.core.attempts import LaunchAttempt
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from dashboard.models import Activity, Scope
from dashboard.services.polling.storing import rows


def store(scope: Scope, snapshot: Snapshot) -> None:
    oldest = snapshot.at - timedelta(days=settings.RETENTION_DAYS)
    listed = {a.id: a for of in snapshot.activities.values() for a in of if a.started_at >= oldest}
    attempts = [(p, a) for p, a in _requests(snapshot) if a.at and a.at >= oldest]
    times = [*(a.started_at for a in listed.values()), *(a.at for _, a in attempts if a.at)]
    if not times:
        return
    statuses = dict(
        scope.activities.filter(started_at__gte=min(times)).values_list("aws_id", "status")
    )
    changed = [_row(scope, a) for a in listed.values() if statuses.get(a.id) != a.status]
    new = {a.ref[-100:]: (pool, a) for pool, a in attempts if a.ref[-100:] not in statuses}
    changed += (_attempt_row(scope, pool, attempt, key) for key, (pool, attempt) in new.items())
    progress = ("ended_at", "status", "is_failed_launch", "description", "message", "zone")
    rows.upsert(changed, "aws_id", progress)


def stored(scope: Scope) -> dict[str, list[core.Activity]]:
    """By group, with what it takes to rebuild the counts."""
    by_group = defaultdict(list)
    names = ("group", "started_at", "ended_at", "status", "description", "cause")
    for row in scope.activities.filter(by_auto_scaling=True):
        activity = core.Activity(row.aws_id, **{name: getattr(row, name) for name in names})
        by_group[row.group].append(activity)
    return by_group


def _requests(snapshot: Snapshot) -> Iterator[tuple[Pool, LaunchAttempt]]:
    """One attempt for each request of the pools that no group backs: a failed one, if any."""
    for pool in snapshot.pools:
        if not pool.group_name:
            timed = [attempt for attempt in reversed(pool.attempts) if attempt.at]
            by_ref = {a.ref: a for a in timed} | {a.ref: a for a in timed if a.failed}
            yield from ((pool, attempt) for attempt in by_ref.values())


def _attempt_row(scope: Scope, pool: Pool, attempt: LaunchAttempt, key: str) -> Activity:
    failed = attempt.failed and (attempt.got or 0) < (attempt.asked or 1)
    got, asked = ("an unknown number" if n is None else n for n in (attempt.got, attempt.asked))
    return Activity(
        scope=scope,
        aws_id=key,
        group=pool.name,
        by_auto_scaling=False,
        started_at=attempt.at or timezone.now(),
        status="Failed" if failed else "Successful",
        is_launch=True,
        is_failed_launch=failed,
        description=f"Asked for {asked}, and got {got}",
        cause=f"Called by {attempt.caller}" if attempt.caller else "",
        message=attempt.text,
        zone=attempt.zone or "",
    )


def _row(scope: Scope, activity: core.Activity) -> Activity:
    return Activity(
        scope=scope,
        aws_id=activity.id,
        group=activity.group,
        started_at=activity.started_at,
        ended_at=activity.ended_at,
        status=activity.status,
        is_launch=activity.is_launch,
        is_failed_launch=activity.is_failed_launch,
        description=activity.description,
        cause=activity.cause,
        message=activity.message,
        zone=activity.zone or "",
    )
