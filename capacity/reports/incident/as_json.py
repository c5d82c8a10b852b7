"""JSON output. Every key here is public: add keys, and never rename or drop one."""

from __future__ import annotations

import json
from dataclasses import asdict
from datetime import datetime

from capacity.core.attempts import LaunchAttempt
from capacity.core.resources import Reservation
from capacity.reports.diagnosis.as_json import Json, finding_json, time_json
from capacity.reports.incident import timeline, wording
from capacity.reports.incident.record import Basis, Event, Period, Report


def render(report: Report) -> str:
    content = {
        "id": report.id,
        "subject": report.subject,
        "source": report.source,
        "account": report.account or None,
        "region": report.region or None,
        "state": "resolved" if report.ending else "open",
        "ending": report.ending or None,
        "summary": f"{wording.summary(report)} {wording.sentence(report.cause.summary)}",
        "started_at": time_json(report.start),
        "ended_at": time_json(report.end) if report.ending else None,
        "evidence_at": time_json(report.evidence_at),
        "generated_at": time_json(report.generated_at),
        "redacted": report.redacted,
        "demo": report.demo,
        **asdict(report.counts),
        "unit": report.unit,
        "instance_types": report.instance_types,
        "impact": _impact(report),
        "cause": finding_json(report.cause),
        "other_findings": [finding_json(finding) for finding in report.other_findings],
        "ruled_out": [{"rule": x.rule, "reason": x.reason} for x in report.ruled_out],
        "not_checked": [{"rule": x.rule, "reason": x.reason} for x in report.not_checked],
        "reservation": report.reservation and _reservation(report.reservation),
        "failed_launches": [_launch(launch) for launch in report.failed_launches],
        "timeline": [_event(event) for event in timeline.events(report)],
        "periods": [_period(period) for period in report.periods],
        "not_observed": [_span(*span) for span in report.spans(Basis.NOT_OBSERVED)],
        "reconstructed": [_span(*span) for span in report.spans(Basis.RECONSTRUCTED)],
    }
    return json.dumps(content, indent=2) + "\n"


def _impact(report: Report) -> Json:
    totals, rate = report.totals, report.rate
    return {
        "seconds": round((report.known_until - report.start).total_seconds()),
        "node_hours": totals.node_hours and round(totals.node_hours, 3),
        "gpu_hours": totals.gpu_hours and round(totals.gpu_hours, 3),
        "usd": totals.usd,
        "usd_complete": totals.usd_complete,
        "rate": rate
        and {"usd_per_hour": rate.usd_per_hour, "source": rate.source, "estimate": rate.estimate},
    }


def _reservation(reservation: Reservation) -> Json:
    return {
        "id": reservation.id,
        "instance_type": reservation.instance_type,
        "zone": reservation.place.zone,
        "zone_id": reservation.place.zone_id,
        "state": reservation.state,
        "total": reservation.total,
        "free": reservation.free,
    }


def _launch(launch: LaunchAttempt) -> Json:
    return {
        "id": launch.ref,
        "at": time_json(launch.at),
        "message": launch.text,
        "source": launch.source,
        "caller": launch.caller or None,
        "request_id": launch.request_id or None,
    }


def _event(event: Event) -> Json:
    return {
        "at": time_json(event.at),
        "kind": event.kind,
        "text": event.text,
        "author": event.author or None,
        "rule": event.rule or None,
    }


def _period(period: Period) -> Json:
    return {
        **_span(period.start, period.end),
        "basis": period.basis,
        **asdict(period.counts),
        "nodes_missing": period.nodes_missing,
        "usd_per_hour": period.usd_per_hour,
    }


def _span(start: datetime, end: datetime) -> Json:
    return {"start": time_json(start), "end": time_json(end)}
