"""Turns CloudTrail events, however they were saved, into the output of `lookup-events`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from capacity.aws_calls import LAUNCH_EVENTS
from capacity.core.documents import Document, InputError
from capacity.launch_events import NO_LAUNCH, SCOPE, envelope_of, is_launch, record_of
from capacity.launch_events.fields import Record, at
from capacity.readers.aws.records import call_of, listings_in


def as_lookup_output(document: Document) -> list[Document]:
    """One document for each account and region named. Anything else comes back untouched."""
    data = document.data
    try:
        listed = "Events" in listings_in(document) and call_of(data, "Events") is LAUNCH_EVENTS
        if listed and data["Events"]:
            rest = {key: value for key, value in data.items() if key != "Events"}
            return _sorted_out(document, [record_of(event) for event in data["Events"]], rest)
        records = list(_records(data))
        # A lone event of another kind is more often a test fixture than a log.
        if any(map(is_launch, records)) or (records and at(data, "Records")):
            return _sorted_out(document, records, {})
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(document.origin, f"a CloudTrail event is damaged: {cause}") from error
    return [document]


def _records(data: Any) -> Iterator[Record]:
    """From a log file or the console, EventBridge, or `--query Events[].CloudTrailEvent`."""
    if isinstance(data, str) and data.startswith("{") and '"eventName"' in data:
        with suppress(ValueError):
            data = json.loads(data)
    if isinstance(data, list):
        for item in data:
            yield from _records(item)
    elif isinstance(data, dict):
        if "eventName" in data and str(data.get("eventSource")).endswith(".amazonaws.com"):
            yield data
        else:
            yield from _records(data.get("detail" if "detail-type" in data else "Records"))


def _sorted_out(document: Document, records: list[Record], rest: Record) -> list[Document]:
    places: dict[tuple[Any, Any], list[Record]] = {}
    for record in filter(is_launch, records):
        caller = record.get("userIdentity") or {}
        account = record.get("recipientAccountId") or caller.get("accountId")
        events = places.setdefault((account, record.get("awsRegion")), [])
        events += filter(None, [envelope_of(record)])
    outputs: list[Record] = [
        {"Events": events, SCOPE: {"account": account, "region": region}}
        for (account, region), events in places.items()
    ]
    return [
        Document(document.origin, rest | output, document.format)
        for output in outputs or [{"Events": [], NO_LAUNCH: True}]
    ]
