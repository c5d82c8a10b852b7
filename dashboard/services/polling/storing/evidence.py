"""Copies into an incident all that its page and its report need."""

from __future__ import annotations

from dataclasses import replace

from capacity.analysis.untried_changes import without_change
from capacity.core import pools as core
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding
from dashboard.models import Incident, Pool
from dashboard.services.polling.storing.rows import Fields
from dashboard.stored import to_json
from dashboard.stored.records import IncidentEvidence

LAUNCHES_KEPT = 50
FROM_POOL = (
    *("requested", "obtained", "reserved", "ready", "in_reservation"),
    *("unit", "instance_type", "gpus_per_node", "nodes_missing"),
    *("instance_types", "requested_is_lower_bound"),
)


def gather(
    diagnosis: Diagnosis,
    cause: Finding,
    pool: core.Pool | None,
    row: Pool | None,
    earlier: Incident | None,
    *,
    kept: bool = False,
) -> Fields:
    """`kept` says that the cause is the earlier one, which this poll's settings may not show."""
    snapshot = diagnosis.snapshot
    reservation = snapshot.reservations.get(cause.reservation_id or cause.subject)
    others = [f for f in diagnosis.findings if f.subject == cause.subject and f is not cause]
    failed = [attempt for attempt in pool.attempts if attempt.failed and attempt.at] if pool else []
    evidence = IncidentEvidence(
        finding=cause,
        other_findings=others,
        ruled_out=list(diagnosis.ruled_out.get(cause.subject, ())),
        not_checked=list(diagnosis.unchecked_for(cause.subject)),
        rate=cause.rate or (earlier.rate if earlier and earlier.evidence else None),
        reservation=reservation,
        failed_launches=failed[:LAUNCHES_KEPT] if row else [],
        pool=pool if row else None,
    )
    if earlier and earlier.evidence:
        evidence = _with_earlier(evidence, earlier.stored_evidence, kept or bool(cause.untried))
    fields: Fields = {
        "account_id": snapshot.account or "",
        "region": snapshot.region or "",
        "last_seen_at": snapshot.at,
        "confidence": cause.confidence.value,
        "summary": cause.summary,
        "shared_cause": cause.shared_cause,
        "usd_per_hour": cause.usd_per_hour,
        "idle_slots": cause.idle_slots,
        "reservation_aws_id": cause.reservation_id or "",
        "evidence": to_json(evidence),
    }
    if pool and row:
        fields |= {name: getattr(row, name) for name in FROM_POOL}
        fields |= {"pool_id": row.pk, "tags": pool.tags}
    return fields


def _with_earlier(now: IncidentEvidence, before: IncidentEvidence, kept: bool) -> IncidentEvidence:
    """A cause that the incident had is never listed as ruled out."""
    rules = [*before.earlier_rules, before.finding.rule]
    rules = [rule for rule in dict.fromkeys(rules) if rule != now.finding.rule]
    if kept and now.finding.rule == before.finding.rule:
        now = replace(now, ruled_out=before.ruled_out, not_checked=before.not_checked)
        if now.pool and before.pool:
            pool = replace(now.pool, launches=before.pool.launches, places=before.pool.places)
            now = replace(now, pool=pool)
    ruled_out = [entry for entry in now.ruled_out if entry.rule not in rules]
    return replace(now, ruled_out=ruled_out, earlier_rules=rules)


def once_tried(incident: Incident) -> Fields:
    """With the error gone, the cause no longer waits for a launch."""
    if not incident.finding.untried:
        return {}
    cause = without_change(incident.finding)
    evidence = replace(incident.stored_evidence, finding=cause)
    return {"summary": cause.summary, "evidence": to_json(evidence)}


def wanted(pool: core.Pool | None, incident: Incident) -> int | None:
    """The count that the incident is about."""
    if pool and pool.intended is not None and incident.rule == "below-intended":
        return pool.intended
    return pool.requested if pool else None
