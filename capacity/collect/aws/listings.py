"""Polls the rows that need no code of their own: listings, and calls for each record of one."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from capacity.aws_calls.row import Call, ForEach, Form, Record
from capacity.collect.aws.cache import Cache, Fetched, fresh
from capacity.collect.aws.client import Client, Limit, Response
from capacity.collect.aws.denials import after_denial, standing_denial
from capacity.collect.aws.errors import CallError
from capacity.core.coverage import Status


def read_row(
    client: Client, call: Call, parent: Fetched | None, state: Record | None, now: datetime
) -> Fetched:
    if not call.kind.optional and not (call.for_each or call.every or call.while_empty):
        return fresh(call, client.read(call))
    state = state or {}
    used_at = state.get("used_at")  # when it last gave records, unless it has been empty since
    if parent and parent.error and not parent.records:
        return Fetched(call, error=parent.error, read_at=used_at, state=state)
    if denial := standing_denial(state.get("denial"), now):
        return Fetched(call, error=denial, read_at=used_at, state=state)
    requests = _requests(call.for_each, parent.records) if call.for_each and parent else [{}]
    fetched = _refreshed(client, call, requests, state.get("responses") or {}, now)
    error = fetched.error
    if error and error.status is Status.ABSENT and used_at:  # its endpoint did resolve before
        error = CallError(Status.FAILED, error.action, "Its endpoint's name did not resolve.")
    if fetched.records or not error:
        used_at = now.timestamp() if fetched.records else None
    unused = bool(call.while_empty) and not used_at
    state = {
        "responses": fetched.state,
        "denial": after_denial(state.get("denial"), error, now, unused=unused),
        "used_at": used_at,
    }
    return replace(
        fetched,
        error=error or (parent.error if parent else None),
        read_at=used_at if error and not fetched.records else fetched.read_at,
        state=state,
    )


def _refreshed(
    client: Client, call: Call, requests: list[Record], cached: Record, now: datetime
) -> Fetched:
    cache = Cache(cached, (json.dumps(request) for request in requests), now)
    still_empty = set(cache.keys_where(lambda found: not found)) - {*cache.due(call.while_empty)}
    due = [key for key in cache.due(call.every) if key not in still_empty]
    due.sort(key=lambda key: cached[key][0] if key in cached else 0)
    most = call.for_each.most if call.for_each else 1
    cache.refresh_each(due[:most], lambda key: _read(client, call, json.loads(key), now))
    if not call.every:
        cache.forget_overdue()  # old counts would be judged as if they were today's
    if waiting := [key for key in due[most:] if key not in cached]:
        reason = f"{len(waiting)} more calls are left for the next polls."
        cache.error = cache.error or CallError(Status.PARTIAL, call.action, reason)
    return cache.fetched(call)


def _requests(each: ForEach, parents: list[Record]) -> list[Record]:
    chosen = sorted(filter(each.when, parents), key=each.order)
    if each.first:
        chosen = list(_first(chosen, *each.first))
    requests = [
        {argument: record[field] for argument, field in each.arguments.items()} for record in chosen
    ]
    if not each.batch:
        return requests
    (argument,) = each.arguments
    values = sorted({request[argument] for request in requests})
    return [{argument: values[n : n + each.batch]} for n in range(0, len(values), each.batch)]


def _first(records: list[Record], most: int, fields: tuple[str, ...]) -> Iterable[Record]:
    seen = Counter[tuple[Any, ...]]()
    for record in records:
        key = tuple(record.get(field) for field in fields)
        seen[key] += 1
        if seen[key] <= most:
            yield record


def _read(client: Client, call: Call, request: Record, now: datetime) -> Response:
    """Each record gets the arguments as fields, since few name the parent that they belong to."""
    span = {call.since[0]: now - call.since[1]} if call.since else {}
    limit = Limit(pages=call.most_pages) if call.most_pages else None
    response = client.read(call, limit, **request, **span)
    records = response.records
    if call.form is Form.WHOLE:
        records = [response.rest | {call.key: records}] if response.rest else []
    if call.fields:
        records = _kept(records, call.fields)
    named = {name: value for name, value in request.items() if not isinstance(value, list)}
    return replace(response, records=[named | record for record in records])


def _kept(value: Any, paths: Iterable[str]) -> Any:
    below = defaultdict(list)
    for path in paths:
        name, _, rest = path.partition(".")
        below[name].append(rest)
    if "" in below:
        return value

    def of(record: Record) -> Record:
        return {name: _kept(record[name], rest) for name, rest in below.items() if name in record}

    return [of(item) for item in value] if isinstance(value, list) else of(value)
