"""Launch attempts from HyperPod's cluster events, and from the status of its nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

from capacity.analysis.launch_errors import classified
from capacity.aws_calls import hyperpod as calls
from capacity.core.attempts import AttemptSource, LaunchAttempt, Outcome
from capacity.core.pools import Pool
from capacity.launchers.hyperpod.instance_groups import PROVISIONING_MINUTES
from capacity.launchers.managed import STATUS, judged, reported_failures
from capacity.readers.aws.records import Record, Records, text_of
from capacity.times import optional_time, parse_time

SOURCE = AttemptSource("HyperPod event")
_COMING = ("Pending", "DeepHealthCheckInProgress", "SystemUpdating")


@dataclass(frozen=True)
class _Sighting:
    cluster: str | None  # None: the saved output does not say
    group: str | None  # None: it concerns the whole cluster
    attempt: LaunchAttempt | None
    has_reason: bool = False
    coming_since: datetime | None = None  # of a node that is being set up


class Events:
    def __init__(self, records: Records) -> None:
        events = [*records.convert(calls.EVENTS, _event), *records.convert(calls.EVENT, _event)]
        self._events = list({e.attempt.ref: e for e in events if e.attempt}.values())
        self._nodes = records.convert(calls.NODES, _node)

    def give_to(self, pools: list[Pool]) -> None:
        for pool in pools:
            events, nodes = _of(pool, pools, self._events), _of(pool, pools, self._nodes)
            # A summary says only that provisioning failed. Its description may have been read.
            if any(event.has_reason for event in events):
                events = [e for e in events if e.has_reason or not (e.attempt and e.attempt.failed)]
            attempts = [event.attempt for event in events if event.attempt]
            pool.attempts = judged(pool, attempts, failing=pool.status in ("Degraded", "Failed"))
            pool.attempts += reported_failures(pool)
            pool.attempts += (node.attempt for node in nodes if node.attempt)
            coming = [node.coming_since for node in nodes if node.coming_since]
            if pool.gap and len(coming) >= pool.gap:
                pool.scaled_at, pool.provisioning_minutes = max(coming), PROVISIONING_MINUTES


def _of(pool: Pool, pools: list[Pool], sightings: list[_Sighting]) -> list[_Sighting]:
    cluster, group = pool.launcher_ids
    is_only = sum(other.launcher_ids[1] == group for other in pools) == 1
    return [
        s
        for s in sightings
        if (s.cluster == cluster or (s.cluster is None and is_only)) and s.group in (group, None)
    ]


def _event(record: Record) -> _Sighting:
    metadata = (record.get("EventDetails") or {}).get("EventMetadata") or {}
    reasons = [
        text for about in metadata.values() if (text := text_of(about or {}, "FailureMessage"))
    ]
    description, group = str(record.get("Description", "")), text_of(record, "InstanceGroupName")
    seen = LaunchAttempt(
        parse_time(record["EventTime"]), SOURCE, str(record["EventId"]), Outcome.LAUNCHED
    )
    attempt = seen if group and "successfully provisioned" in description else None
    if reasons or calls.reports_failure(record):
        message = " ".join(reasons) or description
        attempt = classified(replace(seen, outcome=Outcome.FAILED, message=message))
    return _Sighting(text_of(record, "ClusterName"), group, attempt, bool(reasons))


def _node(record: Record) -> _Sighting:
    status, attempt = record["InstanceStatus"], None
    if status.get("Status") == "Failure" and status.get("Message"):
        ref, message = str(record.get("InstanceId", "")), str(status["Message"])
        attempt = classified(LaunchAttempt(None, STATUS, ref, Outcome.FAILED, message=message))
    since = optional_time(record.get("LaunchTime")) if status.get("Status") in _COMING else None
    group = str(record["InstanceGroupName"])
    return _Sighting(text_of(record, "ClusterName"), group, attempt, coming_since=since)
