"""What the text and Markdown formats say once, or sum up unless --verbose is given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Evidence, Finding
from capacity.reports.diagnosis import wording
from capacity.reports.diagnosis.result import Result, distinct_pools, unchecked_by_reason
from capacity.wording import counted, few, money

_SKIPPED = ": skipped: "
# Any repository has such files. A file skipped for another reason may be data that is now missing.
_UNRELATED = ("AWS output or config", "that nodegap reads", "not text", "user data", "comments")
_MOST_NAMED = 3
_MOST_HEALTHY_POOLS = 10


def notes(all_notes: Sequence[str]) -> list[str]:
    """The notes about the input, with skipped files summed up."""
    skipped = [note for note in all_notes if _SKIPPED in note]
    unrelated = [note.partition(_SKIPPED)[0] for note in skipped if note.endswith(_UNRELATED)]
    unusable = [note for note in skipped if not note.endswith(_UNRELATED)]
    kept = [note for note in all_notes if _SKIPPED not in note] + unusable[:_MOST_NAMED]
    sums = []
    if more := len(unusable[_MOST_NAMED:]):
        sums.append(f"{counted(more, 'more file')} that could not be used")
    if unrelated:
        sums.append(f"{counted(len(unrelated), 'unrelated file')} ({few(unrelated, _MOST_NAMED)})")
    if sums:
        cut = more or len(unrelated) > _MOST_NAMED
        hint = " `nodegap diagnose --verbose` lists them." if cut else ""
        kept.append(f"Skipped {' and '.join(sums)}.{hint}")
    return kept


def cost(finding: Finding) -> str:
    if arithmetic := _arithmetic(finding):
        return arithmetic.text
    if not finding.usd_per_hour:
        return ""
    estimate = " (estimate)" if finding.rate and finding.rate.estimate else ""
    slots = counted(finding.idle_slots, "idle slot")
    share = f", for the {slots} that this fault accounts for" if finding.idle_slots else ""
    return f"{money(finding.usd_per_hour)} an hour{estimate}{share}."


def _arithmetic(finding: Finding) -> Evidence | None:
    """The evidence that works out exactly this finding's cost."""
    total = f"= {money(finding.usd_per_hour)} an hour"
    return next((e for e in finding.evidence if total in e.text and not e.quoted), None)


def evidence(finding: Finding) -> Iterator[str]:
    """Whatever the summary and the cost have not said already."""
    arithmetic = _arithmetic(finding)
    for item in finding.evidence:
        line = wording.evidence_line(item)
        if item is not arithmetic and line not in finding.summary:
            yield line
    if finding.template_change:
        yield wording.change_line(finding.template_change)


def other_differences(finding: Finding) -> Iterator[str]:
    """Between the launch and the reservation. A sole difference is what the summary is about."""
    attributes = finding.comparison.attributes if finding.comparison else ()
    rows = [row for row in attributes if row.verdict in ("mismatch", "risk")]
    for row in rows if len(rows) > 1 else ():
        if row.name.lower() not in finding.summary.lower():
            yield f"{row.name} (launch: {row.wanted}; reservation: {row.reserved})"


def ruled_out(result: Result, diagnosis: Diagnosis, finding: Finding) -> tuple[str, list[str]]:
    """A sentence, and the lines under it. Both are empty unless the finding is a root cause."""
    entries = diagnosis.ruled_out.get(finding.subject)
    if not entries or diagnosis.causes().get(finding.subject) is not finding:
        return "", []
    count = counted(len({entry.rule for entry in entries}), "other cause")
    if not result.verbose:
        return f"{count} (see --verbose).", []
    return f"{count}.", [f"{result.title(e.rule)} ({e.rule}): {e.reason}" for e in entries]


def not_checked(result: Result, diagnosis: Diagnosis) -> tuple[str, list[str]]:
    """A sentence, and the lines under it. The sentence gives the reason that hides the most."""
    by_reason = unchecked_by_reason(diagnosis)
    if not by_reason:
        return "", []
    entries = diagnosis.not_checked
    what = counted(len({entry.rule for entry in entries}), "rule")
    if all(entry.subject for entry in entries):
        what += f" for {few(list(dict.fromkeys(str(e.subject) for e in entries)), _MOST_NAMED)}"
    if result.verbose:
        return f"{what}.", [f"{why} ({wording.unchecked_line(e)})" for why, e in by_reason.items()]
    why, group = max(by_reason.items(), key=lambda item: (item[1][0].crashed, len(item[1])))
    where = f" ({group[0].location})" if group[0].location else ""
    if len(by_reason) == 1:
        return f"{what}. Reason: {why.rstrip('.')}{where}.", []
    others = counted(len(by_reason) - 1, "more reason")
    return f"{what}. Main reason: {why.rstrip('.')}{where}. See --verbose for {others}.", []


def pools(result: Result, diagnosis: Diagnosis) -> tuple[list[tuple[str, ...]], str]:
    """The rows of the pool table, and a sentence on the healthy pools that it leaves out."""
    rows = wording.pool_rows(diagnosis, distinct_pools(diagnosis.snapshot))
    others = [row for row in rows if row[-1] != "healthy"]
    healthy = len(rows) - len(others)
    if result.verbose or healthy <= _MOST_HEALTHY_POOLS:
        return rows, ""
    return others, f"{healthy} pools are healthy (see --verbose)."
