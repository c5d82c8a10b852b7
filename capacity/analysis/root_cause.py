"""Weighs the findings on one live pool against each other."""

from __future__ import annotations

from dataclasses import replace

from capacity.analysis.costs import with_slots_kept_idle
from capacity.analysis.shortfall import Shortfall, shortfall_of
from capacity.analysis.template_changes import change_before
from capacity.core.coverage import ResourceType
from capacity.core.findings import CausePriority, Confidence, Evidence, Finding, Severity
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot

# These are about demand that the pool's own count does not show.
ERRORS_AT_ZERO = {"below-intended", "pool-at-max", "request-exceeds-node", "gang-unfulfillable"}


def settle_pool(snapshot: Snapshot, pool: Pool, findings: list[Finding]) -> list[Finding]:
    """Findings from a config file of the same name pass through: the file is judged on its own."""
    from_files = [finding for finding in findings if finding.location]
    live = [finding for finding in findings if not finding.location]
    shortfall = shortfall_of(snapshot, pool)
    if shortfall.short:
        live = _with_one_cause(snapshot, pool, shortfall, live)
    elif pool.requested == 0:
        live = [f if f.rule in ERRORS_AT_ZERO else _demoted(f) for f in live]
    return live + from_files


def _with_one_cause(
    snapshot: Snapshot, pool: Pool, shortfall: Shortfall, findings: list[Finding]
) -> list[Finding]:
    claims = [f for f in findings if f.severity is Severity.ERROR and f.explains]
    if not claims:
        return [_demoted(finding) for finding in findings]
    chosen = max(claims, key=lambda finding: finding.explains)  # of equals, the earlier rule
    symptoms = [f for f in claims if f is not chosen and f.explains is CausePriority.SYMPTOM]
    cause = as_root_cause(snapshot, pool, chosen)
    quoted = {item.text for item in cause.evidence}
    folded: list[Evidence] = []
    for symptom in symptoms:
        folded += (item for item in symptom.evidence if item.quoted and item.text not in quoted)
    cause = replace(cause, evidence=(*cause.evidence, *dict.fromkeys(folded)))
    if not snapshot.has(ResourceType.ACTIVITIES) and chosen.explains is not CausePriority.STOPPED:
        cause = replace(cause, confidence=Confidence.POSSIBLE)  # a later failure may say otherwise
    return [cause, *(_demoted(f) for f in findings if f is not chosen and f not in symptoms)]


def as_root_cause(snapshot: Snapshot, pool: Pool, cause: Finding) -> Finding:
    """Add what it costs, when the trouble began, and the template change just before that."""
    cause = with_slots_kept_idle(snapshot, pool, cause)
    since = cause.since or shortfall_of(snapshot, pool).since
    return replace(cause, since=since, template_change=change_before(snapshot, pool, since))


def _demoted(finding: Finding) -> Finding:
    if finding.severity is not Severity.ERROR:
        return finding
    return replace(finding, severity=Severity.WARNING, explains=CausePriority.NOTHING)
