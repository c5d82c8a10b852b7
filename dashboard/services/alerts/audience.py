"""Tells a channel's new recipients of what is open, whether a form or a setting changed them."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from hashlib import sha256
from typing import Any

from dashboard.channels.message import printable
from dashboard.models import Channel, Delivery, Incident, NotificationLog, Silence, Thread
from dashboard.services.alerts import outbox, source_health
from dashboard.services.alerts.decision import News, Told
from dashboard.services.alerts.facts import facts_of
from dashboard.services.alerts.incidents import silences_over
from dashboard.services.alerts.routing import covers_incident
from dashboard.stored import from_json, to_json


def tell_newcomers(channel: Channel, now: datetime) -> None:
    """The caller holds the outbox's lock."""
    if channel.lost_secrets:
        return
    # Hashed, since a recipient may be a secret URL.
    present = {sha256(x.encode()).hexdigest(): x for x in channel.traits.recipients(channel.target)}
    before = channel.audience
    if before == sorted(present):
        return
    channel.audience = sorted(present)
    channel.save(update_fields=["audience"])
    if before is None or present.keys() <= {*before}:
        return
    staying = [recipient for digest, recipient in present.items() if digest in before]
    if not staying:
        channel.threads.update(reply_to="")
    for thread, entries in _open_and_told(channel, now).items():
        _open_again(thread, entries, staying, now)
    source_health.tell_again(channel)


def _open_and_told(channel: Channel, now: datetime) -> dict[Thread, list[NotificationLog]]:
    """Leaves out incidents whose opening is still in the outbox, since that reaches everyone."""
    unsent = channel.deliveries.filter(
        state__in=[Delivery.State.PENDING, Delivery.State.FAILED],
        kind__in=[News.OPENED, News.REOPENED],
    )
    entries = NotificationLog.objects.filter(
        thread__channel=channel, ended=False, incident__state=Incident.State.OPEN
    ).exclude(incident__deliveries__in=unsent)
    silences = list(Silence.objects.filter(expires_at__gt=now))
    by_thread = defaultdict(list)
    for entry in entries.select_related("thread", "incident__scope__source"):
        if not silences_over(entry.incident, silences):
            if covers_incident(channel, entry.incident):
                by_thread[entry.thread].append(entry)
        elif channel.traits.pages:  # it gets no "Still open" when the silence ends
            entry.delete()
    return by_thread


def _open_again(
    thread: Thread, entries: list[NotificationLog], staying: list[str], now: datetime
) -> None:
    facts = [facts_of(x.incident, None, from_json(Told, x.told), now) for x in entries]
    content: dict[str, Any] = {"incidents": {str(x.incident): to_json(x) for x in facts}}
    if thread.key:
        content["numbers"] = outbox.numbers(entries[0].incident)
    delivery = Delivery(
        channel_id=thread.channel_id,
        thread=thread,
        kind=News.OPENED,
        content=content,
        reached=staying,
        created_at=now,
        due_at=now,
    )
    delivery.title = printable(outbox.message_of(delivery, now).title)
    delivery.save()
    delivery.incidents.add(*(entry.incident for entry in entries))
