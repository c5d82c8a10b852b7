"""A report with stand-ins for account ids, resource ids, names and people."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import PurePath
from typing import Any

from capacity.core.documents import Location
from capacity.core.findings import Attribute, TemplateChange
from capacity.redaction import Redactor
from capacity.redaction.terms import KEPT_FIELD
from capacity.reports.incident.record import Report

Change = Callable[[str], str]

# Fields that hold nodegap's or AWS's own vocabulary.
_KEPT = {"rule", "kind", "verdict", "language", "state", "status", "ending", "unit"}
_OPTION_VALUE = re.compile(r"(--[a-z-]*names? )(\S+)")
_RAY_NODE_TYPE = re.compile(
    r"^\S+(?=: (?:\{|\S+ \(latest_attempt))"
    r"|(?<=× )\S+(?= running above| beyond its)"  # stored findings have the second wording
)
# Names that only a finding's sentences hold, so that nothing else knows them once they are gone.
_PATH = re.compile(r"(?<![\w./:-])[a-z][a-z0-9-]*(?:/[a-z0-9](?:[\w.-]*\w)?)+")
_MENTIONS = re.compile(
    r"\bnode (\S+) reports"  # a Kubernetes node
    r"|\binstance profile ([\w+=,.@-]*\w)"
    r"| selects (?:\S+/)?(\S+)=(\S+)\. |node-template/(?:label|taint)/([\w.-]*\w)"  # labels
    r"|^(\S+): \{"  # a Ray node type
    r"""|(?:\{|, )['"]?(?!CPU|GPU)([\w-]+)['"]?: [\d.]+(?=[,}])"""  # a Ray resource
)
_OWNER = re.compile(r"(?!Nobody )(.+) owns this incident now\.")
_GROUP_CHANGE = re.compile(r"placement group of .+? went from (.+?) to (.+?)(?:\. |\.$| \(seen)")
_WORKLOAD_KIND = re.compile(
    r"(?:cron|ray|pytorch|tf|mpi|xgboost|paddle|jax)?job|pod|deployment|rollout|workload"
    r"|(?:stateful|replica|daemon|job|leaderworker)set|ray(?:cluster|service)"
)


def redact(report: Report, samples: Iterable[Any] = (), names: Iterable[str] = ()) -> Report:
    """`samples` (JSON-like values) and `names` tell of more that may be private."""
    private = {s for name in (*names, *_names_in(report)) for s in _spellings(name)}
    known = [_texts(report), report.reservation and asdict(report.reservation), *samples]
    redactor = Redactor(known, private)
    # Scripts without spaces join a name to the words around it.
    unspaced = sorted((name for name in private if not name.isascii()), key=len, reverse=True)

    def stand_in(name: str) -> str:
        return str(redactor.data({"name": name})["name"]) if name in private else name

    def hide(text: str) -> str:
        # The redactor leaves a name that is also one of AWS's words, unless it is plainly a name.
        if text in private and "/" not in text:
            return stand_in(text)
        if "/" not in report.subject and text.startswith(f"{report.subject} "):
            return stand_in(report.subject) + hide(text.removeprefix(report.subject))
        text = _OPTION_VALUE.sub(lambda found: found[1] + stand_in(found[2]), redactor.text(text))
        text = _RAY_NODE_TYPE.sub(lambda found: stand_in(found[0]), text)
        for name in unspaced:
            text = text.replace(name, stand_in(name)) if name in text else text
        return text

    hidden: Report = _rewrite(report, hide)
    return replace(hidden, redacted=True)


def _names_in(report: Report) -> Iterator[str]:
    findings = (report.cause, *report.other_findings)
    sentences = _texts((*findings, *report.ruled_out, *(e for e in report.events if not e.author)))
    for path in (report.subject, *(path for text in sentences for path in _PATH.findall(text))):
        *owners, name = path.split("/")
        if len(owners) > 1 and _WORKLOAD_KIND.fullmatch(owners[-1]):
            owners.pop()
        yield from (*owners, name)
    yield from (name for text in sentences for found in _MENTIONS.findall(text) for name in found)
    changes = _texts((*findings, *report.events))
    groups = (name for text in changes for found in _GROUP_CHANGE.findall(text) for name in found)
    yield from (name for name in groups if name != "none")
    yield from (report.source, report.group, *report.placement_groups)
    for author in (event.author for event in report.events):
        yield from author.split("/")[1:] if author.startswith("arn:") else [author]
    yield from (found[1] for event in report.events if (found := _OWNER.fullmatch(event.text)))
    yield from (name for x in report.failed_launches for name in x.caller.split("/")[1:])
    for finding in findings:
        places = [finding.location, *(item.location for item in finding.evidence)]
        yield from (PurePath(place.file).name for place in places if place)
        if change := finding.template_change:
            yield from (change.template, *_changed_values(change))


def _changed_values(change: TemplateChange) -> Iterator[str]:
    """Any value may be a name, unless its setting is a choice among AWS's own words."""
    for setting, *values in change.differences:
        if not KEPT_FIELD.search(setting.rpartition(".")[2]):
            yield from (value for value in values if value and not value.startswith("arn:"))


def _spellings(name: str) -> set[str]:
    """A snippet may hold a name as a shell or as JSON writes it."""
    quoted = shlex.quote(name)
    return {name, json.dumps(name)[1:-1], quoted[1:-1] if quoted != name else name}


def _texts(value: object) -> list[str]:
    texts = []

    def keep(text: str) -> str:
        texts.append(text)
        return text

    _rewrite(value, keep)
    return texts


def _rewrite(value: Any, change: Change) -> Any:
    if type(value) is str:  # an enum is vocabulary too
        return change(value)
    if isinstance(value, tuple):
        return tuple(_rewrite(item, change) for item in value)
    if isinstance(value, Location):  # its folders and its source line may hold any name
        return Location(change(PurePath(value.file).name), value.line)
    if not is_dataclass(value) or isinstance(value, type):
        return value
    kept = _KEPT | {"name"} if isinstance(value, Attribute) else _KEPT
    names = (field.name for field in fields(value) if field.name not in kept)
    return replace(value, **{name: _rewrite(getattr(value, name), change) for name in names})
