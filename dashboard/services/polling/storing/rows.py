"""Writes only what changed, many rows at a time."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from django.db import models

from capacity.storable import LARGEST_COUNT

M = TypeVar("M", bound=models.Model)
T = TypeVar("T")
Fields = dict[str, Any]

BATCH = 500


def in_range(value: Any) -> Any:
    """A poll is stored whole, so one absurd count must not be refused by its column."""
    return max(-LARGEST_COUNT, min(value, LARGEST_COUNT)) if type(value) is int else value


def with_digest(fields: Fields) -> Fields:
    fields = {name: in_range(value) for name, value in fields.items()}
    text = json.dumps(fields, default=str)
    return fields | {"digest": hashlib.blake2b(text.encode(), digest_size=16).hexdigest()}


def batches(items: Sequence[T]) -> Iterable[Sequence[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def upsert(rows: Sequence[M], key: str, fields: Iterable[str]) -> None:
    """Insert or overwrite `fields` by scope and `key`. Other columns, an operator's too, stay."""
    if rows:
        type(rows[0])._default_manager.bulk_create(
            rows,
            batch_size=BATCH,
            update_conflicts=True,
            unique_fields=["scope", key],
            update_fields=list(fields),
        )


def update(rows: Sequence[M], **fields: object) -> None:
    """Give every row the same values, here and in the database."""
    for batch in batches(rows):
        type(rows[0])._default_manager.filter(pk__in=[row.pk for row in batch]).update(**fields)
    for row in rows:
        for name, value in fields.items():
            setattr(row, name, value)


def note_absence(rows: Sequence[Any], at: datetime) -> list[Any]:
    """AWS's lists are eventually consistent, so a row is gone only after two complete polls."""
    gone = [row for row in rows if row.missing_since and row.missing_since < at]
    update([row for row in rows if row.missing_since is None], missing_since=at, digest="")
    update(gone, gone_at=at)
    return gone
