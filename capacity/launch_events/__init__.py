"""CloudTrail's launch events in the one form that polls, captures and saved files all share.

That form is the envelope that `aws cloudtrail lookup-events` prints, whose `CloudTrailEvent` is a
JSON string. The string keeps CloudTrail's own shape, with only the fields in `fields.py`.
"""

from __future__ import annotations

import json
from typing import Any

from capacity.launch_events.fields import Record, slim
from capacity.times import parse_time

EVENT_NAMES = ("CreateFleet", "RunInstances", "StartInstances")
# Keys that we put beside "Events" in a document.
SINCE = "EventsSince"  # a poll's: the time from which it has every event
SCOPE = "EventsOf"  # a file's: the account and region that its events name
NO_LAUNCH = "EventsShowNoLaunch"  # a file's: it holds other events only, so it proves nothing

# Their launches are counted through scaling activities, or through the fleet that made them.
_COUNTED_ELSEWHERE = {f"{name}.amazonaws.com" for name in ("autoscaling", "ec2fleet", "spotfleet")}


def record_of(envelope: Record) -> Record:
    """The event inside. Raises KeyError, TypeError or ValueError if there is none."""
    inner: Any = envelope["CloudTrailEvent"]
    record = json.loads(inner) if isinstance(inner, str) else inner
    if not isinstance(record, dict):
        raise TypeError("CloudTrailEvent is not a JSON object")
    outer = ("EventId", "EventName", "EventSource", "EventTime")
    names = ("eventID", "eventName", "eventSource", "eventTime")
    return {n: envelope[o] for n, o in zip(names, outer, strict=True) if o in envelope} | record


def is_launch(record: Record) -> bool:
    """GameLift has a CreateFleet too."""
    source = record.get("eventSource")
    return source == "ec2.amazonaws.com" and record.get("eventName") in EVENT_NAMES


def counts(record: Record) -> bool:
    """Whether this is a launch, and one that is not counted elsewhere."""
    invoked_by = (record.get("userIdentity") or {}).get("invokedBy")
    return is_launch(record) and _COUNTED_ELSEWHERE.isdisjoint(
        {invoked_by, record.get("userAgent")}
    )


def envelope_of(record: Record) -> Record | None:
    if not counts(record):
        return None
    return {
        "EventId": record["eventID"],
        "EventName": record["eventName"],
        "EventSource": record["eventSource"],
        "EventTime": parse_time(record["eventTime"]).isoformat(),
        "CloudTrailEvent": json.dumps(
            slim(record), separators=(",", ":"), sort_keys=True, default=str
        ),
    }
