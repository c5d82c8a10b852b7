"""Phrases that the text and Markdown formats share."""

from __future__ import annotations

import unicodedata

from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Evidence, Finding, NotChecked, TemplateChange
from capacity.core.pools import Pool
from capacity.wording import amount, few, money, utc

SAVE_MISSING = "To save the missing data, run these in the folder with the other files"
_HIDDEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def printable(text: object) -> str:
    """One line. Control and direction characters are spelled out, so a terminal obeys none."""
    line = str(text).replace("\n", " ").replace("\t", " ")
    if line.isprintable():
        return line
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _HIDDEN else c for c in line)


def standing(finding: Finding) -> str:
    parts = [finding.rule, finding.confidence.value]
    if finding.usd_per_hour:
        estimate = " (estimate)" if finding.rate and finding.rate.estimate else ""
        parts.append(f"{money(finding.usd_per_hour)} an hour{estimate}")
    if finding.since:
        parts.append(f"since {utc(finding.since)}")
    return ", ".join(parts)


def rule_line(finding: Finding) -> str:
    since = f" Since {utc(finding.since)}." if finding.since else ""
    return f"Rule: {finding.rule}. Confidence: {finding.confidence}.{since}"


def evidence_line(evidence: Evidence) -> str:
    details = [
        f"{evidence.count} times" if evidence.count > 1 else "",
        utc(evidence.at) if evidence.at else "",
        str(evidence.location or ""),
    ]
    aside = ", ".join(filter(None, details))
    text = f'"{evidence.text}"' if evidence.quoted else evidence.text
    return f"{text} ({aside})" if aside else text


def change_line(change: TemplateChange) -> str:
    differences = "; ".join(
        f"{setting}: {before or 'unset'} -> {after or 'unset'}"
        for setting, before, after in change.differences
    )
    return (
        f"Launch template {change.template} went from version {change.from_version} to "
        f"{change.to_version} at {utc(change.at)}"
        f"{f', by {change.by}' if change.by else ''}: {differences}"
    )


def unchecked_line(entries: list[NotChecked]) -> str:
    rules = ", ".join(dict.fromkeys(entry.rule for entry in entries))
    subjects = list(dict.fromkeys(filter(None, (entry.subject for entry in entries))))
    if not subjects or any(entry.subject is None for entry in entries):
        return rules
    where = entries[0].location if len(entries) == 1 else None
    return f"{rules} for {few(subjects)}" + (f" ({where})" if where else "")


POOL_COLUMNS = ("Pool", "Requested", "Obtained", "State")


def pool_rows(diagnosis: Diagnosis, pools: list[Pool]) -> list[tuple[str, ...]]:
    """Pools in trouble first."""
    order = ("error", "warning", "unknown", "waiting", "healthy")

    def row(pool: Pool) -> tuple[str, ...]:
        requested, obtained = (_cell(number, pool) for number in (pool.requested, pool.obtained))
        least = "at least " if pool.requested_is_lower_bound and pool.gap else ""
        state = diagnosis.health.get(pool.name) or f"declared in {pool.location}"
        return pool.name, least + requested, obtained, state

    return sorted(map(row, pools), key=lambda r: order.index(r[3]) if r[3] in order else len(order))


def _cell(number: int | None, pool: Pool) -> str:
    if number is None:
        return "unknown" if pool.live else "-"
    return str(number) if pool.unit == "instances" else amount(number, pool.unit)
