"""Reads the calls that ask EC2 for instances out of CloudTrail's events."""

from __future__ import annotations

import json

from capacity.core.coverage import ResourceType
from capacity.readers.aws.cloudtrail import create_fleet, run_instances
from capacity.readers.aws.cloudtrail.calls import CallError, LaunchCall
from capacity.readers.aws.cloudtrail.fields import text
from capacity.readers.aws.records import Record, Records
from capacity.times import parse_time

_READERS = {
    "RunInstances": run_instances.read,
    "StartInstances": run_instances.read_start,
    "CreateFleet": create_fleet.read,
}
# Scaling activities, or the fleet's own event or history, already tell of these launches.
_REPORTED_ELSEWHERE = {
    "autoscaling.amazonaws.com",
    "ec2fleet.amazonaws.com",
    "spotfleet.amazonaws.com",
}
_NOT_LAUNCHES = {"DryRunOperation", "IdempotentParameterMismatch", "IncorrectInstanceState"}


def launch_calls(records: Records) -> list[LaunchCall]:
    """Oldest first."""
    calls = filter(None, records.convert(ResourceType.LAUNCH_EVENTS, _launch_call))
    return sorted(calls, key=lambda call: (call.at, bool(call.launched), call.event_id))


def _launch_call(envelope: Record) -> LaunchCall | None:
    event = envelope["CloudTrailEvent"]
    event = json.loads(event) if isinstance(event, str) else event
    read = _READERS.get(event["eventName"])
    if read is None or event.get("eventSource") != "ec2.amazonaws.com":  # GameLift has fleets too
        return None
    invoker, agent = text(event, "userIdentity", "invokedBy"), text(event, "userAgent")
    code = (text(event, "errorCode") or "").removeprefix("Client.").removeprefix("Server.")
    if {invoker, agent} & _REPORTED_ELSEWHERE or code in _NOT_LAUNCHES:
        return None
    call = LaunchCall(
        event_id=str(event.get("eventID") or envelope["EventId"]),
        at=parse_time(event["eventTime"]),
        request_id=text(event, "requestID") or "",
        caller=text(event, "userIdentity", "arn") or invoker or "",
        user_agent=agent or "",
    )
    if code:
        call.launched, call.errors = [], [CallError(code, text(event, "errorMessage") or "")]
    return read(call, event.get("requestParameters"), event.get("responseElements"))
