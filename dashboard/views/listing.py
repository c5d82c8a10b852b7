"""Search, filters, sorting and paging for a table, all kept in the URL."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import F, OrderBy, Q, QuerySet
from django.http import HttpRequest

from dashboard.models import Source

MAX_SEARCH_WORDS = 8
PUNCTUATION = '·,.:;()“”"'  # comes along when words are copied from a list

Search = Callable[[str], Q]  # the rows that one word finds


def searched(request: HttpRequest) -> tuple[str, list[str]]:
    """The search as it was typed, and its words."""
    query = request.GET.get("q", "").replace("\0", "").strip()
    words = [word.strip(PUNCTUATION) for word in query.split()]
    return query, [*filter(None, words)][:MAX_SEARCH_WORDS]


class Cut(list[Any]):
    """The first of some rows. components/cut.html says how many there are in all."""

    def __init__(self, rows: QuerySet[Any] | Sequence[Any], most: int) -> None:
        super().__init__(rows[:most])
        self.total = len(self)
        if self.total == most:
            self.total = len(rows) if isinstance(rows, Sequence) else rows.count()
        self.left_out = self.total - len(self)


@dataclass(frozen=True)
class Filter:
    name: str  # in the query string
    label: str  # shown while nothing is chosen: "All states"
    options: Mapping[str, tuple[str, Q]]  # value -> label, condition


@dataclass(frozen=True)
class Listing:
    """One page of a table, and the choices that led to it."""

    page: Page[Any]
    searchable: bool
    query: str
    filters: list[tuple[Filter, str]]  # each with its chosen value
    sort: str  # a column's key, with "-" for descending; empty for the table's own order

    @property
    def narrowed(self) -> bool:
        return bool(self.query) or any(value for _, value in self.filters)


@dataclass(frozen=True)
class Table:
    search: Sequence[str | Search] = ()  # fields, one of which must hold each word
    filters: Sequence[Filter] = ()
    sorts: Mapping[str, str] = field(default_factory=dict)  # column key -> field
    order: Sequence[str | OrderBy] = ()  # by default, and among equals
    per_page: int = 50

    def read(self, request: HttpRequest, rows: QuerySet[Any]) -> Listing:
        """Values that mean nothing are ignored, so an old link still opens."""
        query, words = searched(request)
        for word in words:
            holds = [
                (f"{by}__icontains", word) if isinstance(by, str) else by(word)
                for by in self.search
            ]
            rows = rows.filter(Q(*holds, _connector=Q.OR))
        chosen = []
        for choice in self.filters:
            value = request.GET.get(choice.name, "")
            if value in choice.options:
                rows = rows.filter(choice.options[value][1])
            chosen.append((choice, value if value in choice.options else ""))
        sort = request.GET.get("sort", "")
        if sort.removeprefix("-") not in self.sorts:
            sort = ""
        rows = rows.order_by(*self._sorted_by(sort), *self.order, "pk")
        page = Paginator(rows, self.per_page).get_page(request.GET.get("page"))
        return Listing(page, bool(self.search), query, chosen, sort)

    def _sorted_by(self, sort: str) -> list[OrderBy]:
        if not sort:
            return []
        column = F(self.sorts[sort.removeprefix("-")])
        return [(column.desc if sort.startswith("-") else column.asc)(nulls_last=True)]


def source_filter(sources: Sequence[Source]) -> list[Filter]:
    """For rows that have a scope. With one source there is nothing to choose."""
    options = {source.name: (source.name, Q(scope__source=source)) for source in sources}
    return [Filter("source", "All sources", options)] if len(sources) > 1 else []
