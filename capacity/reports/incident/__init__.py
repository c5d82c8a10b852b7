"""Incident reports: one record, in six formats."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from capacity.reports.incident.record import Report


class Format(NamedTuple):
    suffix: str
    media_type: str


FORMATS = {
    "markdown": Format("md", "text/markdown; charset=utf-8"),
    "html": Format("html", "text/html; charset=utf-8"),
    "pdf": Format("pdf", "application/pdf"),
    "json": Format("json", "application/json"),
    "csv": Format("csv", "text/csv; charset=utf-8"),
    "support": Format("txt", "text/plain; charset=utf-8"),
}


def render(report: Report, form: str) -> bytes:
    """A format's module is imported only when it is asked for, since typst is large."""
    content: str | bytes = import_module(f"{__name__}.as_{form}").render(report)
    return content.encode() if isinstance(content, str) else content
