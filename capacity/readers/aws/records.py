"""Sorts AWS documents into kinds of records, whatever order and names they came in."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from capacity import aws_calls as calls
from capacity.aws_calls import pcs
from capacity.aws_calls.row import Call, Form
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Document, InputError
from capacity.launch_events import NO_LAUNCH, SCOPE, SINCE

Record = dict[str, Any]
T = TypeVar("T")

# The calls whose saved output is read. Where several share a key, the first that fits has it.
SAVED = (
    replace(pcs.CLUSTERS, key="cluster", form=Form.ONE, marks=("id", "scheduler")),  # get-cluster
    *(call for call in calls.CALLS if call.identity),
    replace(calls.QUOTAS, key="Quota", form=Form.ONE, marks=()),  # get-service-quota
)
LISTINGS = {key: [c for c in SAVED if c.key == key] for key in dict.fromkeys(c.key for c in SAVED)}
_TOKENS = {"NextToken", "nextToken"}
_BESIDE = {*_TOKENS, SINCE, SCOPE, NO_LAUNCH, "ResponseMetadata", "Account", "Arn", "UserId"}
_BESIDE |= {"failures"}  # ECS's


def listings_in(document: Document) -> list[str]:
    """The responses in a document. Other formats reuse these keys, so shapes are checked."""
    data = document.data
    if not isinstance(data, dict):
        return []
    return [k for k in LISTINGS if k in data and any(_has_shape(c, data) for c in LISTINGS[k])]


def call_of(data: Record, key: str) -> Call:
    """The call that printed one of `listings_in` a document."""
    return next(call for call in LISTINGS[key] if _has_shape(call, data))


def _has_shape(call: Call, data: Record) -> bool:
    value = data[call.key]
    if call.form is Form.ONE and call.common_key:
        return isinstance(value, dict) and {*call.marks} <= value.keys()
    if call.form is Form.ONE:
        signs = {call.identity[-1], call.arn, "certificateAuthority", "resourcesVpcConfig"}
        fields = {*value} if isinstance(value, dict) else set()
        return bool(fields & signs - {"name"}) or {"name", "status"} <= fields
    if not isinstance(value, list):
        return False
    if call.common_key and not value and call.form is Form.LIST:
        return data.keys() <= {*LISTINGS, *_BESIDE}
    if call.common_key:
        records = [data] if call.form is Form.WHOLE else value
        return any(isinstance(r, dict) and {*call.marks} <= r.keys() for r in records)
    return call is calls.PRICES or not value or any(isinstance(item, dict) for item in value)


def is_identity(document: Document) -> bool:
    data = document.data
    return isinstance(data, dict) and "Account" in data and ("Arn" in data or len(data) == 1)


@dataclass(frozen=True, slots=True)
class Sourced:
    origin: str
    record: Record


class Records:
    def __init__(self, documents: list[Document], *, polled: bool = False) -> None:
        """A bad record in a file is an error that its user can mend. In a poll it is left out."""
        self._polled = polled
        self.left_out: dict[ResourceType, FetchStatus] = {}
        self.coverage: dict[ResourceType, FetchStatus] = {}
        self._by_action: dict[str, dict[str, Sourced]] = {}
        unproven = [d for d in documents if NO_LAUNCH in d.data]
        for document in (d for d in documents if NO_LAUNCH not in d.data):
            for key in listings_in(document):
                call = call_of(document.data, key)
                try:
                    self._add(document, call)
                except (AttributeError, KeyError, TypeError, ValueError) as error:
                    raise _malformed(document.origin, call.kind, error) from error
        if unproven:
            detail = f"{unproven[0].origin} holds CloudTrail events, but no launch"
            self.coverage.setdefault(
                ResourceType.LAUNCH_EVENTS, FetchStatus(Status.PARTIAL, detail=detail)
            )

    def convert(self, source: ResourceType | Call, build: Callable[[Record], T]) -> list[T]:
        """Build something from each record of a call, or of a kind's first call, in id order."""
        call = source if isinstance(source, Call) else _first_call(source)
        built = []
        for _, sourced in sorted(self._by_action.get(call.action, {}).items()):
            try:
                built.append(build(sourced.record))
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                malformed = _malformed(sourced.origin, call.kind, error)
                if not self._polled:
                    raise malformed from error
                detail = f"nodegap left one out: {malformed.cause:.200}"
                self.left_out[call.kind] = FetchStatus(Status.PARTIAL, None, call.action, detail)
        return built

    def _add(self, document: Document, call: Call) -> None:
        kind, identity = call.kind, call.identity
        known = self._by_action.setdefault(call.action, {})
        for record in _records_of(document.data, call):
            if (
                identity[0] in record
                and record[identity[0]] is None
                and kind is not ResourceType.RESERVATION_GROUPS
            ):
                raise KeyError(identity[0])
            name = "\0".join(str(record.get(part)) for part in identity)
            if name not in known or _supersedes(record, known[name].record):
                known[name] = Sourced(document.origin, record)
        if any(document.data.get(token) for token in _TOKENS):
            cut = FetchStatus(
                Status.PARTIAL,
                detail=f"{document.origin} has a NextToken, so later pages are missing",
            )
            earlier = self.coverage.get(kind, cut)
            self.coverage[kind] = cut if earlier.ok else min(cut, earlier, key=lambda r: r.detail)
        self.coverage.setdefault(kind, FetchStatus(Status.OK))


def _first_call(kind: ResourceType) -> Call:
    return next(call for call in SAVED if call.kind is kind)


def _records_of(data: Record, call: Call) -> Iterator[Record]:
    found = data[call.key]
    if call is calls.INSTANCES:
        for request in found:
            yield from request["Instances"]
    elif call is calls.PRICES:
        yield from (json.loads(item) if isinstance(item, str) else item for item in found)
    elif call is calls.RESERVATION_GROUPS:
        yield {"CapacityReservationId": data.get("CapacityReservationId"), "Groups": found}
    else:
        yield from {Form.LIST: found, Form.ONE: [found], Form.WHOLE: [data]}[call.form]


def _supersedes(record: Record, other: Record) -> bool:
    """Settle two sightings of one thing by content, so that the order of files cannot matter."""

    def rank(candidate: Record) -> tuple[bool, int, str]:
        text = json.dumps(candidate, sort_keys=True, default=str)
        return "EndTime" in candidate, len(candidate), text

    return record != other and rank(record) > rank(other)


def _malformed(origin: str, kind: ResourceType, error: Exception) -> InputError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return InputError(
        origin, f"a record of {kind} is not in the format that the AWS CLI prints: {cause}"
    )


def tags_of(record: Record) -> dict[str, str]:
    pairs = ((str(tag["Key"]), tag.get("Value")) for tag in record.get("Tags") or [])
    return dict(sorted((key, "" if value is None else str(value)) for key, value in pairs))


def text_of(record: Record, key: str) -> str | None:
    """A text field, where AWS prints "" for none and YAML may have read a name as a number."""
    value = record.get(key)
    return None if value is None or value == "" else str(value)
