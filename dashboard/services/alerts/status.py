"""What pages show of alerts: failing channels, and an incident's silences and deliveries."""

from __future__ import annotations

from datetime import datetime

from django.db.models import Q, QuerySet

from dashboard.models import Channel, Delivery, Incident, Silence
from dashboard.services.alerts.incidents import silences_over
from dashboard.services.alerts.routing import channels_in_use


def failing_channels() -> list[Channel]:
    """Channels that hold a message which could not be delivered, in one query."""
    stuck = Delivery.objects.filter(
        Q(state=Delivery.State.FAILED) | Q(state=Delivery.State.PENDING, error__gt="")
    )
    return list(channels_in_use().filter(pk__in=stuck.values("channel")).only("name", "error"))


def active_silences(incident: Incident, now: datetime) -> list[Silence]:
    silences = Silence.objects.filter(expires_at__gt=now).order_by("expires_at")
    return silences_over(incident, list(silences))


def deliveries(incident: Incident) -> QuerySet[Delivery]:
    """Newest first."""
    rows = incident.deliveries.select_related("channel").defer("content", "channel__secret")
    return rows.order_by("-pk")
