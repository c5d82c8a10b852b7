"""Reads the calls that ask EC2 for instances out of CloudTrail's events."""

from __future__ import annotations

from capacity.core.coverage import ResourceType
from capacity.launch_events import counts, record_of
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
_NOT_LAUNCHES = {"DryRunOperation", "IdempotentParameterMismatch", "IncorrectInstanceState"}


def launch_calls(records: Records) -> list[LaunchCall]:
    """Oldest first."""
    calls = filter(None, records.convert(ResourceType.LAUNCH_EVENTS, _launch_call))
    return sorted(calls, key=lambda call: (call.at, bool(call.launched), call.event_id))


def _launch_call(envelope: Record) -> LaunchCall | None:
    event = record_of(envelope)
    invoker, agent = text(event, "userIdentity", "invokedBy"), text(event, "userAgent")
    code = (text(event, "errorCode") or "").removeprefix("Client.").removeprefix("Server.")
    if not counts(event) or code in _NOT_LAUNCHES or code.startswith("InvalidInstanceID."):
        return None
    call = LaunchCall(
        event_id=str(event["eventID"]),
        at=parse_time(event["eventTime"]),
        request_id=text(event, "requestID") or "",
        caller=text(event, "userIdentity", "arn") or invoker or "",
        user_agent=agent or "",
    )
    if code:
        call.launched, call.errors = [], [CallError(code, text(event, "errorMessage") or "")]
    read = _READERS[event["eventName"]]
    return read(call, event.get("requestParameters"), event.get("responseElements"))
