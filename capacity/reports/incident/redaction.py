"""A report with stand-ins for account ids, resource ids, names and people."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

from capacity.core.codec import to_json
from capacity.core.findings import Attribute, Finding
from capacity.core.redaction import Redactor
from capacity.reports.incident.record import Report

# Fields that hold nodegap's or AWS's own vocabulary.
_KEPT = {"rule", "kind", "verdict", "language", "state", "status", "ending", "unit"}


def redact(report: Report, samples: Iterable[Any] = (), names: Iterable[str] = ()) -> Report:
    """`samples` (JSON-like values) and `names` add what only the report's sentences mention."""
    private = {*names, *_names_in(report)}
    spellings = [spelling for name in private for spelling in _spellings(name)]
    redactor = Redactor(
        [_texts(report), to_json(report.reservation), *_settings(report), *samples], spellings
    )

    def stand_in(name: str) -> str:
        return str(redactor.data({"name": name})["name"])

    # Scripts without spaces join a name to the words around it.
    unspaced = sorted((name for name in spellings if not name.isascii()), key=len, reverse=True)

    def hide(text: str) -> str:
        if text in private and "/" not in text:
            return stand_in(text)
        # A name that is also a common word stays in sentences, but not as their subject.
        if "/" not in report.subject and text.startswith(f"{report.subject} "):
            return stand_in(report.subject) + hide(text.removeprefix(report.subject))
        text = redactor.text(text)
        for name in unspaced:
            text = text.replace(name, stand_in(name)) if name in text else text
        return text

    hidden: Report = _rewrite(report, hide)
    return replace(hidden, redacted=True)


def _texts(report: Report) -> list[str]:
    texts = []

    def keep(text: str) -> str:
        texts.append(text)
        return text

    _rewrite(report, keep)
    return texts


def _names_in(report: Report) -> Iterator[str]:
    parts = report.subject.split("/")
    is_workload = len(parts) > 2 and not report.instance_types
    yield from parts[:-2] + parts[-1:] if is_workload else parts  # its kind is no secret
    yield from (report.source, report.group, *report.placement_groups)
    yield from (event.author for event in report.events)
    yield from (launch.group for launch in report.failed_launches)
    for finding in _findings(report):
        places = [finding.location, *(item.location for item in finding.evidence)]
        yield from (place.file for place in places if place)
        if finding.template_change:
            yield finding.template_change.template


def _findings(report: Report) -> list[Finding]:
    return [report.cause, *report.other_findings]


def _settings(report: Report) -> Iterator[Any]:
    """A changed setting's name tells the redactor whether its values are names."""
    for finding in _findings(report):
        if change := finding.template_change:
            yield {setting: values for setting, *values in change.differences}


def _spellings(name: str) -> set[str]:
    """A snippet may hold a name as a shell or as JSON writes it."""
    quoted = shlex.quote(name)
    return {name, json.dumps(name)[1:-1], quoted[1:-1] if name and quoted != name else name}


def _rewrite(value: Any, change: Callable[[str], str]) -> Any:
    if type(value) is str:  # an enum is vocabulary too
        return change(value)
    if isinstance(value, tuple):
        return tuple(_rewrite(item, change) for item in value)
    if not is_dataclass(value) or isinstance(value, type):
        return value
    kept = _KEPT | {"name"} if isinstance(value, Attribute) else _KEPT
    names = (field.name for field in fields(value) if field.name not in kept)
    return replace(value, **{name: _rewrite(getattr(value, name), change) for name in names})
