"""A scope's latest documents and its collector's cache, kept compressed between polls."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from capacity.core.documents import Collection, Document
from capacity.core.snapshot import Snapshot
from capacity.readers.assemble import read_collection
from dashboard.models import Scope, ScopeData
from dashboard.stored import from_json, to_json
from dashboard.stored.records import CollectionHeader


def latest(scope: Scope, extra_documents: Iterable[Document] = ()) -> Snapshot | None:
    """The snapshot of the latest poll that read any data, with config files added."""
    collection = latest_collection(scope)
    return read_collection(collection, extra_documents) if collection else None


def latest_collection(scope: Scope) -> Collection | None:
    lines = _unpack(scope, "documents")
    if not lines or scope.observed_at is None:
        return None
    header, answers = from_json(CollectionHeader, lines[0]), lines[1:]
    return Collection(
        account=header.account,
        region=scope.region,
        at=scope.observed_at,
        documents=[Document(*document) for document in answers],
        coverage=header.coverage,
    )


def documents(scope: Scope) -> list[Document]:
    """The documents of the latest poll that read any data."""
    return [Document(*document) for document in _unpack(scope, "documents")[1:]]


def cache_of(scope: Scope) -> dict[str, Any]:
    return next(iter(_unpack(scope, "cache")), {})


def pack_documents(collection: Collection) -> bytes:
    answers = ([d.origin, d.data, d.format] for d in collection.documents)
    coverage = {kind: replace(r, read_at=None) for kind, r in collection.coverage.items()}
    return pack([to_json(CollectionHeader(collection.account, coverage)), *answers])


def pack(values: Iterable[object]) -> bytes:
    """One line of JSON each, so that a large account is never in memory as one text."""
    compressor = zlib.compressobj(level=1)
    lines = (f"{json.dumps(value, default=str)}\n".encode() for value in values)
    return b"".join([*map(compressor.compress, lines), compressor.flush()])


def keep(scope: Scope, **packed: bytes) -> None:
    """An equal value is not written again, which spares the database its log and its vacuum."""
    ScopeData.objects.bulk_create([ScopeData(scope=scope)], ignore_conflicts=True)
    for column, value in packed.items():
        ScopeData.objects.filter(scope=scope).exclude(**{column: value}).update(**{column: value})


def _unpack(scope: Scope, column: str) -> list[Any]:
    return unpack(ScopeData.objects.filter(scope=scope).values_list(column, flat=True).first())


def unpack(packed: bytes | memoryview | None) -> list[Any]:
    try:
        return [json.loads(line) for line in zlib.decompress(packed or b"").splitlines()]
    except (zlib.error, ValueError):
        return []  # the next poll makes it anew
