"""Markdown, for a pull request comment or a CI job's summary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding
from capacity.reports.diagnosis import wording
from capacity.reports.diagnosis.result import (
    Result,
    distinct_pools,
    scope_label,
    unchecked_by_reason,
)

_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&$@!]|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]")


def render(result: Result) -> str:
    blocks = ["# nodegap diagnosis", f"**{_text(result.verdict())}**"]
    for diagnosis in result.diagnoses:
        blocks += _scope(result, diagnosis)
    if result.commands:
        blocks += ["## To fill the gaps", _code("\n".join(result.commands), "shell")]
    if result.notes:
        blocks += ["## Notes", _list(result.notes)]
    return "\n\n".join(filter(None, blocks))


def _scope(result: Result, diagnosis: Diagnosis) -> Iterator[str]:
    yield f"## {_text(scope_label(diagnosis.snapshot) or 'Config files')}"
    if pools := distinct_pools(diagnosis.snapshot):
        yield _table(wording.POOL_COLUMNS, wording.pool_rows(diagnosis, pools))
    causes = diagnosis.causes()
    for finding in diagnosis.findings:
        yield from _finding(result, finding)
        ruled_out = diagnosis.ruled_out.get(finding.subject)
        if ruled_out and causes.get(finding.subject) is finding:
            yield "Ruled out:"
            yield _list(f"{result.title(entry.rule)}: {entry.reason}" for entry in ruled_out)
    if unchecked := unchecked_by_reason(diagnosis):
        yield "### Not checked"
        yield _list(f"{why} ({wording.unchecked_line(group)})" for why, group in unchecked.items())


def _finding(result: Result, finding: Finding) -> Iterator[str]:
    heading = f"{finding.severity.title()} in {finding.subject}: {result.title(finding.rule)}"
    yield f"### {_text(heading)}"
    yield _text(finding.summary)
    yield f"*{_text(wording.standing(finding))}*"
    if where := finding.location:
        yield _code(f"{where}: {where.text.strip()}" if where.text else str(where), "text")
    changes = [wording.change_line(finding.template_change)] if finding.template_change else []
    yield _list([*map(wording.evidence_line, finding.evidence), *changes])
    if finding.comparison:
        rows = [(a.name, a.wanted, a.reserved, a.verdict) for a in finding.comparison.attributes]
        yield _table(("Attribute", "Launch", "Reservation", "Verdict"), rows)
    fix = finding.fix
    if fix.summary:
        warning = f" {wording.REPLACES_NODES}" if fix.replaces_nodes else ""
        yield f"**Fix:** {_text(fix.summary)}{warning}"
    if fix.snippet:
        yield _code(fix.snippet, fix.language)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", wording.printable(text).strip())


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *(tuple(map(_text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(code: str, language: str) -> str:
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", code))]))
    return "\n".join([fence + language, *map(wording.printable, code.rstrip().split("\n")), fence])
