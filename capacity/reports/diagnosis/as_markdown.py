"""Markdown, for a pull request comment or a CI job's summary."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding
from capacity.reports import fixes
from capacity.reports.diagnosis import brief, markdown, wording
from capacity.reports.diagnosis.result import Result, scope_label
from capacity.wording import without_backticks


def render(result: Result) -> str:
    blocks = ["# nodegap diagnosis", f"**{markdown.text(result.verdict())}**"]
    for diagnosis in result.diagnoses:
        blocks += _scope(result, diagnosis)
    if result.commands:
        sentence, commands = brief.commands(result)
        code = markdown.code("\n".join(commands), "shell") if commands else ""
        blocks += ["## Missing data", _prose(sentence), code]
    if notes := result.notes if result.verbose else brief.notes(result.notes):
        blocks += ["## Notes", markdown.bullets(map(without_backticks, notes))]
    return "\n\n".join(filter(None, blocks))


def _scope(result: Result, diagnosis: Diagnosis) -> Iterator[str]:
    yield f"## {markdown.text(scope_label(diagnosis.snapshot) or 'Config files')}"
    for finding in diagnosis.findings:
        yield from _finding(result, diagnosis, finding)
        yield from _summed_up("Ruled out", *brief.ruled_out(result, diagnosis, finding))
    rows, healthy = brief.pools(result, diagnosis)
    if rows or healthy:
        yield "### Pools"
        yield markdown.table(wording.POOL_COLUMNS, rows) if rows else ""
        yield healthy
    yield from _summed_up("Not checked", *brief.not_checked(result, diagnosis))


def _summed_up(label: str, sentence: str, items: list[str]) -> list[str]:
    if not sentence:
        return []
    return [f"**{label}:** {_prose(sentence)}", markdown.bullets(map(without_backticks, items))]


def _prose(text: str) -> str:
    return markdown.text(without_backticks(text))


def _finding(result: Result, diagnosis: Diagnosis, finding: Finding) -> Iterator[str]:
    subject = finding.subject + brief.size(diagnosis, finding)
    heading = f"{finding.severity.title()} in {subject}: {result.title(finding.rule)}"
    yield f"### {markdown.text(heading)}"
    yield _prose(finding.summary)
    if where := finding.location:
        yield markdown.code(f"{where}: {where.text.strip()}" if where.text else str(where), "text")
    yield from _summed_up("Cost", brief.cost(result, diagnosis, finding), [])
    fix = finding.fix
    yield from _summed_up("Fix", fix.summary, fixes.notes(fix, result.verbose))
    if fix.snippet:
        yield markdown.code(fix.snippet, fix.language)
    if lines := brief.evidence(result, finding):
        yield "**Evidence:**"
        yield markdown.bullets(lines)
    if result.verbose and finding.comparison:
        rows = [(a.name, a.wanted, a.reserved, a.verdict) for a in finding.comparison.attributes]
        yield markdown.table(("Attribute", "Launch", "Reservation", "Verdict"), rows)
    yield f"*{markdown.text(wording.rule_line(finding))}*"
