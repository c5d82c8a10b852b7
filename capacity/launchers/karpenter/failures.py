"""Karpenter's failed launches, from its NodeClaims, its Events and its log."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from capacity.analysis.failed_launches import SAME_ROUND_OF_ZONES
from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.snapshot import Snapshot
from capacity.readers.kubernetes.karpenter.names import (
    cluster_running,
    node_pool_of_claim,
    pool_name,
)

# Claims that share one fleet request fail together. A retry is a new claim, seconds later.
SAME_BATCH = timedelta(seconds=2)
SAME_CALL = timedelta(seconds=30)  # between CloudTrail's time for a call and Karpenter's

_FAILED_CLAIM = re.compile(r"NodeClaim (\S+) event: |(\S+) nominated for this pod failed to launch")
_FLEET_ERRORS = re.compile(r"(?:with fleet error\(s\), |; )([A-Z][A-Za-z.]+): ")
_DETAILS = re.compile(r" \(aws-error-code=.*", re.DOTALL)  # the code in there is a constant
# Karpenter made no call: it avoids for some minutes whatever EC2 has just refused.
_NOT_TRIED = "all requested instance types were unavailable"


@dataclass(frozen=True)
class Failure:
    """Of one NodeClaim."""

    claim: str
    pool: str
    cluster: str | None
    at: datetime | None
    source: AttemptSource
    words: str


def failures_by_pool(snapshot: Snapshot) -> dict[str, list[Failure]]:
    """Newest first, and each claim once. The log has the most of an error, and an Event least."""
    by_claim = {
        (failure.pool, failure.claim): failure
        for failure in (*_in_events(snapshot), *_in_claims(snapshot), *_in_log(snapshot))
        if failure.source is AttemptSource.NODE_CLAIM or (failure.at and failure.at <= snapshot.at)
    }
    launched = {(c.pool, c.name) for c in snapshot.kubernetes.node_claims if c.launched_at}
    by_pool = defaultdict(list)
    for failure in sorted(by_claim.values(), key=lambda f: f.at or snapshot.at, reverse=True):
        if (failure.pool, failure.claim) not in launched:
            by_pool[failure.pool].append(failure)
    return by_pool


def _in_events(snapshot: Snapshot) -> Iterator[Failure]:
    for event in reversed(snapshot.kubernetes.events):
        if event.kind == "NodeClaim" and event.reason == "InsufficientCapacityError":
            words = event.message.removeprefix(f"NodeClaim {event.name} event: ")
            yield _named(
                snapshot, event.name, event.cluster, event.last_at, AttemptSource.EVENT, words
            )
        elif event.kind == "Pod" and (copied := _FAILED_CLAIM.search(event.message)):
            claim = (copied[1] or copied[2]).rpartition("/")[2]
            words = event.message[copied.end() :].lstrip(":, ")
            yield _named(snapshot, claim, event.cluster, event.last_at, AttemptSource.EVENT, words)


def _in_claims(snapshot: Snapshot) -> Iterator[Failure]:
    clusters = {claim.pool: claim.cluster for claim in snapshot.kubernetes.node_claims}
    for claim in snapshot.kubernetes.failed_claims:
        cluster, source = clusters.get(claim.pool), AttemptSource.NODE_CLAIM
        yield Failure(claim.name, claim.pool, cluster, claim.since, source, claim.message)


def _in_log(snapshot: Snapshot) -> Iterator[Failure]:
    for line in sorted(snapshot.kubernetes.logged_failures, key=lambda line: line.at):
        yield _named(snapshot, line.claim, None, line.at, AttemptSource.KARPENTER_LOG, line.error)


def _named(
    snapshot: Snapshot,
    claim: str,
    cluster: str | None,
    at: datetime | None,
    source: AttemptSource,
    words: str,
) -> Failure:
    node_pool = node_pool_of_claim(claim)
    cluster = cluster or cluster_running(node_pool, snapshot)
    return Failure(claim, pool_name(cluster, node_pool), cluster, at, source, words)


def as_attempts(failures: list[Failure], known: list[LaunchAttempt]) -> Iterator[LaunchAttempt]:
    """One request for each batch of claims, less the calls that CloudTrail has already shown."""
    called = [attempt.at for attempt in known if attempt.failed and attempt.at]
    refused = [*called, *(f.at for f in failures if f.at and _NOT_TRIED not in f.words)]
    for batch in _batches(failures):
        at = batch[0].at
        if at and any(abs(at - time) <= SAME_CALL for time in called):
            continue
        echoes = at and any(timedelta() <= at - time <= SAME_ROUND_OF_ZONES for time in refused)
        for failure in {failure.words: failure for failure in reversed(batch)}.values():
            base = LaunchAttempt(
                at, failure.source, failure.claim, Outcome.FAILED, asked=len(batch), got=0
            )
            if _NOT_TRIED not in failure.words:
                yield from _errors(base, failure.words)
            elif not echoes:
                yield replace(base, message=failure.words, error_type=ErrorType.UNFULFILLABLE)


def _batches(failures: Iterable[Failure]) -> list[list[Failure]]:
    batches: list[list[Failure]] = []
    for failure in failures:
        newest = batches[-1][0].at if batches else None
        if newest and failure.at and newest - failure.at <= SAME_BATCH:
            batches[-1].append(failure)
        else:
            batches.append([failure])
    return batches


def _errors(base: LaunchAttempt, words: str) -> Iterator[LaunchAttempt]:
    """One for each error of the fleet, as CloudTrail gives them."""
    if "with fleet error(s), " not in words:
        yield classified(replace(base, message=words))
        return
    _, *parts = _FLEET_ERRORS.split(_DETAILS.sub("", words))
    for code, message in zip(parts[::2], parts[1::2], strict=True) if parts else [("", words)]:
        yield classified(replace(base, code=code, message=message))
