"""Polls the rows that need no code of their own: listings, and calls for each record of one."""

from __future__ import annotations

import json
from dataclasses import replace
from datetime import datetime

from capacity.aws_calls.row import Call, ForEach, Form, Record
from capacity.collect.aws.cache import Cache, Fetched, fresh
from capacity.collect.aws.client import Client, Response
from capacity.collect.aws.denials import after_denial, standing_denial
from capacity.collect.aws.errors import CallError
from capacity.core.coverage import Status


def read_row(
    client: Client, call: Call, parent: Fetched | None, state: Record | None, now: datetime
) -> Fetched:
    if not call.kind.optional and not (call.for_each or call.every or call.while_empty):
        return fresh(call, client.read(call))
    state = state or {}
    if parent and parent.error and not parent.records:
        return Fetched(call, error=parent.error, state=state)
    if denial := standing_denial(state.get("denial"), now):
        return Fetched(call, error=denial, state=state)
    requests = _requests(call.for_each, parent.records) if call.for_each and parent else [{}]
    cached = state.get("responses") or {}
    cache = Cache(cached, (json.dumps(request) for request in requests), now)
    still_empty = set(cache.keys_where(lambda found: not found)) - {*cache.due(call.while_empty)}
    due = [key for key in cache.due(call.every) if key not in still_empty]
    due.sort(key=lambda key: cached[key][0] if key in cached else 0)
    most = call.for_each.most if call.for_each else 1
    cache.refresh_each(due[:most], lambda key: _read(client, call, json.loads(key)))
    if waiting := [key for key in due[most:] if key not in cached]:
        reason = f"{len(waiting)} more calls are left for the next polls."
        cache.error = cache.error or CallError(Status.PARTIAL, call.action, reason)
    fetched = cache.fetched(call)
    denied = after_denial(state.get("denial"), fetched.error, now)
    error = fetched.error or (parent.error if parent else None)
    return replace(fetched, error=error, state={"responses": fetched.state, "denial": denied})


def _requests(each: ForEach, parents: list[Record]) -> list[Record]:
    requests = [
        {argument: record[field] for argument, field in each.arguments.items()}
        for record in parents
        if each.when(record)
    ]
    if not each.batch:
        return requests
    (argument,) = each.arguments
    values = sorted({request[argument] for request in requests})
    return [{argument: values[n : n + each.batch]} for n in range(0, len(values), each.batch)]


def _read(client: Client, call: Call, request: Record) -> Response:
    """Each record gets the arguments as fields, since few name the parent that they belong to."""
    response = client.read(call, **request)
    records = response.records
    if call.form is Form.WHOLE:
        records = [response.rest | {call.key: records}] if response.rest else []
    if call.fields:
        records = [{name: r[name] for name in call.fields if name in r} for r in records]
    named = {name: value for name, value in request.items() if not isinstance(value, list)}
    return replace(response, records=[named | record for record in records])
