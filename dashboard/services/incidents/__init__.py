"""Acknowledges incidents and adds notes to them."""

from __future__ import annotations

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from dashboard.models import Incident, IncidentEvent


@transaction.atomic
def acknowledge(incident: Incident, author: str, now: datetime | None = None) -> None:
    now = now or timezone.now()
    unclaimed = Incident.objects.filter(pk=incident.pk, acknowledged_at=None)
    if unclaimed.update(acknowledged_at=now, acknowledged_by=author):
        incident.acknowledged_at, incident.acknowledged_by = now, author
        add_note(incident, author, "", now, IncidentEvent.Kind.ACKNOWLEDGED)


def add_note(
    incident: Incident,
    author: str,
    text: str,
    now: datetime | None = None,
    kind: str = IncidentEvent.Kind.NOTE,
) -> IncidentEvent:
    return incident.events.create(at=now or timezone.now(), kind=kind, author=author, text=text)
