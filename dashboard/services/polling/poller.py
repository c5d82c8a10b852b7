"""One poll of one scope. The thread, the command and the Celery task all come here."""

from __future__ import annotations

import logging
import time
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from capacity.analysis.health import POOL_DATA
from capacity.collect import aws
from capacity.collect.ray import add_ray
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, InputError
from capacity.core.snapshot import Snapshot
from capacity.readers.assemble import read_collection
from capacity.readers.load import load_paths
from dashboard.models import PollRun, Scope, Source
from dashboard.services.polling import authors, claims, clock, listings, snapshots, storing
from dashboard.services.sources import scopes

log = logging.getLogger(__name__)


def poll(scope_id: int, *, even_if_not_due: bool = False) -> PollRun | None:
    """None if the scope is not due, or another process has it. Database faults are raised."""
    if not (claim := claims.take(scope_id, even_if_not_due=even_if_not_due)):
        return None
    started = time.monotonic()
    with claims.holding(claim):
        scope = Scope.with_removed.select_related("source").get(pk=scope_id)
        try:
            run = _poll_claimed(scope, claim, started)
        except claims.ClaimLost:
            if claims.polled().filter(pk=scope_id).exists():
                log.warning("The poll of %s lost its claim, and stored nothing.", scope)
            return None
    authors.look_up(scope, run.at)
    return run


def _poll_claimed(scope: Scope, claim: claims.Claim, started: float) -> PollRun:
    try:
        if scope.is_listing:
            return listings.poll(scope, claim, started)
        return _store(scope, claim, *_read(scope), started)
    except (claims.ClaimLost, InterfaceError, OperationalError):
        raise
    except Exception as error:  # it must show as an unreadable source, not as silence
        log.exception("The poll of %s failed", scope)
        failed = FetchStatus(Status.FAILED, detail=f"nodegap failed with {type(error).__name__}")
        if scope.is_listing:
            return listings.record(scope, claim, {ResourceType.IDENTITY: failed}, started)
        coverage = dict.fromkeys((*POOL_DATA, *scope.coverage), failed)
        snapshot = Snapshot(timezone.now(), scope.source.account_id, scope.region, coverage)
        snapshot.at = clock.time_of_poll(scope, snapshot)
        return _store(scope, claim, snapshot, {}, started)


def _read(scope: Scope) -> tuple[Snapshot, dict[str, bytes]]:
    """The documents are packed and let go here, since they are most of a poll's memory."""
    cache = snapshots.cache_of(scope)
    collection = _collect(scope, cache)
    packed = {"cache": snapshots.pack([cache])}
    if collection.documents and any(collection.coverage[kind].ok for kind in POOL_DATA):
        packed["documents"] = snapshots.pack_documents(collection)
    snapshot = _snapshot_of(scope, collection)
    if (corrected := clock.corrected(scope, collection, snapshot)) is not collection:
        snapshot = _snapshot_of(scope, corrected)
    return snapshot, packed


def _snapshot_of(scope: Scope, collection: Collection) -> Snapshot:
    try:
        paths = [scope.source.ray_config] if scope.source.ray_config else []
        return read_collection(collection, load_paths(paths).documents)
    except InputError as error:
        if not scope.source.ray_config:
            raise
        collection.coverage[ResourceType.RAY] = FetchStatus(Status.FAILED, detail=str(error))
        return read_collection(collection)


def _collect(scope: Scope, cache: dict[str, Any]) -> Collection:
    source, access = scope.source, scope.source.access
    collection = aws.collect(access, scope.region, cache)
    if not _is_whole(collection):  # another source of this account may have a way in that works
        for duplicate in scopes.duplicates_of(scope):
            attempt = aws.collect(duplicate.source.access, scope.region, cache)
            if _is_whole(attempt):
                collection, access = attempt, duplicate.source.access
                break
    if source.kubernetes:
        from capacity.collect.kubernetes import add_clusters  # its client is slow to import

        add_clusters(collection, access, source.kubeconfig or None)
    if source.ray_url:
        add_ray(collection, source.ray_url, source.ray_token_file or None)
    return collection


def _is_whole(collection: Collection) -> bool:
    return all(status.ok or kind.optional for kind, status in collection.coverage.items())


def _store(
    scope: Scope, claim: claims.Claim, snapshot: Snapshot, packed: dict[str, bytes], started: float
) -> PollRun:
    _identify(scope, snapshot)
    diagnosis = storing.examine(scope, snapshot)
    with transaction.atomic():
        claim.confirm()
        snapshots.keep(scope, **packed)
        run = storing.store_diagnosis(scope, diagnosis, seconds=time.monotonic() - started)
        claim.release()
    return run


def _identify(scope: Scope, snapshot: Snapshot) -> None:
    """Committed before the poll is stored, so that first polls of one account see each other."""
    source = scope.source
    if snapshot.account and snapshot.has(ResourceType.IDENTITY) and not source.account_id:
        unchanged = {"profile": source.profile, "role_arn": source.role_arn, "account_id": ""}
        Source.objects.filter(pk=source.pk, **unchanged).update(account_id=snapshot.account)
    scopes.deduplicate(source.account_id or snapshot.account or "", scope.region)
