"""What operators do: silence, test channels and deal with failed deliveries."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from capacity.wording import short_utc
from dashboard.channels.message import Message, Section, Tone
from dashboard.channels.transport import DeliveryError
from dashboard.models import Channel, Delivery, Incident, IncidentEvent, Silence
from dashboard.services.alerts import outbox, sending
from dashboard.services.alerts.incidents import silences_over
from dashboard.services.alerts.wording import link


@transaction.atomic
def start_silence(silence: Silence) -> None:
    """Save it, and note it in the timeline of the open incidents that it covers."""
    silence.save()
    text = f"Until {short_utc(silence.expires_at)}: {silence.reason}"
    incidents = Incident.objects.filter(state=Incident.State.OPEN).select_related("scope__source")
    IncidentEvent.objects.bulk_create(
        IncidentEvent(
            incident=incident,
            kind=IncidentEvent.Kind.SILENCED,
            text=text,
            author=silence.created_by,
            at=silence.created_at,
        )
        for incident in incidents.defer("evidence")
        if silences_over(incident, [silence])
    )


def end_silence(silence: Silence, now: datetime) -> None:
    Silence.objects.filter(pk=silence.pk, expires_at__gt=now).update(expires_at=now)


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
        delivery = outbox.queue_message(channel, outbox.TEST, message, now)
        delivery.leased_until, delivery.attempts = now + sending.lease(), 1
        delivery.save()
    return sending.send_now(delivery)


def retry_failed(channel: Channel, now: datetime) -> int:
    """Retry every failed message, so that a resolution does not arrive without its opening."""
    undelivered = channel.deliveries.filter(state=Delivery.State.FAILED)
    return undelivered.update(state=Delivery.State.PENDING, due_at=now)


def dismiss_failed(channel: Channel) -> int:
    failed = channel.deliveries.filter(state=Delivery.State.FAILED)
    return failed.update(state=Delivery.State.DISMISSED)


@transaction.atomic
def save_channel(
    channel: Channel, values: Mapping[str, object], changed: Collection[str], now: datetime
) -> None:
    """An empty secret keeps the stored one."""
    for name, value in values.items():
        if value or name != "secret":
            setattr(channel, name, value)
    channel.save(update_fields=list(values) if channel.pk else None)
    if {"secret", "address"} & set(changed):
        readdress(channel, now)


@transaction.atomic
def readdress(channel: Channel, now: datetime) -> None:
    """After a change of address or secret, send the waiting messages to the new one at once."""
    channel.threads.update(reply_to="")
    channel.deliveries.exclude(state=Delivery.State.SENT).update(owed=[])
    channel.deliveries.filter(state=Delivery.State.PENDING).update(due_at=now)
    Channel.objects.filter(pk=channel.pk).update(paused_until=None)


@transaction.atomic
def remove(channel: Channel, now: datetime) -> None:
    outbox.lock(now)  # or a poll that is queueing for this channel would fail
    Channel.objects.filter(pk=channel.pk).delete()
