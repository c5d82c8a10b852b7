"""Words for what the rules found: `{% load diagnosis %}`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

from django import template
from django.utils import timezone

from capacity import rules
from capacity.core.findings import Comparison, Finding, NotChecked
from capacity.reports import fixes
from dashboard import wording

if TYPE_CHECKING:
    from dashboard.models import Incident

register = template.Library()
register.filter("rule_title", rules.rule_title)
register.filter(wording.unit_name)
register.filter(wording.of_requested)
register.filter(wording.counts)

CONFIDENCE = {
    "confirmed": "AWS or the scheduler reported this cause, or the numbers prove it.",
    "likely": "The settings and the symptoms fit this cause, but AWS did not name it.",
    "possible": "The evidence fits this cause, but does not rule out others.",
}
NAMES = {**wording.POOL_KINDS, **fixes.TOOL_NAMES}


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
def unit_of(row: wording.Request) -> str:
    return wording.unit_name(row.unit, row.obtained if row.requested is None else row.requested)


@register.filter
def of_pool(texts: Mapping[int, str], pk: int) -> str:
    return texts.get(pk, "")
