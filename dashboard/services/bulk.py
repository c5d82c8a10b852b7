"""Reads thousands of rows for one page. Django's conversion of each value would take most of it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import DateField, DateTimeField, JSONField, QuerySet, TextField
from django.db.models.functions import Cast


def _times(texts: Sequence[str]) -> Iterable[datetime]:
    """They are in UTC, whose offset only PostgreSQL appends. One poll writes many alike."""
    return map(cache(lambda text: datetime.fromisoformat(text.removesuffix("+00") + "Z")), texts)


_FROM_TEXT: dict[type, Callable[[Sequence[str]], Iterable[Any]]] = {
    DateTimeField: _times,
    DateField: lambda texts: map(date.fromisoformat, texts),
    JSONField: lambda texts: json.loads(f"[{','.join(texts)}]"),
}


def values_list(rows: QuerySet[Any], *names: str) -> list[tuple[Any, ...]]:
    """For the model's own fields. Its times, dates and JSON may not be null."""
    parsers = [_FROM_TEXT.get(type(rows.model._meta.get_field(name))) for name in names]
    chosen = (Cast(n, TextField()) if parse else n for n, parse in zip(names, parsers, strict=True))
    try:
        statement = rows.values_list(*chosen).query.sql_with_params()
    except EmptyResultSet:
        return []
    with connection.cursor() as cursor:
        cursor.execute(*statement)
        fetched = cursor.fetchall()
    columns = [[row[index] for row in fetched] for index in range(len(names))]
    parsed = (parse(c) if parse else c for parse, c in zip(parsers, columns, strict=True))
    return list(zip(*parsed, strict=True))
