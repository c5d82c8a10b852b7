"""The envelope of every list."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from ninja import Schema
from pydantic import BaseModel, Field

Item = TypeVar("Item", bound=BaseModel)


class Page(BaseModel, Generic[Item]):
    count: int
    items: list[Item]


class Window(Schema):
    source: str | None = Field(None, description="Only this source.", pattern=r"^[^\x00]*$")
    limit: int = Field(100, ge=1, le=1000, description="From 1 to 1000; 100 by default.")
    offset: int = Field(0, ge=0, le=10**9, description="How many items to skip.")

    def cut(
        self, rows: QuerySet[Any], convert: Callable[[Any], Item], by: str = "scope__source__name"
    ) -> Page[Item]:
        if self.source:
            rows = rows.filter(**{by: self.source})
        return Page(count=rows.count(), items=[convert(row) for row in rows[self.span]])

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class LedgerWindow(Window):
    month: str | None = Field(None, description="Such as 2026-03.", pattern=r"^\d{4}-\d\d$")
