"""Builds an incident's report from what the incident stores, which outlives its resources."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.utils import timezone

from capacity.reports import incident as formats
from capacity.reports.incident import redaction
from capacity.reports.incident.record import Basis, Counts, Event, Period, Report, Totals
from capacity.rules import rule_title
from dashboard.models import Incident, IncidentEvent, IncidentStep, Source
from dashboard.services.incidents import impact
from dashboard.services.polling import snapshots


def export(incident: Incident, form: str, *, redact: bool, now: datetime | None = None) -> bytes:
    report = build(incident, now or timezone.now())
    if redact:
        report = redaction.redact(report, _samples(incident), _names(incident))
    return formats.render(report, form)


def build(incident: Incident, now: datetime) -> Report:
    total = impact.of(incident, now)
    periods = tuple(_periods(incident, total))
    counted = any(period.nodes_missing is not None for period in periods)
    cause, ruled_out, not_checked = incident.finding, incident.ruled_out, incident.not_checked
    rules = [cause.rule, *(x.rule for x in ruled_out), *(x.rule for x in not_checked)]
    report = Report(
        id=incident.pk,
        subject=incident.subject,
        source=incident.scope.source.name,
        account=incident.account_id,
        region=incident.region,
        generated_at=now,
        start=total.start,
        end=total.end,
        evidence_at=incident.last_seen_at,
        ending=incident.ending,
        clear_since=incident.clear_since,
        counts=_counts(incident),
        unit=incident.unit,
        totals=Totals(
            node_hours=total.node_hours if counted else None,
            gpu_hours=total.gpu_hours if counted and incident.gpus_per_node else None,
            usd=total.usd,
            usd_complete=total.usd_complete,
        ),
        rate=incident.rate,
        periods=periods,
        events=tuple(
            Event(row.at, row.kind, row.text, row.author, row.rule, _counts(row))
            for row in incident.events.all()
        ),
        cause=cause,
        other_findings=tuple(incident.other_findings),
        ruled_out=tuple(ruled_out),
        not_checked=tuple(not_checked),
        failed_launches=tuple(
            launch
            for launch in incident.failed_launches
            if launch.at and launch.at >= periods[0].start
        ),
        reservation=incident.core_reservation,
        titles={rule: rule_title(rule) for rule in rules},
        demo=incident.scope.source.kind == Source.Kind.DEMO,
    )
    if (pool := incident.core_pool) is None:
        return report
    groups = (launch.placement_group.label for launch in pool.launches if launch.placement_group)
    return replace(
        report,
        instance_types=tuple(incident.all_types),
        places=tuple(pool.places),
        group=pool.group_name or "",
        placement_groups=tuple(dict.fromkeys(groups)),
    )


def _counts(row: Incident | IncidentStep | IncidentEvent) -> Counts:
    return Counts(row.requested, row.obtained, row.reserved, row.ready)


def _periods(incident: Incident, total: impact.Impact) -> Iterator[Period]:
    """The stored steps, and the time before and after them that the totals call unobserved."""
    steps = list(incident.steps.all())
    if not steps or total.start < steps[0].at:
        steps.insert(0, IncidentStep(at=total.start, observed=False))
    if steps[-1].observed and any(end > incident.checked_at for _, end in total.unobserved):
        steps.append(IncidentStep(at=incident.checked_at, observed=False))
    end = max(total.end, incident.resolved_at or total.end, steps[-1].at)
    for step, following in pairwise([*steps, IncidentStep(at=end)]):
        if step.observed:
            yield _period(step, following.at)
        else:
            yield Period(step.at, following.at, Basis.NOT_OBSERVED)


def _period(step: IncidentStep, end: datetime) -> Period:
    counted = step.nodes_missing or None not in (step.requested, step.obtained)
    return Period(
        start=step.at,
        end=end,
        basis=Basis.RECONSTRUCTED if step.reconstructed else Basis.OBSERVED,
        counts=_counts(step),
        nodes_missing=step.nodes_missing if counted else None,
        idle_slots=step.idle_slots,
        usd_per_hour=step.usd_per_hour,
        in_trouble=step.usd_per_hour != 0 or step.nodes_missing > 0,
    )


def _samples(incident: Incident) -> Iterator[Any]:
    """Evidence also names the subject's neighbours, which the latest poll knows."""
    if pool := incident.core_pool:
        yield asdict(replace(pool, name=""))  # its name is replaced part by part
    yield from (document.data for document in snapshots.documents(incident.scope))


def _names(incident: Incident) -> Iterator[str]:
    for names in incident.scope.pools.values_list("name", "group_name"):
        yield from names
    if pool := incident.core_pool:
        yield from filter(None, (pool.cluster, pool.source_template))
