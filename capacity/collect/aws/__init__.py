"""Reads one region of one AWS account into the documents that the AWS CLI would print."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime

from capacity.collect.access import Access, renewal_command
from capacity.collect.aws.calls import Call, Record
from capacity.collect.aws.client import Client
from capacity.collect.aws.identity import Identity, default_region, identify, verified_account
from capacity.collect.aws.poll import MAIN_CALLS, Poll
from capacity.collect.aws.shelf import Outcome
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document

__all__ = ["DEADLINE_SECONDS", "Identity", "collect", "default_region", "identify"]

DEADLINE_SECONDS = 240
CACHE_FORMAT = 1


def collect(
    access: Access,
    region: str,
    cache: Record | None = None,
    *,
    also_types: Sequence[str] = (),
    seconds: float = DEADLINE_SECONDS,
) -> Collection:
    """One poll. A failed call never raises: the coverage says what it cost.

    `cache` is updated in place, and makes the next poll cheaper. It holds only JSON values.
    Offerings and prices are read for the types in use, and for `also_types`.
    """
    now = datetime.now(UTC)
    cache = {} if cache is None else cache
    with closing(Client(access, region, seconds)) as client:
        account, error = verified_account(client, access)
        outcomes = {
            ResourceType.IDENTITY: Outcome(Call.IDENTITY, [account] if account else [], error)
        }
        if error and error.locked_out:
            outcomes |= {kind: Outcome(call, error=error) for kind, call in MAIN_CALLS.items()}
        else:
            owner = [CACHE_FORMAT, account, region]
            found, memories = Poll(client, cache if cache.get("of") == owner else {}, now).run(
                also_types
            )
            outcomes |= found
            cache.clear()
            cache.update({key: value for key, value in memories.items() if value}, of=owner)
    documents = [document for outcome in outcomes.values() for document in _documents(outcome)]
    coverage = {kind: _reading(outcome, access, now) for kind, outcome in outcomes.items()}
    return Collection(account, region, now, documents, coverage)


def _documents(outcome: Outcome) -> list[Document]:
    call, records = outcome.call, outcome.records
    if call in (Call.RESERVATION_GROUPS, Call.RESERVATION_USAGE):
        answers = records
    elif call in (Call.IDENTITY, Call.CLUSTER, Call.NODE_GROUP):
        answers = [{call.key: record} for record in records]
    elif call is Call.OFFERINGS and not outcome.error:
        # Without this, a type that no zone offers would look like one that nobody asked about.
        answers = [{call.key: records, "InstanceTypesAsked": sorted(outcome.memory or ())}]
    else:  # an empty list would say that there are none
        answers = [{call.key: records}] if records or not outcome.error else []
    return [Document(call.action, answer) for answer in answers]


def _reading(outcome: Outcome, access: Access, now: datetime) -> FetchStatus:
    error = outcome.error
    read_at: datetime | None = now if outcome.records or not error else None
    if outcome.read_at is not None and outcome.read_at < now.timestamp():
        read_at = datetime.fromtimestamp(outcome.read_at, UTC)
    if error is None:
        return FetchStatus(Status.OK, read_at, outcome.call.action)
    if error.status is Status.EXPIRED:
        return FetchStatus(Status.EXPIRED, read_at, error.action, renewal_command(access))
    partial = outcome.cut_short and error.status is Status.FAILED
    return FetchStatus(
        Status.PARTIAL if partial else error.status, read_at, error.action, error.detail
    )
