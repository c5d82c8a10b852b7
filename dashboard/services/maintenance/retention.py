"""Forgets old history. Incidents, reservations, the ledger and imported files are kept."""

from __future__ import annotations

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef

from dashboard.models import LaunchCount, LedgerStretch, PoolStep, ReservationStep, Scope, Source
from dashboard.services.fleet import sums

POLL_RUN_DAYS = 7


def prune(now: datetime) -> None:
    cutoff = now - timedelta(days=settings.RETENTION_DAYS)
    for scope in Scope.with_removed.exclude(source__kind=Source.Kind.IMPORT).only("pk"):
        scope.runs.filter(at__lt=max(cutoff, now - timedelta(days=POLL_RUN_DAYS))).delete()
        scope.activities.filter(started_at__lt=cutoff).delete()
        scope.launch_counts.filter(period__lt=cutoff.timestamp() // LaunchCount.SECONDS).delete()
        scope.days.filter(start__lte=cutoff - sums.DAY).delete()
        scope.changes.filter(at__lt=cutoff).delete()
        scope.pools.filter(gone_at__lt=cutoff).only("pk").delete()
        for model, owner in ((PoolStep, "pool"), (ReservationStep, "reservation")):
            old = model.objects.filter(at__lte=cutoff)
            # The last step before the cut-off stays, because it holds until the next one.
            later = old.filter(at__gt=OuterRef("at"), **{owner: OuterRef(owner)})
            old.filter(Exists(later), **{f"{owner}__scope": scope}).delete()
        scope.spans.filter(end__lt=cutoff).delete()
        scope.spans.filter(start__lt=cutoff).update(start=cutoff)
    LedgerStretch.objects.filter(end__lt=cutoff).delete()
    sums.summarise_days(cutoff, now)
