"""Reads one region of one AWS account into the documents that the AWS CLI would print."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime

from capacity import aws_calls as calls
from capacity.aws_calls.row import Form, Record
from capacity.collect.access import Access, renewal_command
from capacity.collect.aws.cache import Fetched
from capacity.collect.aws.client import Client
from capacity.collect.aws.identity import Identity, default_region, identify, verified_account
from capacity.collect.aws.poll import Poll
from capacity.core.coverage import Coverage, FetchStatus, Status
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
        results = [Fetched(calls.IDENTITY, [account] if account else [], error)]
        if error and error.locked_out:
            results += [Fetched(call, error=error) for call in calls.CALLS if call.identity]
        else:
            owner = [CACHE_FORMAT, account, region]
            poll = Poll(client, cache if cache.get("of") == owner else {}, now)
            found, states = poll.run(also_types)
            results += found
            cache.clear()
            cache.update({key: value for key, value in states.items() if value}, of=owner)
    documents = [document for fetched in results for document in _documents(fetched)]
    coverage: Coverage = {}
    for fetched in results:  # a kind that takes several calls has the status of its first failure
        kind = fetched.call.kind
        if kind not in coverage or coverage[kind].ok:
            coverage[kind] = _fetch_status(fetched, access, now)
    return Collection(account, region, now, documents, coverage)


def _documents(fetched: Fetched) -> list[Document]:
    call, records = fetched.call, fetched.records
    if not call.identity and call is not calls.IDENTITY:
        return []
    if (call.for_each or call.while_empty) and not records:
        return []  # services share keys, so an empty list would not show whose it is
    if call.form is Form.WHOLE:
        responses = records
    elif call.form is Form.ONE:
        responses = [{call.key: record} for record in records]
    else:  # after an error, an empty list would say that there are none
        responses = [{call.key: records} | fetched.beside] if records or not fetched.error else []
    return [Document(call.action, response) for response in responses]


def _fetch_status(fetched: Fetched, access: Access, now: datetime) -> FetchStatus:
    error = fetched.error
    read_at: datetime | None = now if fetched.records or not error else None
    if fetched.read_at is not None and fetched.read_at < now.timestamp():
        read_at = datetime.fromtimestamp(fetched.read_at, UTC)
    if error is None:
        return FetchStatus(Status.OK, read_at, fetched.call.action)
    if error.status is Status.EXPIRED:
        return FetchStatus(Status.EXPIRED, read_at, error.action, renewal_command(access))
    partial = fetched.cut_short and error.status is Status.FAILED
    return FetchStatus(
        Status.PARTIAL if partial else error.status, read_at, error.action, error.detail
    )
