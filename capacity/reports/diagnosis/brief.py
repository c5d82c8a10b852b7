"""What the text and Markdown formats say once, or sum up unless --verbose is given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from capacity.core.coverage import Status
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Evidence, Finding, NotChecked, Severity
from capacity.reports.diagnosis import wording
from capacity.reports.diagnosis.result import Result, distinct_pools, unchecked_by_reason
from capacity.wording import OTHER_PAYER, amount, counted, few, listed, money, unit_price

_SKIPPED = ": skipped: "
# Any repository has such files. A file skipped for another reason may be data that is now missing.
_UNRELATED = ("AWS output or config", "that nodegap reads", "not text", "user data", "comments")
# Sentences of AWS's and the scheduler's messages that are the same whatever the cause.
_BOILERPLATE = re.compile(
    r"Could not launch \S+ Instances\. (?=\S)"
    r"| Launching EC2 instance failed\.$"
    r"| Our system will be working on provisioning additional capacity\..*"
    r"| Please visit http\S+ to request .*"
    r"| preemption: \d+/\d+ nodes are available: .*"
)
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


def cost(result: Result, diagnosis: Diagnosis, finding: Finding) -> str:
    if not finding.usd_per_hour:
        return ""
    estimate = " (estimate)" if finding.rate and finding.rate.estimate else ""
    total = f"{money(finding.usd_per_hour)} an hour{estimate}"
    arithmetic = _arithmetic(finding)
    if not (finding.idle_slots and finding.rate):
        return f"{arithmetic.text.removesuffix('.') + estimate if arithmetic else total}."
    if arithmetic and result.verbose:
        return arithmetic.text
    slots = counted(finding.idle_slots, "idle slot")
    reservation = diagnosis.snapshot.reservations.get(finding.reservation_id or "")
    if reservation and reservation.free > finding.idle_slots:
        slots = f"this fault's share of the idle slots: {finding.idle_slots} of {reservation.free}"
    payer = "".join(f" {OTHER_PAYER}" for e in finding.evidence if e.text.endswith(OTHER_PAYER))
    price = unit_price(finding.rate.usd_per_hour)
    return f"{total} for {slots}, at {price} a slot.{payer}"


def _arithmetic(finding: Finding) -> Evidence | None:
    """The evidence that works out exactly this finding's cost."""
    total = f"{money(finding.usd_per_hour)} an hour"
    return next((e for e in finding.evidence if total in e.text and e.background), None)


def evidence(result: Result, finding: Finding) -> list[str]:
    """Whatever the summary and the cost have not said already."""
    items = [item for item in finding.evidence if item is not _arithmetic(finding)]
    if not result.verbose:
        items = [_shortened(item, finding) for item in items if not item.background]
    lines = [line for line in map(wording.evidence_line, items) if line not in finding.summary]
    if finding.template_change:
        lines.append(wording.change_line(finding.template_change))
    return [*dict.fromkeys(lines), *_other_differences(finding)]


def _shortened(item: Evidence, finding: Finding) -> Evidence:
    text = _BOILERPLATE.sub("", item.text) if item.quoted else item.text
    location = None if item.location == finding.location else item.location
    return replace(item, text=text, location=location)


def _other_differences(finding: Finding) -> Iterator[str]:
    """Between the launch and the reservation. A sole difference is what the summary is about."""
    attributes = finding.comparison.attributes if finding.comparison else ()
    rows = [row for row in attributes if row.verdict in ("mismatch", "risk")]
    for row in rows if len(rows) > 1 else ():
        if row.name.lower() not in finding.summary.lower():
            sides = f"launch: {row.wanted}; reservation: {row.reserved}"
            yield f"The {row.name.lower()} differs too ({sides})."


def ruled_out(result: Result, diagnosis: Diagnosis, finding: Finding) -> tuple[str, list[str]]:
    """A sentence, and the lines under it. Both are empty unless the finding is a root cause."""
    entries = diagnosis.ruled_out.get(finding.subject)
    if not entries or diagnosis.causes().get(finding.subject) is not finding:
        return "", []
    count = counted(len({entry.rule for entry in entries}), "other cause")
    if not result.verbose:
        return f"{count}. See --verbose for these, and for more evidence.", []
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
    if result.cause_found and _absent(diagnosis, group[0]):
        # How to supply the data can wait, since it would not change the cause.
        absent = [_absent(diagnosis, group[0]) for group in by_reason.values()]
        nouns = listed((noun for nouns in absent for noun in nouns), word="or")
        others = counted(absent.count([]), "more reason")
        more = "" if all(absent) else f" See --verbose for {others}."
        return f"{what}. The input has no {nouns}.{more}", []
    where = f" ({group[0].location})" if group[0].location else ""
    if len(by_reason) == 1:
        return f"{what}. Reason: {why.rstrip('.')}{where}.", []
    others = counted(len(by_reason) - 1, "more reason")
    return f"{what}. Main reason: {why.rstrip('.')}{where}. See --verbose for {others}.", []


def _absent(diagnosis: Diagnosis, entry: NotChecked) -> list[str]:
    """The data that a rule lacked, if all of it was left out and none failed to be read."""
    left_out = all(diagnosis.snapshot.reading(k).status is Status.ABSENT for k in entry.needs)
    return [kind.noun for kind in entry.needs if left_out]


def size(diagnosis: Diagnosis, finding: Finding) -> str:
    """Such as " (11 of 16 instances)", to follow the name of a pool that has a fault."""
    pool = next((p for p in diagnosis.snapshot.pools if p.live and p.name == finding.subject), None)
    if finding.location or finding.severity is Severity.INFO or not pool:
        return ""
    if pool.obtained is None:
        return ""
    if pool.requested is None:
        return f" ({amount(pool.obtained, pool.unit)} running)"
    if not (pool.requested or pool.obtained):
        return " (scaled to 0)"
    least = "at least " if pool.requested_is_lower_bound and pool.gap else ""
    return f" ({pool.obtained} of {least}{amount(pool.requested, pool.unit)})"


def repeats_live_finding(diagnosis: Diagnosis, finding: Finding) -> bool:
    """Whether a config file's finding says nothing that the running pool's does not."""

    def words(one: Finding) -> tuple[str, ...]:
        return one.rule, one.subject, one.severity, one.summary, one.fix.summary, one.fix.snippet

    live = (other for other in diagnosis.findings if not other.location)
    return bool(finding.location) and words(finding) in map(words, live)


def commands(result: Result) -> tuple[str, list[str]]:
    """A sentence, and the commands that save the missing data, unless the cause is known."""
    if not result.commands:
        return "", []
    if result.cause_found and not result.verbose:
        calls = listed((f"`{' '.join(line.split()[:3])}`" for line in result.commands), 2)
        return f"The input lacks the output of {calls}. See --verbose for the commands.", []
    return f"{wording.SAVE_MISSING}:", result.commands


def pools(result: Result, diagnosis: Diagnosis) -> tuple[list[tuple[str, ...]], str]:
    """The rows of the pool table, and a sentence on the healthy pools that it leaves out."""
    rows = wording.pool_rows(diagnosis, distinct_pools(diagnosis.snapshot))
    told = {finding.subject for finding in diagnosis.findings if size(diagnosis, finding)}
    if not result.verbose and all(row[0] in told for row in rows):
        return [], ""
    others = [row for row in rows if row[-1] != "healthy"]
    healthy = len(rows) - len(others)
    if result.verbose or healthy <= _MOST_HEALTHY_POOLS:
        return rows, ""
    return others, f"{healthy} pools are healthy (see --verbose)."
