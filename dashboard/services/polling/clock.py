"""Keeps a scope's times in order when the clock has been wrong.

When the clock is behind the last poll, either it was fast then or it is slow now. AWS refuses a
request that is signed minutes off, and dates its own records, so a poll that AWS answers with
nothing from the future shows that the clock is right.
"""

from __future__ import annotations

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Max, QuerySet

from capacity.analysis.health import POOL_DATA
from capacity.core.coverage import ResourceType, Status
from capacity.core.documents import Collection
from capacity.core.snapshot import Snapshot
from capacity.wording import utc
from dashboard import models
from dashboard.models import Scope
from dashboard.services.clocks import LONG_JUMP, TOLERANCE, bring_back

log = logging.getLogger(__name__)


def corrected(scope: Scope, collection: Collection, snapshot: Snapshot) -> Collection:
    """The collection itself, unless its time is in doubt."""
    if (at := time_of_poll(scope, snapshot)) != snapshot.at:
        return replace(collection, at=at)
    if not _may_be_fast(scope, snapshot):
        return collection
    _forget_pending(scope)
    if not snapshot.has(ResourceType.LAUNCH_EVENTS):
        return collection
    # CloudTrail is asked by time, and has nothing for a time that is still to come.
    doubt = "the clock has moved on by hours since the last poll, and may be wrong"
    events = replace(snapshot.reading(ResourceType.LAUNCH_EVENTS), status=Status.PARTIAL)
    doubted = {ResourceType.LAUNCH_EVENTS: replace(events, detail=doubt)}
    return replace(collection, coverage=collection.coverage | doubted)


def _may_be_fast(scope: Scope, snapshot: Snapshot) -> bool:
    """A server that slept looks the same, so this is doubted only until the next poll."""
    now, last = snapshot.at, scope.polled_at
    if last is None or now - last < LONG_JUMP or now - _newest_record(snapshot, last) < LONG_JUMP:
        return False
    before = scope.runs.filter(at__lt=last).aggregate(at=Max("at"))["at"]
    return before is not None and now - last > 10 * (last - before)  # cron may poll that seldom


def _forget_pending(scope: Scope) -> None:
    """How long these errors have held is no longer known."""
    Scope.with_removed.filter(pk=scope.pk).update(pending={})
    scope.incidents.exclude(next_cause=None).update(next_cause=None)


def time_of_poll(scope: Scope, snapshot: Snapshot) -> datetime:
    """A time that is not before the last poll's, which is moved back if it was wrong."""
    now, last = snapshot.at, scope.polled_at
    if last is None or last - now <= TOLERANCE:
        return max(now, last or now)
    if not any(snapshot.has(kind) for kind in POOL_DATA):
        return last
    if _newest_record(snapshot, now) - now > TOLERANCE:
        return last + timedelta(seconds=settings.POLL_SECONDS)
    log.warning("The clock has gone back since %s was polled, at %s.", scope, utc(last))
    _rewind(scope, now)
    return now


def _newest_record(snapshot: Snapshot, default: datetime) -> datetime:
    times = [
        *(activity.started_at for of in snapshot.activities.values() for activity in of[:1]),
        *(instance.launched_at for instance in snapshot.instances.values()),
    ]
    return max(filter(None, times), default=default)


@transaction.atomic
def _rewind(scope: Scope, now: datetime) -> None:
    own = Scope.with_removed.filter(pk=scope.pk)
    _forget_pending(scope)
    incident_times = ("started_at", "opened_at", "last_seen_at", "checked_at", "frozen_since")
    presence = ("first_seen_at", "missing_since", "gone_at")
    times: list[tuple[QuerySet[Any], tuple[str, ...]]] = [
        (own, ("polled_at", "observed_at", "whole_at", "failing_since")),
        (scope.runs.all(), ("at",)),
        (scope.spans.all(), ("start", "end")),
        (scope.pools.all(), (*presence, "gap_since")),
        (scope.reservations.all(), presence),
        (scope.findings.all(), ("first_seen_at", "unconfirmed_since")),
        (scope.changes.all(), ("at", "not_before", "author_due_at")),
        (scope.incidents.all(), (*incident_times, "clear_since", "resolved_at", "returned_at")),
        (models.PoolStep.objects.filter(pool__scope=scope), ("at",)),
        (models.ReservationStep.objects.filter(reservation__scope=scope), ("at",)),
        (models.IncidentStep.objects.filter(incident__scope=scope), ("at",)),
        (models.IncidentEvent.objects.filter(incident__scope=scope), ("at",)),
    ]
    for rows, columns in times:
        bring_back(rows, now, *columns)
    scope.refresh_from_db()
