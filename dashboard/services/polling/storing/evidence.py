"""Copies into an incident all that its page and its report need."""

from __future__ import annotations

from dataclasses import replace

from capacity.core import pools as core
from capacity.core.codec import to_json
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding
from dashboard.models import Incident, Pool
from dashboard.services.polling.storing.rows import Fields

LAUNCHES_KEPT = 50
FROM_POOL = (
    *("requested", "obtained", "reserved", "ready", "in_reservation"),
    *("unit", "instance_type", "gpus_per_node", "nodes_missing"),
)


def gather(
    diagnosis: Diagnosis,
    cause: Finding,
    pool: core.Pool | None,
    row: Pool | None,
    earlier: Incident | None,
) -> Fields:
    snapshot = diagnosis.snapshot
    reservation = snapshot.reservations.get(cause.reservation_id or cause.subject)
    others = [f for f in diagnosis.findings if f.subject == cause.subject and f is not cause]
    evidence = {
        "finding": to_json(cause),
        "other_findings": [to_json(finding) for finding in others],
        "ruled_out": [to_json(entry) for entry in diagnosis.ruled_out.get(cause.subject, ())],
        "not_checked": [to_json(entry) for entry in diagnosis.unchecked_for(cause.subject)],
        "rate": to_json(cause.rate) if cause.rate else earlier and earlier.evidence.get("rate"),
        "reservation": reservation and to_json(reservation),
    }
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
        "evidence": evidence,
    }
    if pool and row:
        failed = [activity for activity in pool.activities if activity.is_failed_launch]
        evidence["failed_launches"] = [to_json(activity) for activity in failed[:LAUNCHES_KEPT]]
        evidence["pool"] = to_json(replace(pool, members=[], instances=[], activities=[]))
        fields |= {name: getattr(row, name) for name in FROM_POOL}
        fields |= {"pool_id": row.pk, "tags": pool.tags}
    return fields


def wanted(pool: core.Pool | None, incident: Incident) -> int | None:
    """The count that the incident is about."""
    if pool and pool.intended is not None and incident.rule == "below-intended":
        return pool.intended
    return pool.requested if pool else None
