"""What operators do: respond to incidents, silence, and change and test channels."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from capacity.wording import short_utc
from dashboard.channels.kind import SECRETS
from dashboard.channels.message import Message, Section, Tone, one_line
from dashboard.channels.transport import TEST, DeliveryError
from dashboard.models import Channel, Delivery, Incident, IncidentEvent, Silence
from dashboard.services import incidents
from dashboard.services.access import audit
from dashboard.services.alerts import audience, outbox, sending
from dashboard.services.alerts.incidents import silences_over
from dashboard.services.alerts.status import open_incidents
from dashboard.services.alerts.wording import link


@transaction.atomic
def acknowledge(author: str, incident: Incident) -> None:
    if incident.is_open and not incident.acknowledged_at:
        incidents.acknowledge(incident, author)
        audit.record(author, "acknowledged incident", str(incident))


@transaction.atomic
def assign(author: str, incident: Incident, owner: str) -> None:
    if incidents.assign(incident, author, owner := one_line(owner)):
        audit.record(author, "changed the owner of incident", str(incident), owner or "nobody")


def add_note(author: str, incident: Incident, text: str) -> IncidentEvent:
    with audit.recorded(author, "added note", str(incident)):
        return incidents.add_note(incident, author, text)


def silence(author: str, reason: str, length: timedelta, **covers: Any) -> Silence:
    """`covers` is an incident, or the patterns of a route."""
    now = timezone.now()
    made = Silence(
        reason=reason, created_by=author, created_at=now, expires_at=now + length, **covers
    )
    detail = f"until {short_utc(made.expires_at)}: {reason}"
    with audit.recorded(author, "silenced", str(made), detail):
        start_silence(made)
    return made


@transaction.atomic
def start_silence(silence: Silence) -> None:
    """Save it, and note it in the timeline of the open incidents that it covers."""
    silence.save()
    text = f"Until {short_utc(silence.expires_at)}: {silence.reason}"
    IncidentEvent.objects.bulk_create(
        IncidentEvent(
            incident=incident,
            kind=IncidentEvent.Kind.SILENCED,
            text=text,
            author=silence.created_by,
            at=silence.created_at,
        )
        for incident in open_incidents()
        if silences_over(incident, [silence])
    )


@transaction.atomic
def end_silence(silence: Silence, now: datetime, author: str = audit.COMMAND_LINE) -> None:
    if Silence.objects.filter(pk=silence.pk, expires_at__gt=now).update(expires_at=now):
        silence.expires_at = now
        audit.record(author, "ended silence", str(silence))


def send_test(channel: Channel, author: str) -> DeliveryError | None:
    """Send a test message now, without retries."""
    now = timezone.now()
    words = f"{author} sent this from the dashboard. Alerts for this channel will arrive here."
    message = Message(
        title=f"Test of the channel {channel.name}",
        label="Nothing is wrong",
        tone=Tone.NEUTRAL,
        sections=(Section("Why you got this", (words,)),),
        link=link("channels"),
    )
    with transaction.atomic():
        delivery = outbox.queue_message(channel, TEST, message, now)
        delivery.leased_until, delivery.attempts = now + sending.lease(), 1
        delivery.save()
    return sending.send_now(delivery)


@transaction.atomic
def save_channel(
    channel: Channel, values: Mapping[str, object], changed: Collection[str], now: datetime
) -> None:
    """An empty secret keeps the stored one."""
    outbox.lock(now)
    if channel.pk:
        channel.refresh_from_db()
        audience.tell_newcomers(channel, now)  # records the recipients before they change
    for name, value in values.items():
        if value or name not in SECRETS:
            setattr(channel, name, value)
    channel.save()
    audience.tell_newcomers(channel, now)
    if {"address", *SECRETS} & set(changed):  # the channel may work now
        channel.deliveries.filter(state=Delivery.State.PENDING).update(due_at=now)
        Channel.objects.filter(pk=channel.pk).update(paused_until=None)


@transaction.atomic
def remove(channel: Channel, now: datetime) -> None:
    outbox.lock(now)  # or a poll that is queueing for this channel would fail
    Channel.objects.filter(pk=channel.pk).delete()
