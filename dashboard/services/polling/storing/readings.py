"""Records a poll's outcome and coverage, and extends the observed spans."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta

from capacity.analysis.health import POOL_DATA
from capacity.core.coverage import (
    NOT_READ,
    Coverage,
    FetchStatus,
    ResourceType,
    Status,
)
from capacity.core.diagnosis import Diagnosis
from capacity.core.snapshot import Snapshot
from dashboard.models import ObservedSpan, PollRun, Scope
from dashboard.stored import to_json

SPANS = {
    ObservedSpan.Of.POOLS: ResourceType.GROUPS,
    ObservedSpan.Of.RESERVATIONS: ResourceType.RESERVATIONS,
}


def faults(snapshot: Snapshot) -> Coverage:
    """The resource types whose fetch failed or was partial."""
    return {
        kind: reading
        for kind, reading in snapshot.coverage.items()
        if reading.status not in (Status.OK, Status.ABSENT)
    }


def is_whole(snapshot: Snapshot) -> bool:
    return all(kind.optional for kind in faults(snapshot))


def record(scope: Scope, diagnosis: Diagnosis, seconds: float) -> PollRun:
    snapshot, at = diagnosis.snapshot, diagnosis.snapshot.at
    scope.outcome, scope.problem = _outcome(snapshot), _problem(snapshot)
    scope.polled_at = at
    if scope.outcome != PollRun.Outcome.FAILED:
        scope.observed_at = at
    if scope.outcome == PollRun.Outcome.WHOLE:
        scope.whole_at, scope.failing_since = at, None
    else:
        scope.failing_since = scope.failing_since or at
    scope.coverage_json = _dated(snapshot, scope.coverage)
    scope.not_checked_json = [to_json(e) for e in diagnosis.not_checked if e.subject is None]
    scope.save(
        update_fields=[
            *("outcome", "problem", "polled_at", "observed_at", "whole_at", "failing_since"),
            *("coverage_json", "not_checked_json", "pending", "reconstructed"),
        ]
    )
    statuses = defaultdict(list)
    for kind, reading in snapshot.coverage.items():
        statuses[reading.status.value].append(kind.value)
    return scope.runs.create(
        at=at,
        seconds=round(seconds, 3),
        outcome=scope.outcome,
        problem=scope.problem,
        statuses=dict(statuses),
    )


def extend_spans(
    scope: Scope, snapshot: Snapshot, longest_silence: timedelta
) -> dict[str, datetime]:
    """Returns, for each span that this poll extends, the time at which it ended before."""
    joined: dict[str, datetime] = {}
    for of, kind in SPANS.items():
        if not snapshot.has(kind):
            continue
        span = scope.spans.filter(of=of).order_by("-start", "-id").first()
        if span and span.end == scope.polled_at and snapshot.at - span.end <= longest_silence:
            joined[of], span.end = span.end, snapshot.at
            span.save(update_fields=["end"])
        else:
            scope.spans.create(of=of, start=snapshot.at, end=snapshot.at)
    return joined


def _outcome(snapshot: Snapshot) -> str:
    if is_whole(snapshot):
        return PollRun.Outcome.WHOLE if snapshot.has(*POOL_DATA) else PollRun.Outcome.PARTIAL
    seen = any(snapshot.reading(k).status in (Status.OK, Status.PARTIAL) for k in SPANS.values())
    return PollRun.Outcome.PARTIAL if seen else PollRun.Outcome.FAILED


def _problem(snapshot: Snapshot) -> str:
    kinds = defaultdict(list)
    for kind, reading in faults(snapshot).items():
        if not kind.optional:
            kinds[describe(reading)].append(kind.value)
    if not kinds and (absent := [kind.value for kind in POOL_DATA if not snapshot.has(kind)]):
        kinds["not among the data"] = absent
    return "; ".join(
        f"{', '.join(names) if len(names) < 4 else f'{len(names)} kinds of data'}: {reason}"
        for reason, names in kinds.items()
    )[:2000]


def describe(reading: FetchStatus) -> str:
    if reading.status is Status.DENIED and reading.action:
        return f"denied, allow {reading.action}"
    status = "the login expired" if reading.status is Status.EXPIRED else reading.status.value
    return f"{status} ({reading.detail})" if reading.detail else status


def _dated(snapshot: Snapshot, before: Coverage) -> dict[str, object]:
    def dated(kind: ResourceType, reading: FetchStatus) -> FetchStatus:
        fallback = snapshot.at if reading.ok else before.get(kind, NOT_READ).read_at
        return replace(reading, read_at=reading.read_at or fallback)

    return {kind.value: to_json(dated(kind, r)) for kind, r in snapshot.coverage.items()}
