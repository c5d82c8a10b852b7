"""Acknowledges incidents, and gives them owners and notes. The next tick tells their threads."""

from __future__ import annotations

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from dashboard.models import Incident, IncidentEvent


@transaction.atomic
def acknowledge(incident: Incident, author: str, now: datetime | None = None) -> None:
    """The author becomes the owner, unless there is one."""
    now = now or timezone.now()
    unclaimed = Incident.objects.filter(pk=incident.pk, acknowledged_at=None)
    if unclaimed.update(acknowledged_at=now, acknowledged_by=author):
        incident.acknowledged_at, incident.acknowledged_by = now, author
        if Incident.objects.filter(pk=incident.pk, owner="").update(owner=author):
            incident.owner = author
        add_note(incident, author, "", now, IncidentEvent.Kind.ACKNOWLEDGED)


@transaction.atomic
def assign(incident: Incident, author: str, owner: str) -> bool:
    """An empty owner means nobody. Returns whether the owner changed."""
    if incident.owner == owner:
        return False
    Incident.objects.filter(pk=incident.pk).update(owner=owner)
    incident.owner = owner
    text = f"{owner or 'Nobody'} owns this incident now."
    add_note(incident, author, text, kind=IncidentEvent.Kind.ASSIGNED)
    return True


def add_note(
    incident: Incident,
    author: str,
    text: str,
    now: datetime | None = None,
    kind: str = IncidentEvent.Kind.NOTE,
) -> IncidentEvent:
    return incident.events.create(
        at=now or timezone.now(), kind=kind, author=author, text=text, to_announce=True
    )
