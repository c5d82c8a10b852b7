"""JSON output. Every key here is public: add keys, and never rename or drop one."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any

from capacity.core.diagnosis import Diagnosis
from capacity.core.documents import Location
from capacity.core.findings import Comparison, Evidence, Finding, TemplateChange
from capacity.core.pools import Pool
from capacity.reports.diagnosis.result import Result, distinct_pools
from capacity.reports.fixes import fix_json

Json = dict[str, Any]


def render(result: Result) -> str:
    report = {
        "summary": result.verdict(),
        "pools": [_pool(d, pool) for d in result.diagnoses for pool in distinct_pools(d.snapshot)],
        "findings": [_finding(d, finding) for d, finding in result.findings()],
        "not_checked": [
            {
                "rule": entry.rule,
                "reason": entry.reason,
                "subject": entry.subject,
                "location": _location(entry.location),
                **_where(d),
            }
            for d in result.diagnoses
            for entry in d.not_checked
        ],
        "scopes": [_scope(d) for d in result.diagnoses],
        "commands": result.commands,
        "notes": result.notes,
    }
    return json.dumps(report, indent=2)


def comparison_json(comparison: Comparison) -> Json:
    return {
        "subject": comparison.subject,
        "reservation": comparison.reservation_id,
        "verdict": comparison.verdict,
        "attributes": [
            {
                "name": row.name,
                "wanted": row.wanted,
                "reserved": row.reserved,
                "verdict": row.verdict,
                "change": row.change or None,
            }
            for row in comparison.attributes
        ],
    }


def _where(diagnosis: Diagnosis) -> Json:
    return {"account": diagnosis.snapshot.account, "region": diagnosis.snapshot.region}


def _scope(diagnosis: Diagnosis) -> Json:
    snapshot = diagnosis.snapshot
    coverage = {kind: reading.status for kind, reading in sorted(snapshot.coverage.items())}
    return {**_where(diagnosis), "at": time_json(snapshot.at), "coverage": coverage}


def _pool(diagnosis: Diagnosis, pool: Pool) -> Json:
    return {
        "name": pool.name,
        "requested": pool.requested,
        "obtained": pool.obtained,
        "unit": pool.unit,
        "kind": pool.kind,
        "health": diagnosis.health.get(pool.name),
        "location": _location(pool.location),
        **_where(diagnosis),
    }


def _finding(diagnosis: Diagnosis, finding: Finding) -> Json:
    ruled_out = diagnosis.ruled_out.get(finding.subject, []) if finding.severity == "error" else []
    return {
        **finding_json(finding),
        "ruled_out": [{"rule": entry.rule, "reason": entry.reason} for entry in ruled_out],
        **_where(diagnosis),
    }


def finding_json(finding: Finding) -> Json:
    cost = finding.usd_per_hour
    return {
        "rule": finding.rule,
        "subject": finding.subject,
        "severity": finding.severity,
        "confidence": finding.confidence,
        "summary": finding.summary,
        "evidence": [_evidence(evidence) for evidence in finding.evidence],
        "fix": fix_json(finding.fix),
        "usd_per_hour": None if cost is None else round(cost, 2),
        "rate_source": finding.rate and finding.rate.source,
        "reservation": finding.reservation_id,
        "since": time_json(finding.since),
        "location": _location(finding.location),
        "comparison": finding.comparison and comparison_json(finding.comparison),
        "template_change": finding.template_change and _template_change(finding.template_change),
    }


def _evidence(evidence: Evidence) -> Json:
    return {
        "text": evidence.text,
        "quoted": evidence.quoted,
        "at": time_json(evidence.at),
        "ref": evidence.ref or None,
        "count": evidence.count,
        "location": _location(evidence.location),
    }


def _template_change(change: TemplateChange) -> Json:
    return {
        "template": change.template,
        "from_version": change.from_version,
        "to_version": change.to_version,
        "at": time_json(change.at),
        "by": change.by,
        "differences": [
            {"setting": setting, "before": before, "after": after}
            for setting, before, after in change.differences
        ],
    }


def _location(location: Location | None) -> Json | None:
    if location is None:
        return None
    return {"file": location.file, "line": location.line, "text": location.text}


def time_json(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None
