"""The severity that most faults of a pool share: an error once it bites, a warning until then."""

from __future__ import annotations

from collections.abc import Sequence

from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import LaunchAttempt
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    NotChecked,
    RuledOut,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.rule import lacking
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import counts, quotes


def pool_finding(
    snapshot: Snapshot,
    pool: Pool,
    rule: str,
    summary: str,
    evidence: Sequence[Evidence],
    fix: Fix,
    *,
    said: Sequence[LaunchAttempt] = (),
    explains: CausePriority = CausePriority.NOTHING,
    breaks_config: bool = False,
    setting: str = "",
    only_a_note: bool = False,
) -> Finding:
    """`said` are failures that name this fault. `explains` is its claim when none does."""
    shortfall = shortfall_of(snapshot, pool)
    claim = (
        (CausePriority.MESSAGE if said else explains) if shortfall.short else CausePriority.NOTHING
    )
    bites = bool(claim) or (breaks_config and not pool.live)
    words = quotes(shortfall, said or None) if claim or said else []
    by_circumstance = claim in (CausePriority.CIRCUMSTANCE, CausePriority.SYMPTOM)
    return Finding(
        rule=rule,
        subject=pool.name,
        severity=Severity.INFO if only_a_note else Severity.ERROR if bites else Severity.WARNING,
        confidence=Confidence.LIKELY if by_circumstance else Confidence.CONFIRMED,
        summary=summary,
        evidence=(counts(pool), *evidence, *words),
        fix=fix,
        location=pool.locate(setting),
        explains=claim,
    )


def ruled_out_by_errors(
    snapshot: Snapshot, rule: str, pool: Pool, what: str
) -> RuledOut | NotChecked:
    """The answer of a rule that goes by AWS's messages, when none of them is about it."""
    if pool.gap and (unread := lacking(snapshot, rule, pool.name, pool.attempts_from)):
        return unread
    return RuledOut(rule, pool.name, f"No recent launch failed for {what}.")
