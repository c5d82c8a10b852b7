"""Markdown, for a pull request comment or a CI job's summary."""

from __future__ import annotations

from collections.abc import Iterator

from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding
from capacity.reports import fixes
from capacity.reports.diagnosis import markdown, wording
from capacity.reports.diagnosis.result import (
    Result,
    distinct_pools,
    scope_label,
    unchecked_by_reason,
)


def render(result: Result) -> str:
    blocks = ["# nodegap diagnosis", f"**{markdown.text(result.verdict())}**"]
    for diagnosis in result.diagnoses:
        blocks += _scope(result, diagnosis)
    if result.commands:
        blocks += ["## To fill the gaps", markdown.code("\n".join(result.commands), "shell")]
    if result.notes:
        blocks += ["## Notes", markdown.bullets(result.notes)]
    return "\n\n".join(filter(None, blocks))


def _scope(result: Result, diagnosis: Diagnosis) -> Iterator[str]:
    yield f"## {markdown.text(scope_label(diagnosis.snapshot) or 'Config files')}"
    if pools := distinct_pools(diagnosis.snapshot):
        yield markdown.table(wording.POOL_COLUMNS, wording.pool_rows(diagnosis, pools))
    causes = diagnosis.causes()
    for finding in diagnosis.findings:
        yield from _finding(result, finding)
        ruled_out = diagnosis.ruled_out.get(finding.subject)
        if ruled_out and causes.get(finding.subject) is finding:
            yield "Ruled out:"
            yield markdown.bullets(
                f"{result.title(entry.rule)}: {entry.reason}" for entry in ruled_out
            )
    if unchecked := unchecked_by_reason(diagnosis):
        yield "### Not checked"
        yield markdown.bullets(
            f"{why} ({wording.unchecked_line(group)})" for why, group in unchecked.items()
        )


def _finding(result: Result, finding: Finding) -> Iterator[str]:
    heading = f"{finding.severity.title()} in {finding.subject}: {result.title(finding.rule)}"
    yield f"### {markdown.text(heading)}"
    yield markdown.text(finding.summary)
    yield f"*{markdown.text(wording.standing(finding))}*"
    if where := finding.location:
        yield markdown.code(f"{where}: {where.text.strip()}" if where.text else str(where), "text")
    changes = [wording.change_line(finding.template_change)] if finding.template_change else []
    yield markdown.bullets([*map(wording.evidence_line, finding.evidence), *changes])
    if finding.comparison:
        rows = [(a.name, a.wanted, a.reserved, a.verdict) for a in finding.comparison.attributes]
        yield markdown.table(("Attribute", "Launch", "Reservation", "Verdict"), rows)
    fix = finding.fix
    if fix.summary:
        warning = f" {wording.REPLACES_NODES}" if fix.replaces_nodes else ""
        yield f"**Fix:** {markdown.text(fix.summary)}{warning}"
    if notes := fixes.notes(fix):
        yield "\n".join(f"- {markdown.text(note)}" for note in notes)
    if fix.snippet:
        yield markdown.code(fix.snippet, fix.language)
