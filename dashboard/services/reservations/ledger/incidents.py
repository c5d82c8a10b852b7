"""The incidents that cost most."""

from __future__ import annotations

from datetime import datetime

from django.db.models import Max, Q

from dashboard.models import Incident
from dashboard.services.incidents import impact

SHOWN = 5
ADDED_UP = 20


def costliest(now: datetime, which: Q) -> list[tuple[Incident, impact.Impact]]:
    """Only those whose peak cost, held throughout, would be highest are added up step by step."""
    priced = Incident.objects.filter(which, steps__usd_per_hour__gt=0)
    peaks = priced.values_list("pk", "started_at", "resolved_at").annotate(
        peak=Max("steps__usd_per_hour")
    )
    ceilings = {pk: peak * ((end or now) - start).total_seconds() for pk, start, end, peak in peaks}
    likely = sorted(ceilings, key=ceilings.__getitem__, reverse=True)[:ADDED_UP]
    incidents = Incident.objects.filter(pk__in=likely).defer("evidence").prefetch_related("steps")
    costs = {incident.pk: impact.of(incident, now) for incident in incidents}
    usd = {pk: cost.usd for pk, cost in costs.items() if cost.usd}
    shown = sorted(usd, key=usd.__getitem__, reverse=True)[:SHOWN]
    with_evidence = Incident.objects.in_bulk(shown)
    return [(with_evidence[pk], costs[pk]) for pk in shown if pk in with_evidence]
