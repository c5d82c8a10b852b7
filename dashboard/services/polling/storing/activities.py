"""Stores the scaling activities that are new, or whose status has changed."""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta

from django.conf import settings

from capacity.core import resources as core
from capacity.core.snapshot import Snapshot
from dashboard.models import Activity, Scope
from dashboard.services.polling.storing import rows


def store(scope: Scope, snapshot: Snapshot) -> None:
    oldest = snapshot.at - timedelta(days=settings.RETENTION_DAYS)
    listed = {a.id: a for of in snapshot.activities.values() for a in of if a.started_at >= oldest}
    if not listed:
        return
    known = scope.activities.filter(started_at__gte=min(a.started_at for a in listed.values()))
    statuses = dict(known.values_list("aws_id", "status"))
    changed = [_row(scope, a) for a in listed.values() if statuses.get(a.id) != a.status]
    progress = ("ended_at", "status", "is_failed_launch", "description", "message", "zone")
    rows.upsert(changed, "aws_id", progress)


def stored(scope: Scope) -> dict[str, list[core.Activity]]:
    """By group, with what it takes to rebuild the counts."""
    by_group = defaultdict(list)
    names = ("group", "started_at", "ended_at", "status", "description", "cause")
    for row in scope.activities.all():
        activity = core.Activity(row.aws_id, **{name: getattr(row, name) for name in names})
        by_group[row.group].append(activity)
    return by_group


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
