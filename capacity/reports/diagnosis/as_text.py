"""Output for a terminal. Colours are ANSI codes, which click drops where they do not belong."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from click import style

from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Comparison, Finding, Fix, Severity
from capacity.reports import fixes
from capacity.reports.diagnosis import brief, wording
from capacity.reports.diagnosis.result import Result, scope_label
from capacity.reports.diagnosis.wording import printable
from capacity.wording import utc

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "blue"}
_MARKS = {"match": "ok", "mismatch": "MISMATCH", "risk": "at risk", "unknown": "not known"}
_VERDICTS = {
    "match": "{} can use {}.",
    "mismatch": "{} cannot use {}.",
    "risk": "{} may use {}, but nothing guarantees it.",
    "unknown": "Whether {} can use {} is not known: data is missing.",
}


def render(result: Result) -> str:
    blocks = [[], *(b for diagnosis in result.diagnoses for b in _scope(result, diagnosis))]
    sentence, commands = brief.commands(result)
    verdict = style(_wrap(result.verdict(), ""), bold=True)
    if commands:
        blocks += [[style(sentence, bold=True), *(f"  {printable(c)}" for c in commands)], []]
    blocks[-1] += [verdict, *([_wrap(sentence, "")] if sentence and not commands else [])]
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
        lines += ["", "To make them match:", *(_wrap(change, "  - ") for change in changes)]
    return "\n".join(lines)


def _scope(result: Result, diagnosis: Diagnosis) -> Iterator[list[str]]:
    snapshot = diagnosis.snapshot
    label = scope_label(snapshot)
    title = [style(printable(f"{label}, as of {utc(snapshot.at)}"), dim=True)] if label else []
    for finding in diagnosis.findings:
        ruled_out = _summed_up("  Ruled out: ", *brief.ruled_out(result, diagnosis, finding))
        yield [*title, *_finding(result, diagnosis, finding), *ruled_out]
        title = []
    rows, healthy = brief.pools(result, diagnosis)
    table = _table([wording.POOL_COLUMNS, *rows]) if rows else []
    yield [*title, *table, *_summed_up("  ", healthy, [])]
    unchecked = _summed_up("Not checked: ", *brief.not_checked(result, diagnosis))
    yield [style(line, fg="yellow") for line in unchecked]


def _summed_up(lead: str, sentence: str, items: list[str]) -> list[str]:
    return [_wrap(sentence, lead, 4), *(_wrap(i, "    - ") for i in items)] if sentence else []


def _finding(result: Result, diagnosis: Diagnosis, finding: Finding) -> Iterator[str]:
    severity = style(finding.severity.upper(), fg=_COLOURS[finding.severity], bold=True)
    subject = finding.subject + brief.size(diagnosis, finding)
    heading = printable(f"{subject}: {result.title(finding.rule)}")
    yield f"{severity} {style(heading, bold=True)}"
    repeated = not result.verbose and brief.repeats_live_finding(diagnosis, finding)
    same = "The config file has the same fault as the running pool, and needs the same fix."
    yield _wrap(same if repeated else finding.summary, "  ")
    if where := finding.location:
        yield f"  {printable(where)}"
        if where.text:
            yield f"    {where.line} | {printable(where.text)}"
    if repeated:
        return
    if cost := brief.cost(result, diagnosis, finding):
        yield _wrap(cost, "  Cost: ", 4)
    if result.verbose or finding.severity is not Severity.INFO:
        yield from _fix(finding.fix, result.verbose)
        lines = brief.evidence(result, finding)
        if len(lines) == 1:
            yield _wrap(lines[0], "  Evidence: ", 4)
        elif lines:
            yield "  Evidence:"
            yield from (_wrap(line, "    - ") for line in lines)
    yield style(_wrap(wording.rule_line(finding), "  "), dim=True)


def _fix(fix: Fix, verbose: bool) -> Iterator[str]:
    yield _wrap(fix.summary, "  Fix: ", 4)
    yield from (_wrap(note, "    - ") for note in fixes.notes(fix, verbose))
    if fix.snippet:
        yield from (f"      {printable(line)}" for line in fix.snippet.rstrip().split("\n"))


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
