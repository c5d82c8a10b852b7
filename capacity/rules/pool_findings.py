"""A pool's fault is an error while it keeps nodes away or breaks a config, else a warning."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from capacity.analysis.reservation_matches import has_capacity_errors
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
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.rules.evidence import counts, quotes
from capacity.rules.not_checked import errors_unknown


def pool_finding(
    snapshot: Snapshot,
    pool: Pool,
    rule: str,
    summary: str,
    evidence: Sequence[Evidence],
    fix: Fix,
    *,
    errors: Sequence[LaunchAttempt] = (),
    explains: CausePriority = CausePriority.NOTHING,
    breaks_config: bool = False,
    setting: str = "",
    info_only: bool = False,
) -> Finding:
    """`errors` are the failed launches that name this fault. Without any, `explains` ranks it."""
    shortfall = shortfall_of(snapshot, pool)
    explains = (
        (CausePriority.MESSAGE if errors else explains)
        if shortfall.short
        else CausePriority.NOTHING
    )
    is_error = bool(explains) or (breaks_config and not pool.live)
    words = quotes(shortfall, errors or None) if explains or errors else []
    by_circumstance = explains in (CausePriority.CIRCUMSTANCE, CausePriority.SYMPTOM)
    return Finding(
        rule=rule,
        subject=pool.name,
        severity=Severity.INFO if info_only else Severity.ERROR if is_error else Severity.WARNING,
        confidence=Confidence.LIKELY if by_circumstance else Confidence.CONFIRMED,
        summary=summary,
        evidence=(counts(pool), *evidence, *words),
        fix=fix,
        location=pool.locate(setting),
        explains=explains,
    )


def cause_priority(snapshot: Snapshot, pool: Pool, *, stops: bool = False) -> CausePriority:
    """Of a setting that `stops` every launch, or else can only explain capacity errors."""
    if stops:
        return CausePriority.CONTRADICTION
    if has_capacity_errors(snapshot, pool):
        return CausePriority.CIRCUMSTANCE
    return CausePriority.NOTHING


def ruled_out_by_errors(
    snapshot: Snapshot, rule: str, pool: Pool, what: str
) -> RuledOut | NotChecked:
    """The answer of a rule that goes by AWS's messages, when none of them is about it."""
    reason = f"No recent launch failed because of {what}."
    return errors_unknown(snapshot, rule, pool) or RuledOut(rule, pool.name, reason)


def subjects_with_errors(results: Iterable[RuleResult]) -> set[str]:
    """Live ones: an error in a config file explains nothing in the account."""
    findings = (result for result in results if isinstance(result, Finding))
    return {f.subject for f in findings if f.severity is Severity.ERROR and not f.location}
