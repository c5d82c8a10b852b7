"""Words for what the rules found: `{% load diagnosis %}`."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from itertools import groupby
from typing import TYPE_CHECKING

from django import template
from django.utils import timezone

from capacity import rules
from capacity.core.findings import Comparison, Finding, NotChecked
from capacity.reports import fixes
from dashboard.wording import unit_name

if TYPE_CHECKING:
    from dashboard.models import Activity, Incident

register = template.Library()
register.filter("rule_title", rules.rule_title)
register.filter("unit_name", unit_name)

RUNS_SHOWN = 10
CONFIDENCE = {
    "confirmed": "AWS or the scheduler said so, or it follows by arithmetic.",
    "likely": "The configuration and the symptoms agree.",
    "possible": "The evidence allows it, and does not prove it.",
}
NAMES = {
    "auto-scaling-group": "Auto Scaling group",
    "eks-node-group": "EKS node group",
    "ec2-fleet": "EC2 Fleet",
    "spot-fleet": "Spot Fleet",
    "aws-batch": "AWS Batch",
    "aws-pcs": "AWS PCS",
    "hyperpod": "SageMaker HyperPod",
    "instances": "Instances in no group",
    **fixes.TOOL_NAMES,
}


@register.filter
def confidence_meaning(confidence: str) -> str:
    return CONFIDENCE.get(confidence, "")


@register.filter
def proper_name(value: str) -> str:
    """Of a tool, or of a kind of pool."""
    return NAMES.get(value, value.capitalize())


register.filter(fixes.checked)
register.filter(fixes.tool_doubt)


@register.filter
def fix_key(finding: Finding) -> str:
    """Tells one finding's choice of tools from another's on the same page."""
    return f"{finding.subject} {finding.rule} {finding.reservation_id} {finding.location}"


@register.filter
def by_reason(entries: Iterable[NotChecked]) -> list[tuple[NotChecked, list[str]]]:
    """One missing input stops many rules. Say it once, with their titles."""
    groups: dict[object, tuple[NotChecked, list[str]]] = {}
    for entry in entries:
        titles = groups.setdefault((entry.reason, entry.location), (entry, []))[1]
        if (title := rules.rule_title(entry.rule)) not in titles:
            titles.append(title)
    return list(groups.values())


@register.filter
def names_its_rate(finding: Finding) -> bool:
    rate = finding.rate
    return rate is not None and any(rate.source in item.text for item in finding.evidence)


@register.filter
def obstacles(comparison: Comparison) -> str:
    """The attributes that decide a comparison which is no plain match."""
    deciding = (row for row in comparison.attributes if row.verdict == comparison.verdict)
    return ", ".join(row.name for row in deciding if row.verdict != "match")


@register.filter
def lasted(incident: Incident) -> timedelta:
    ended = incident.resolved_at and (incident.clear_since or incident.resolved_at)
    return (ended or timezone.now()) - incident.started_at


@register.filter
def in_runs(activities: Iterable[Activity]) -> list[list[Activity]]:
    """Retries that failed alike make one entry, and so do the instances of one scaling."""

    def likeness(activity: Activity) -> tuple[str, ...]:
        if activity.is_failed_launch:
            return activity.message, activity.zone
        return activity.description.partition(":")[0], activity.status, activity.cause

    runs = groupby(activities, likeness)
    return [list(run) for _, run in runs][:RUNS_SHOWN]
