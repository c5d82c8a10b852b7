"""Chooses each short pool's root cause, and how confident every finding may be.

Rules only make claims. `Finding.explains` says how strong a claim is, and `Rule.priority` settles
equal claims. Nothing else decides either.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from capacity.analysis.costs import with_slots_kept_idle
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.template_changes import change_before
from capacity.analysis.waiting_evidence import evidence_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    NotChecked,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.rule import Rule
from capacity.core.snapshot import Snapshot

# These claims rest on an error that says only that something ran out.
_INFERRED = (CausePriority.SYMPTOM, CausePriority.CIRCUMSTANCE)


def choose(
    snapshot: Snapshot,
    rules: Mapping[str, Rule],
    findings: Iterable[Finding],
    not_checked: Iterable[NotChecked],
) -> list[Finding]:
    """The findings again, with one error on each short pool, and each at its final confidence."""
    by_subject, unchecked = defaultdict(list), defaultdict[str | None, int](int)
    for finding in findings:
        by_subject[finding.subject].append(finding)
    for entry in not_checked:
        if entry.subject is None and entry.needs == (ResourceType.ACTIVITIES,):
            continue  # this concerns only groups, whose unread failures `_is_doubtful` weighs
        priority = rules[entry.rule].priority if entry.rule in rules else 0
        unchecked[entry.subject] = max(unchecked[entry.subject], priority)
    pools = {pool.name: pool for pool in snapshot.pools if pool.live}
    chosen = []
    for subject, found in by_subject.items():
        pool, top_unchecked = pools.get(subject), max(unchecked[subject], unchecked[None])
        for finding in _weighed(snapshot, rules, pool, found) if pool else found:
            outranked = top_unchecked > rules[finding.rule].priority
            chosen.append(_with_confidence(snapshot, pool, finding, outranked))
    return chosen


def _with_confidence(
    snapshot: Snapshot, pool: Pool | None, finding: Finding, outranked: bool
) -> Finding:
    if _is_doubtful(snapshot, pool, finding, outranked):
        evidence = (
            *finding.evidence,
            *(Evidence(f"Not seen: {what}.") for what in finding.not_seen),
        )
        return replace(finding, confidence=Confidence.POSSIBLE, evidence=evidence)
    if pool and finding.explains and finding.confidence is Confidence.CONFIRMED:
        errors = {failed.error_type for failed in shortfall_of(snapshot, pool).latest}
        if errors == {ErrorType.PARTIAL}:  # AWS gave no reason
            return replace(finding, confidence=Confidence.LIKELY)
    return finding


def _weighed(
    snapshot: Snapshot, rules: Mapping[str, Rule], pool: Pool, findings: list[Finding]
) -> list[Finding]:
    """Findings from a config file of the same name pass through: the file is judged on its own."""
    from_files = [finding for finding in findings if finding.location]
    live = [finding for finding in findings if not finding.location]
    shortfall = shortfall_of(snapshot, pool)
    if shortfall.short:
        errors = [f for f in live if f.severity is Severity.ERROR]
        # With no launch to explain, what is an error by itself is why the work has no nodes.
        claims = [f for f in errors if f.explains or shortfall.unasked]
        claims.sort(key=lambda f: (_strength(f), rules[f.rule].priority), reverse=True)
        symptoms = [f for f in claims[1:] if f.explains is CausePriority.SYMPTOM]
        others = [_demoted(f) for f in live if f not in (*claims[:1], *symptoms)]
        live = [*(_as_root_cause(snapshot, pool, f, symptoms) for f in claims[:1]), *others]
    elif pool.requested == 0:
        live = [f if rules[f.rule].about_demand else _demoted(f) for f in live]
    return live + from_files


def _strength(claim: Finding) -> CausePriority:
    return claim.explains or CausePriority.CIRCUMSTANCE


def _is_doubtful(snapshot: Snapshot, pool: Pool | None, finding: Finding, outranked: bool) -> bool:
    """`outranked` says that a rule of higher priority could not be checked on this subject."""
    if finding.not_seen or (finding.explains in _INFERRED and outranked):
        return True
    if pool is None or finding.location:
        return False
    if pool.uncounted:
        return True
    is_cause = bool(finding.explains) and shortfall_of(snapshot, pool).short
    # A later failure, which we cannot see, may say otherwise.
    unseen_failures = not snapshot.has(pool.attempts_from)
    return is_cause and unseen_failures and finding.explains is not CausePriority.STOPPED


def _as_root_cause(
    snapshot: Snapshot, pool: Pool, cause: Finding, symptoms: Sequence[Finding]
) -> Finding:
    """Add its cost, its start, the template change before, its symptoms' quotes and what waits."""
    cause = with_slots_kept_idle(snapshot, pool, cause)
    since = cause.since or shortfall_of(snapshot, pool).since
    known = {item.text for item in cause.evidence}
    more = [e for f in symptoms for e in f.evidence if e.quoted]
    more += evidence_of(snapshot, shortfall_of(snapshot, pool).waiting)
    added = {item.text: item for item in more if item.text not in known}
    return replace(
        cause,
        since=since,
        template_change=change_before(snapshot, pool, since),
        evidence=(*cause.evidence, *added.values()),
    )


def _demoted(finding: Finding) -> Finding:
    if finding.severity is not Severity.ERROR:
        return finding
    return replace(finding, severity=Severity.WARNING, explains=CausePriority.NOTHING)
