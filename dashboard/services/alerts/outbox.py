"""Writes to the outbox. Callers hold `lock`, in the transaction that stored the change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet

from capacity.wording import duration, short_utc
from dashboard.channels.message import Message, Status, printable
from dashboard.models import AlertClock, Channel, Delivery, Incident, Thread
from dashboard.services.alerts import clock
from dashboard.services.alerts.decision import News
from dashboard.services.alerts.facts import Facts
from dashboard.services.alerts.wording import about_incidents
from dashboard.stored import from_json, to_json

LATE = timedelta(minutes=5)


def lock(now: datetime) -> AlertClock:
    """Locks until the transaction ends, so that two schedulers cannot queue the same alert."""
    row, _ = AlertClock.objects.select_for_update().get_or_create(pk=1, defaults={"digest_at": now})
    clock.note(row, now)
    return row


def start_thread(channel: Channel, cause: str, now: datetime) -> Thread:
    return channel.threads.create(cause=cause, started_at=now, spoke_at=now, reminded_at=now)


def own_thread(channel: Channel, subject: str, place: Sequence[str], now: datetime) -> Thread:
    """The thread of one incident or source, in a channel that does not group them.

    The place keeps keys apart where two installations of nodegap report to one receiver.
    """
    key = f"nodegap-{subject}-{sha256(ascii(place).encode()).hexdigest()[:12]}"
    times = {"started_at": now, "spoke_at": now, "reminded_at": now}
    return channel.threads.get_or_create(key=key, defaults={"cause": subject, **times})[0]


def numbers(incident: Incident) -> dict[str, Any]:
    """For channels that programs read. The webhook's payload makes these names public."""
    return {
        "id": incident.pk,
        "subject": incident.subject,
        "source": incident.scope.source.name,
        "account_id": incident.account_id or None,
        "region": incident.region,
        "rule": incident.rule,
        "confidence": incident.confidence,
        "requested": incident.requested,
        "obtained": incident.obtained,
        "nodes_missing": incident.nodes_missing,
        "usd_per_hour": incident.usd_per_hour,
        "started_at": incident.started_at.isoformat(),
        "owner": incident.owner or None,
        "acknowledged_by": incident.acknowledged_by or None,
    }


def queue_message(
    channel: Channel,
    kind: str,
    message: Message,
    now: datetime,
    thread: Thread | None = None,
    **about: Any,
) -> Delivery:
    """`about` may name its `sources`, or hold the `numbers` of its incident."""
    return channel.deliveries.create(
        thread=thread,
        kind=kind,
        title=printable(message.title),
        content={"message": to_json(message), **about},
        created_at=now,
        due_at=now,
    )


def queue_news(
    thread: Thread, news: News, incidents: Sequence[Facts], now: datetime, *, gather: bool
) -> Delivery:
    """With `gather`, delay the message if the thread had a recent one, to batch similar news."""
    waiting = thread.deliveries.filter(state=Delivery.State.PENDING, attempts=0)
    if not gather:
        waiting.filter(due_at__gt=now).update(due_at=now)
        thread.spoke_at = now
    delivery = _open_for_more(waiting, news, incidents)
    if delivery is None:
        if gather and thread.spoke_at <= now:
            thread.spoke_at = max(
                now, thread.spoke_at + timedelta(seconds=settings.PENDING_SECONDS)
            )
        delivery = Delivery(
            channel_id=thread.channel_id,
            thread=thread,
            kind=news,
            content={"incidents": {}},
            created_at=now,
            due_at=thread.spoke_at,
        )
    delivery.content["incidents"] |= {str(x.incident): to_json(x) for x in incidents}
    delivery.title = printable(message_of(delivery, now).title)
    delivery.save()
    delivery.incidents.add(*(x.incident for x in incidents))
    thread.save(update_fields=["spoke_at"])
    return delivery


def message_of(delivery: Delivery, now: datetime) -> Message:
    """The message to send at `now`. A late one says how late it is."""
    if "incidents" in delivery.content:
        incidents = [from_json(Facts, data) for data in delivery.content["incidents"].values()]
        message = about_incidents(News(delivery.kind), incidents, now)
        ended = delivery.kind == News.ENDED
        message = replace(message, status=Status.RESOLVED if ended else Status.FIRING)
    else:
        message = from_json(Message, delivery.content["message"])
    message = replace(message, key=_key(delivery))
    if (delay := now - delivery.created_at) < LATE:
        return message
    late = (
        f"This was written at {short_utc(delivery.created_at)}, and sent {duration(delay)} later."
    )
    return replace(message, footer=f"{message.footer} {late}".strip())


def prune(now: datetime) -> None:
    """Delete old deliveries that were sent or dismissed."""
    old = now - timedelta(days=settings.RETENTION_DAYS)
    done = Q(state__in=[Delivery.State.SENT, Delivery.State.DISMISSED])
    Delivery.objects.filter(done, created_at__lt=old).delete()


def _key(delivery: Delivery) -> str:
    if delivery.thread is None:
        return f"nodegap-message-{delivery.uid.hex}"
    return delivery.thread.key or f"nodegap-thread-{delivery.thread_id}"


def _open_for_more(
    waiting: QuerySet[Delivery], news: News, incidents: Sequence[Facts]
) -> Delivery | None:
    """An unsent delivery that can take these incidents without reordering their messages."""
    # The row lock makes a sender's claim wait, or this miss a row that was claimed first.
    latest = waiting.filter(kind=news, reached=[]).select_for_update().order_by("pk").last()
    if latest is None:
        return None
    later = Delivery.objects.filter(thread=latest.thread, pk__gt=latest.pk)
    return None if later.filter(incidents__in=[x.incident for x in incidents]).exists() else latest
