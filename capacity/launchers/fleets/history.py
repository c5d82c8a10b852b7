"""Launch attempts from a fleet's history."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from capacity.analysis.failed_launches import SAME_ATTEMPT
from capacity.analysis.launch_errors import classified
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome
from capacity.core.launcher_reports import LauncherReport
from capacity.core.pools import Pool
from capacity.launchers.fleets.requests import FleetRequest
from capacity.launchers.managed import judged
from capacity.readers.aws.records import Record
from capacity.times import parse_time

SOURCE = AttemptSource("fleet event")
# What each failure means where its description names no cause.
_FAILURES = {
    "iamFleetRoleInvalid": ErrorType.DENIED,
    "spotInstanceCountLimitExceeded": ErrorType.SPOT_QUOTA,
    "spotFleetRequestConfigurationInvalid": ErrorType.INVALID_TEMPLATE,
    "launchSpecUnusable": ErrorType.UNKNOWN,
    "launchSpecTemporarilyBlacklisted": ErrorType.UNKNOWN,
}
# These only sum up the failures before them.
_SUMMARIES = ("allLaunchSpecsTemporarilyBlacklisted", "fleetProgressHalted")
_CUT = "spotFleetRequestConfigurationInvalid"
_CHANGES = ("active", "modify_in_progress", "modify_succeeded", "modify_successful", "terminated")
# "c5.large, ami-0123, Linux/UNIX, us-east-1a"
_LAUNCH_SPECIFICATION = re.compile(
    r"([a-z][\w-]*\.[\w-]+), ami-\w+, [^,]+(?:, ([a-z]{2}(?:-[a-z]+)+-\d[a-z])\b)?"
)


@dataclass(frozen=True)
class FleetEvent:
    at: datetime
    subtype: str
    description: str
    is_error: bool


def events_of(history: Record) -> tuple[str, list[FleetEvent]]:
    fleet_id = history.get("FleetId") or history["SpotFleetRequestId"]
    return str(fleet_id), [_event(record) for record in history["HistoryRecords"]]


def _event(record: Record) -> FleetEvent:
    about = record.get("EventInformation") or {}
    return FleetEvent(
        parse_time(record["Timestamp"]),
        str(about.get("EventSubType", "")),
        str(about.get("EventDescription", "")),
        "error" in str(record.get("EventType")),
    )


def read_history(pool: Pool, request: FleetRequest, events: Collection[FleetEvent]) -> None:
    ordered = sorted(events, key=lambda event: (event.at, event.subtype, event.description))
    attempts = [a for event in ordered if (a := _attempt(pool, event))]
    specific = [a for a in attempts if a.code not in _SUMMARIES or _is_understood(a)]
    if any(attempt.failed for attempt in specific):
        attempts = specific
    # EC2 cuts this record short, and gives the whole reason in the one that suspends the launch.
    whole = [a.at for a in attempts if a.code != _CUT and a.error_type is _FAILURES[_CUT] and a.at]
    attempts = [
        a
        for a in attempts
        if a.code != _CUT or not any(a.at and abs(a.at - at) <= SAME_ATTEMPT for at in whole)
    ]
    pool.attempts = judged(pool, attempts, failing=request.failing)
    pool.scaled_at = max((e.at for e in ordered if e.subtype in _CHANGES), default=None)
    if request.state == "failed":
        message = next((a.message for a in pool.attempts if a.failed), "")
        pool.reports = [LauncherReport("EC2", f"fleet {pool.name}", "failed", message)]


def _is_understood(attempt: LaunchAttempt) -> bool:
    return attempt.error_type is not ErrorType.UNKNOWN


def _attempt(pool: Pool, event: FleetEvent) -> LaunchAttempt | None:
    attempt = LaunchAttempt(event.at, SOURCE, pool.name, Outcome.LAUNCHED)
    if event.subtype == "launched":
        return attempt
    if not event.is_error and event.subtype not in (*_FAILURES, *_SUMMARIES):
        return None
    named = _LAUNCH_SPECIFICATION.search(event.description)
    failed = replace(
        attempt,
        outcome=Outcome.FAILED,
        code=event.subtype,
        message=event.description.rpartition("Error message: ")[2],
        instance_type=named[1] if named else None,
        zone=named[2] if named else None,
    )
    failed = classified(failed)
    fallback = _FAILURES.get(event.subtype, ErrorType.UNKNOWN)
    return failed if _is_understood(failed) else replace(failed, error_type=fallback)
