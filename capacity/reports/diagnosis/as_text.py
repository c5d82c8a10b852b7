"""Output for a terminal. Colours are ANSI codes, which click drops where they do not belong."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from click import style

from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Comparison, Finding, Severity
from capacity.reports import fixes
from capacity.reports.diagnosis import wording
from capacity.reports.diagnosis.result import (
    Result,
    distinct_pools,
    scope_label,
    unchecked_by_reason,
)
from capacity.reports.diagnosis.wording import printable
from capacity.wording import utc

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "blue"}
_MARKS = {"match": "ok", "mismatch": "STOPS IT", "risk": "at risk", "unknown": "not known"}
_VERDICTS = {
    "match": "{} can use {}.",
    "mismatch": "{} cannot use {}.",
    "risk": "{} may use {}, but nothing guarantees it.",
    "unknown": "Whether {} can use {} is not known: data is missing.",
}


def render(result: Result) -> str:
    blocks = [block for diagnosis in result.diagnoses for block in _scope(result, diagnosis)]
    if result.commands:
        heading = style("To fill the gaps, run these beside the other files", bold=True)
        blocks.append([heading, *(f"  {printable(command)}" for command in result.commands)])
    blocks.append([style(result.verdict(), bold=True)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def render_comparison(comparison: Comparison) -> str:
    verdict = _VERDICTS[comparison.verdict].format(comparison.subject, comparison.reservation_id)
    rows = [(a.name, a.wanted, a.reserved, _MARKS[a.verdict]) for a in comparison.attributes]
    lines = [
        style(printable(verdict), bold=True),
        "",
        *_table([("", "Launch", "Reservation", ""), *rows]),
    ]
    if changes := [row.change for row in comparison.attributes if row.change]:
        lines += ["", "The smallest change:", *(_wrap(change, "  - ") for change in changes)]
    return "\n".join(lines)


def _scope(result: Result, diagnosis: Diagnosis) -> Iterator[list[str]]:
    snapshot = diagnosis.snapshot
    if label := scope_label(snapshot):
        yield [style(printable(f"{label}, as of {utc(snapshot.at)}"), bold=True)]
    if pools := distinct_pools(snapshot):
        yield _table([wording.POOL_COLUMNS, *wording.pool_rows(diagnosis, pools)])
    causes = diagnosis.causes()
    for finding in diagnosis.findings:
        lines = list(_finding(result, finding))
        ruled_out = diagnosis.ruled_out.get(finding.subject)
        if ruled_out and causes.get(finding.subject) is finding:
            lines.append(_wrap(", ".join(entry.rule for entry in ruled_out), "  Ruled out: ", 4))
        yield lines
    if unchecked := unchecked_by_reason(diagnosis):
        lines = [style("Not checked", bold=True)]
        for reason, entries in unchecked.items():
            lines.append(_wrap(reason, "  - "))
            lines.append(style(_wrap(wording.unchecked_line(entries), "    "), dim=True))
        yield lines


def _finding(result: Result, finding: Finding) -> Iterator[str]:
    severity = style(finding.severity.upper(), fg=_COLOURS[finding.severity], bold=True)
    heading = printable(f"{finding.subject}: {result.title(finding.rule)}")
    yield f"{severity} {style(heading, bold=True)}"
    yield style(_wrap(wording.standing(finding), "  "), dim=True)
    yield _wrap(finding.summary, "  ")
    if where := finding.location:
        yield f"  {printable(where)}"
        if where.text:
            yield f"    {where.line} | {printable(where.text)}"
    if finding.severity is Severity.INFO:
        return
    yield from (_wrap(wording.evidence_line(evidence), "  - ") for evidence in finding.evidence)
    if finding.template_change:
        yield _wrap(wording.change_line(finding.template_change), "  - ")
    for row in finding.comparison.attributes if finding.comparison else ():
        if row.verdict in ("mismatch", "risk"):
            yield _wrap(f"{row.name}: launch {row.wanted}; reservation {row.reserved}", "  - ")
    fix = finding.fix
    warning = f" {wording.REPLACES_NODES}" if fix.replaces_nodes else ""
    yield _wrap(fix.summary + warning, "  Fix: ", 4)
    yield from (_wrap(note, "    - ") for note in fixes.notes(fix))
    yield from (
        f"      {printable(line)}" for line in fix.snippet.rstrip().split("\n") if fix.snippet
    )


def _wrap(text: str, lead: str, hang: int | None = None) -> str:
    return textwrap.fill(
        printable(text),
        width=max(40, min(100, shutil.get_terminal_size((100, 24)).columns)),
        initial_indent=lead,
        subsequent_indent=" " * (hang or len(lead)),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
