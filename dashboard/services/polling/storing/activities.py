"""Stores the scaling activities that are new, or whose status has changed.

Charts mark every failed launch, so those stay. Any other activity stays while it is among its
pool's latest, which the pool's page lists.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from operator import itemgetter

from django.conf import settings

from capacity.core import resources as core
from capacity.core.attempts import LaunchAttempt
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.storable import LONGEST_ID, shortened
from dashboard.models import Activity, Scope
from dashboard.services.polling.storing import rows

LATEST_KEPT = 100
_ORDER = ("started_at", "aws_id")


def store(scope: Scope, snapshot: Snapshot) -> None:
    oldest = snapshot.at - timedelta(days=settings.RETENTION_DAYS)
    keep_all = _past_needs_them(scope, snapshot)
    listed = {
        fields["aws_id"]: fields
        for of_pool in _by_pool(snapshot)
        for position, fields in enumerate(sorted(of_pool, key=itemgetter(*_ORDER), reverse=True))
        if fields["started_at"] >= oldest
        and (keep_all or fields["is_failed_launch"] or position < LATEST_KEPT)
    }
    statuses: dict[str, str] = {}
    for batch in rows.batches([*listed]):
        statuses |= scope.activities.filter(aws_id__in=batch).values_list("aws_id", "status")
    changed = [
        Activity(scope=scope, **fields)
        for key, fields in listed.items()
        if key not in statuses or (fields["by_auto_scaling"] and statuses[key] != fields["status"])
    ]
    progress = ("ended_at", "status", "is_failed_launch", "description", "message", "zone")
    rows.upsert(changed, "aws_id", progress)
    if scope.polled_at and not keep_all:
        _drop_displaced(scope, (row for row in changed if row.aws_id not in statuses))


def _past_needs_them(scope: Scope, snapshot: Snapshot) -> bool:
    """Unless the first poll rebuilds the past, a later one does so from the stored rows."""
    at_once = not scope.polled_at and snapshot.has(ResourceType.GROUPS, ResourceType.ACTIVITIES)
    return not (scope.reconstructed or at_once)


def _drop_displaced(scope: Scope, new: Iterable[Activity]) -> None:
    """Reads only the rows that the new ones pushed down, however many lie below those."""
    displaced: list[int] = []
    by_pool = Counter((row.group, row.by_auto_scaling) for row in new)
    for (group, by_auto_scaling), number in by_pool.items():
        own = scope.activities.filter(group=group, by_auto_scaling=by_auto_scaling)
        latest = own.order_by(*_ORDER).reverse().values_list("pk", "is_failed_launch")
        below = latest[LATEST_KEPT : LATEST_KEPT + number]
        displaced += (pk for pk, is_failed_launch in below if not is_failed_launch)
    for batch in rows.batches(displaced):
        Activity.objects.filter(pk__in=batch).delete()


def stored(scope: Scope) -> dict[str, list[core.Activity]]:
    """By group, with what it takes to rebuild the counts."""
    by_group = defaultdict(list)
    names = ("group", "started_at", "ended_at", "status", "description", "cause")
    for row in scope.activities.filter(by_auto_scaling=True):
        activity = core.Activity(row.aws_id, **{name: getattr(row, name) for name in names})
        by_group[row.group].append(activity)
    return by_group


def _by_pool(snapshot: Snapshot) -> Iterator[Iterable[rows.Fields]]:
    yield from (map(_of_activity, activities) for activities in snapshot.activities.values())
    yield from (_requests(pool) for pool in snapshot.pools if not pool.group_name)


def _requests(pool: Pool) -> Iterator[rows.Fields]:
    """One attempt for each request: a failed one, if any."""
    timed = [attempt for attempt in reversed(pool.attempts) if attempt.at]
    by_ref = {a.ref: a for a in timed} | {a.ref: a for a in timed if a.failed}
    return (_of_attempt(pool, attempt) for attempt in by_ref.values())


def _of_attempt(pool: Pool, attempt: LaunchAttempt) -> rows.Fields:
    failed = attempt.failed and (attempt.got or 0) < (attempt.asked or 1)
    got, asked = ("an unknown number" if n is None else n for n in (attempt.got, attempt.asked))
    return {
        "aws_id": shortened(attempt.ref, LONGEST_ID),
        "group": pool.name,
        "by_auto_scaling": False,
        "started_at": attempt.at,
        "status": "Failed" if failed else "Successful",
        "is_launch": True,
        "is_failed_launch": failed,
        "description": f"Asked for {asked}, and got {got}",
        "cause": f"Called by {attempt.caller}" if attempt.caller else "",
        "message": attempt.text,
        "zone": attempt.zone or "",
    }


def _of_activity(activity: core.Activity) -> rows.Fields:
    return {
        "aws_id": activity.id,
        "group": activity.group,
        "by_auto_scaling": True,
        "started_at": activity.started_at,
        "ended_at": activity.ended_at,
        "status": activity.status,
        "is_launch": activity.is_launch,
        "is_failed_launch": activity.is_failed_launch,
        "description": activity.description,
        "cause": activity.cause,
        "message": activity.message,
        "zone": activity.zone or "",
    }
