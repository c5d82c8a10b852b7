"""Asks CloudTrail who made a change that a poll has seen."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from capacity import aws_calls as calls
from capacity.aws_calls.row import Record
from capacity.aws_calls.services import CLOUDTRAIL
from capacity.collect.access import Access
from capacity.collect.aws.client import Client, Limit
from capacity.core.setting_changes import Setting, SettingChange
from capacity.launch_events import record_of
from capacity.times import parse_time

SECONDS = 15
MOST_QUERIES = 8  # in one poll
PAGES = Limit(pages=2)
LISTED_LATE = timedelta(minutes=2)  # a poll may still see the old value after a change

_PARTS = ("userIdentity", "requestParameters")
_GROUP = "UpdateAutoScalingGroup"
# Event name -> the request parameters of which it needs one to bear on the setting; none: any.
_OF_TEMPLATE: dict[str, tuple[str, ...]] = {
    _GROUP: ("launchTemplate", "mixedInstancesPolicy"),
    "CreateLaunchTemplateVersion": (),
    "ModifyLaunchTemplate": (),
    "UpdateNodegroupVersion": (),
}
_SIZED = {"UpdateNodegroupConfig": ("scalingConfig",)}
_MODIFIED: dict[str, tuple[str, ...]] = {"ModifyCapacityReservation": ()}
EVENTS: dict[Setting, dict[str, tuple[str, ...]]] = {
    Setting.TEMPLATE: _OF_TEMPLATE,
    Setting.MARKET: _OF_TEMPLATE,
    Setting.INSTANCE_TYPES: _OF_TEMPLATE,
    Setting.PLACEMENT_GROUP: _OF_TEMPLATE | {_GROUP: (*_OF_TEMPLATE[_GROUP], "placementGroup")},
    Setting.TARGET: _OF_TEMPLATE
    | {_GROUP: (*_OF_TEMPLATE[_GROUP], "capacityReservationSpecification")},
    Setting.SUBNETS: {_GROUP: ("vPCZoneIdentifier",)},
    Setting.LAUNCH_PROCESS: {"SuspendProcesses": (), "ResumeProcesses": ()},
    Setting.MIN_SIZE: {_GROUP: ("minSize",), **_SIZED},
    Setting.MAX_SIZE: {_GROUP: ("maxSize",), **_SIZED},
    Setting.DESIRED: {"SetDesiredCapacity": (), _GROUP: ("desiredCapacity",), **_SIZED},
    Setting.RESERVATION_SIZE: {
        **_MODIFIED,
        "MoveCapacityReservationInstances": (),
        "CreateCapacityReservationBySplitting": (),
    },
    Setting.RESERVATION_END: {**_MODIFIED, "PurchaseCapacityBlockExtension": ()},
    Setting.MATCH_CRITERIA: _MODIFIED,
    Setting.RESERVATION_STATE: {
        "CancelCapacityReservation": (),
        "CreateCapacityReservation": (),
        "PurchaseCapacityBlock": (),
    },
}


@dataclass(frozen=True)
class Question:
    change: SettingChange
    names: tuple[str, ...]  # by which an event may name the changed resource


def find(access: Access, region: str, questions: Sequence[Question]) -> dict[Question, str]:
    """The ARN of each author, or "". Questions beyond this poll's queries are left out."""
    asked: list[Question] = []
    for question in questions:
        if len(_event_names([*asked, question])) <= MOST_QUERIES:
            asked.append(question)
    with closing(Client(access, region, SECONDS)) as client:
        client.give_way(CLOUDTRAIL)  # the poll has just asked for launch events
        events = [e for name in _event_names(asked) for e in _events(client, name, asked)]
    return {question: _author(question, events) for question in asked}


def _event_names(questions: Sequence[Question]) -> list[str]:
    return list(dict.fromkeys(name for q in questions for name in EVENTS[q.change.setting]))


def _events(client: Client, name: str, questions: Sequence[Question]) -> list[Record]:
    changes = [q.change for q in questions if name in EVENTS[q.change.setting]]
    response = client.read(
        calls.LAUNCH_EVENTS,
        PAGES,
        LookupAttributes=[{"AttributeKey": "EventName", "AttributeValue": name}],
        StartTime=min(change.not_before for change in changes) - LISTED_LATE,
        EndTime=max(change.at for change in changes) + LISTED_LATE,
    )
    records = []
    for envelope in response.records:
        with suppress(KeyError, TypeError, ValueError):
            record = record_of(envelope)
            parts = {key: dict(record.get(key) or {}) for key in _PARTS}
            records.append(record | parts | {"eventTime": parse_time(record["eventTime"])})
    return records


def _author(question: Question, events: Sequence[Record]) -> str:
    """The last caller, unless that was a service acting for somebody who is also on record."""
    callers: list[tuple[bool, datetime, str]] = []
    for event in events:
        identity = event["userIdentity"]
        if _made(event, question) and (name := identity.get("arn") or identity.get("invokedBy")):
            callers.append(("invokedBy" not in identity, event["eventTime"], str(name)))
    return max(callers)[2] if callers else ""


def _made(event: Record, question: Question) -> bool:
    change, request = question.change, event["requestParameters"]
    parameters = EVENTS[change.setting].get(event.get("eventName", ""))
    in_time = change.not_before - LISTED_LATE <= event["eventTime"] <= change.at + LISTED_LATE
    if parameters is None or event.get("errorCode") or not in_time:
        return False
    if parameters and not {p.lower() for p in parameters} & {key.lower() for key in request}:
        return False
    # Other groups may use the same template.
    about = request.get("autoScalingGroupName") or [request, event.get("responseElements")]
    text = json.dumps(about)
    return any(json.dumps(name) in text for name in question.names)
