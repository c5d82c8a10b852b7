"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from capacity.core.documents import Location
from capacity.core.findings import Finding, Severity
from capacity.core.snapshot import Snapshot
from capacity.reports import fixes
from capacity.reports.diagnosis import wording
from capacity.reports.diagnosis.result import Result, unchecked_by_reason

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note"}


def render(result: Result) -> str:
    findings = result.findings()
    rules = sorted({finding.rule for _, finding in findings})
    unchecked = [
        f"Not checked: {reason} ({wording.unchecked_line(entries)})"
        for diagnosis in result.diagnoses
        for reason, entries in unchecked_by_reason(diagnosis).items()
    ]
    notices = [{"level": "note", "message": _message(text)} for text in (*unchecked, *result.notes)]
    driver = {
        "name": "nodegap",
        "version": version("nodegap"),
        "rules": [{"id": rule, "shortDescription": _message(result.title(rule))} for rule in rules],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notices}],
        "results": [_result(d.snapshot, found, rules.index(found.rule)) for d, found in findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, square brackets make links and braces make placeholders."""
    unlinked = wording.printable(text).replace("[", r"\[").replace("]", r"\]")
    return {"text": unlinked.replace("{", "{{").replace("}", "}}")}


def _result(snapshot: Snapshot, finding: Finding, rule_index: int) -> dict[str, Any]:
    place = {
        "logicalLocations": [{"name": finding.subject, "kind": "resource"}],
        "physicalLocation": _physical(finding.location or _in_account(snapshot, finding.subject)),
    }
    fix = (
        " ".join([" Fix:", finding.fix.summary, *fixes.notes(finding.fix)])
        if finding.fix.summary
        else ""
    )
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity],
        "message": _message(f"{finding.subject}: {finding.summary}{fix}"),
        "locations": [place],
        "properties": {"confidence": finding.confidence, "usd_per_hour": finding.usd_per_hour},
    }


def _in_account(snapshot: Snapshot, subject: str) -> Location:
    """GitHub rejects a whole upload if one result has no file, so this makes up a path."""
    parts = ("aws", snapshot.account, snapshot.region, subject)
    return Location("/".join(part for part in parts if part).replace("..", "__"))


def _physical(location: Location) -> dict[str, Any]:
    """Code scanning wants paths from the checkout's root, which is where CI runs the command."""
    path = Path(location.file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")
    snippet = {"snippet": {"text": location.text}} if location.line else {}
    return {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line or 1} | snippet}
