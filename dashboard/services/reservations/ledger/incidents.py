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
    incidents = Incident.objects.filter(pk__in=likely).prefetch_related("steps")
    costs = [(incident, impact.of(incident, now)) for incident in incidents]
    return sorted((x for x in costs if x[1].usd), key=lambda x: -(x[1].usd or 0))[:SHOWN]
