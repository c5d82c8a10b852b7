"""Diagnoses what was read and stores it, whole or not at all."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db import transaction

from capacity.analysis.lifecycle import Timing
from capacity.core.diagnosis import Diagnosis
from capacity.core.documents import Collection
from capacity.core.snapshot import Snapshot
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from dashboard.models import ObservedSpan, PollRun, Scope, Source
from dashboard.services import alerts
from dashboard.services.polling import snapshots
from dashboard.services.polling.storing import (
    activities,
    causes,
    changes,
    findings,
    launch_counts,
    past,
    pools,
    readings,
    reservations,
    since_failure,
)
from dashboard.services.polling.storing.incidents import Tracker
from dashboard.services.reservations import alternative_capacity, ledger, rates, readiness


class OutOfOrder(Exception):
    """The data is older than what the scope already holds."""


def store_collection(scope: Scope, collection: Collection, *, continuous: bool = False) -> PollRun:
    """`continuous` counts the time since the previous poll as observed, however long it is."""
    diagnosis = examine(scope, read_collection(collection))
    packed = snapshots.pack_documents(collection)
    with transaction.atomic():
        run = store_diagnosis(scope, diagnosis, continuous=continuous)
        if run.outcome != PollRun.Outcome.FAILED:
            snapshots.keep(scope, documents=packed)
    return run


def store_snapshot(scope: Scope, snapshot: Snapshot, *, continuous: bool = False) -> PollRun:
    return store_diagnosis(scope, examine(scope, snapshot), continuous=continuous)


def examine(scope: Scope, snapshot: Snapshot) -> Diagnosis:
    """Takes no lock."""
    scope.refresh_from_db()
    recall(scope, snapshot)
    return diagnose(snapshot)


def recall(scope: Scope, snapshot: Snapshot) -> None:
    """Add stored history and operators' settings."""
    pools.recall(scope, snapshot)
    since_failure.abandon_where_full(scope, snapshot)
    reservations.recall(scope, snapshot)
    rates.apply(scope, snapshot)


@transaction.atomic
def store_diagnosis(
    scope: Scope, diagnosis: Diagnosis, *, continuous: bool = False, seconds: float = 0
) -> PollRun:
    scope.refresh_from_db(from_queryset=Scope.with_removed.select_for_update(no_key=True))
    snapshot = diagnosis.snapshot
    if scope.polled_at and snapshot.at < scope.polled_at:
        raise OutOfOrder(f"{scope} already holds later data, of {scope.polled_at:%F %T} UTC.")
    timing = _timing(scope)
    if continuous:
        timing = replace(timing, longest_silence=timedelta.max)

    joined = readings.extend_spans(scope, snapshot, timing.longest_silence)
    changes.record(scope, snapshot)
    troubles = causes.settle(scope, diagnosis, timing)
    pool_rows, new_pools = pools.store(scope, diagnosis)
    reservation_rows = reservations.store(scope, snapshot)
    activities.store(scope, snapshot)
    launch_counts.store(scope, snapshot)
    past.reconstruct(scope, snapshot, pool_rows, new_pools)
    findings.store(scope, diagnosis)
    Tracker(scope, diagnosis, timing, pool_rows, reservation_rows).run(troubles)
    run = readings.record(scope, diagnosis, seconds)

    ledger.record_poll(scope, diagnosis, joined.get(ObservedSpan.Of.RESERVATIONS))
    alternative_capacity.record_poll(scope, snapshot)
    readiness.record_poll(scope, diagnosis)
    if scope.source.kind == Source.Kind.AWS:
        alerts.queue_for_poll(scope, snapshot.at)
    return run


def _timing(scope: Scope) -> Timing:
    if scope.source.kind == Source.Kind.IMPORT:  # no later poll will come to confirm anything
        return Timing(longest_silence=Scope.longest_silence())
    return Timing(
        pending=timedelta(seconds=settings.PENDING_SECONDS),
        recovery=timedelta(seconds=settings.RECOVERY_SECONDS),
        interval=timedelta(seconds=settings.POLL_SECONDS),
        longest_silence=Scope.longest_silence(),
    )
