"""Data for the parts of other pages that concern alerts: `{% load alerts %}`."""

from __future__ import annotations

from typing import Any

from django import template
from django.db.models import Q
from django.utils import timezone

from dashboard.models import Channel, Delivery, Incident, Silence
from dashboard.services.alerts.incidents import silences_over
from dashboard.services.alerts.routing import channels_in_use
from dashboard.views.alerts_forms import IncidentSilenceForm

register = template.Library()

DELIVERIES_SHOWN = 6


@register.simple_tag
def failing_channels() -> list[Channel]:
    """Those that hold a message which could not be delivered, in one query."""
    stuck = Delivery.objects.filter(
        Q(state=Delivery.State.FAILED) | Q(state=Delivery.State.PENDING, error__gt="")
    )
    return list(channels_in_use().filter(pk__in=stuck.values("channel")).only("name", "error"))


@register.simple_tag
def alerts_of(incident: Incident) -> dict[str, Any]:
    silences = Silence.objects.filter(expires_at__gt=timezone.now()).order_by("expires_at")
    deliveries = incident.deliveries.select_related("channel").defer("content", "channel__secret")
    return {
        "silences": silences_over(incident, list(silences)),
        "silence_form": IncidentSilenceForm(auto_id="silence-%s"),
        "deliveries": deliveries.order_by("-pk")[:DELIVERIES_SHOWN],
    }
