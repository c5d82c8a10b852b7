"""Keeps the findings that hold now. One whose rule lost its data stays, marked unconfirmed."""

from __future__ import annotations

from collections import Counter, defaultdict

from capacity.analysis.lifecycle import is_unconfirmed
from capacity.core import findings as core
from capacity.core.diagnosis import Diagnosis
from dashboard.models import Finding, Scope
from dashboard.services.polling.storing import readings, rows
from dashboard.stored import to_json


def store(scope: Scope, diagnosis: Diagnosis) -> None:
    at = diagnosis.snapshot.at
    known: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for row in scope.findings.order_by("-position"):
        known[row.subject, row.rule].append(row)

    positions: Counter[str] = Counter()
    fresh = []
    for finding in diagnosis.findings:
        fields = _fields(finding, positions[finding.subject])
        positions[finding.subject] += 1
        earlier = known[finding.subject, finding.rule]
        if not earlier:
            fresh.append(Finding(scope=scope, first_seen_at=at, **fields))
        elif (row := earlier.pop()).digest != fields["digest"]:
            rows.update([row], **fields)
    Finding.objects.bulk_create(fresh, batch_size=rows.BATCH)

    partial = bool(readings.faults(diagnosis.snapshot))
    kept, ended = [], []
    for row in (row for rest in known.values() for row in rest):
        if not (partial and is_unconfirmed(diagnosis, row.core)):
            ended.append(row.pk)
        elif row.unconfirmed_since is None:
            kept.append(row)
    rows.update(kept, unconfirmed_since=at, digest="")
    for batch in rows.batches(ended):
        Finding.objects.filter(pk__in=batch).delete()


def _fields(finding: core.Finding, position: int) -> rows.Fields:
    return rows.with_digest(
        {
            "subject": finding.subject,
            "rule": finding.rule,
            "position": position,
            "severity": finding.severity.value,
            "summary": finding.summary,
            "usd_per_hour": finding.usd_per_hour,
            "reservation_aws_id": finding.reservation_id or "",
            "idle_slots": finding.idle_slots,
            "unconfirmed_since": None,
            "detail": to_json(finding),
        }
    )
