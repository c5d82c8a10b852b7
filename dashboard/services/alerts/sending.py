"""Sends what is in the outbox, each message at least once.

A delivery is claimed with a lease, sent outside any transaction, and marked sent last. Each
channel has one message in flight at a time, in a thread that touches no database.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Set
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from dashboard.channels.transport import TEST, DeliveryError, Envelope
from dashboard.encryption import UnreadableSecret
from dashboard.models import Channel, Delivery, Incident, Thread
from dashboard.services.alerts import secrets
from dashboard.services.alerts.outbox import message_of
from dashboard.services.alerts.routing import channels_in_use, transport_for

LONGEST_LEASE_SECONDS = 30
LONGEST_BACK_OFF_SECONDS = 300
LOOK_AGAIN_SECONDS = 0.5
MOST_IN_FLIGHT = 256

log = logging.getLogger(__name__)


def send_due() -> int:
    """Return how many were delivered. A channel that asks for a retry rests until the next call."""
    in_flight: dict[Future[str], Delivery] = {}
    resting: set[int] = set()
    delivered = 0
    with ThreadPoolExecutor(MOST_IN_FLIGHT, "alerts") as workers:
        while True:
            busy = resting | {delivery.channel_id for delivery in in_flight.values()}
            for delivery in _claim_one_each(busy):
                in_flight[workers.submit(_attempt, delivery)] = delivery
            if not in_flight:
                return delivered
            for future in wait(in_flight, LOOK_AGAIN_SECONDS, FIRST_COMPLETED).done:
                delivery = in_flight.pop(future)
                error = _record(delivery, future)
                delivered += error is None
                if error and error.retry:
                    resting.add(delivery.channel_id)
            _renew(in_flight.values())


def send_now(delivery: Delivery) -> DeliveryError | None:
    """Send a delivery that the caller holds the lease of."""
    with ThreadPoolExecutor(1, "alerts") as worker:
        return _record(delivery, worker.submit(_attempt, delivery))


def back_off(attempts: int) -> float:
    """Seconds: 0, 1, 3, 7 and so on, so that a brief fault delays a message by one tick."""
    return float(min(2 ** min(attempts - 1, 16) - 1, LONGEST_BACK_OFF_SECONDS))


def lease() -> timedelta:
    return timedelta(seconds=min(settings.LEASE_SECONDS, LONGEST_LEASE_SECONDS))


def _renew(deliveries: Iterable[Delivery]) -> None:
    now = timezone.now()
    for delivery in deliveries:
        if delivery.leased_until and delivery.leased_until - now < lease() * 2 / 3:
            delivery.leased_until = now + lease()
            _still_mine(delivery).update(leased_until=delivery.leased_until)


def _still_mine(delivery: Delivery) -> QuerySet[Delivery]:
    """The count of attempts shows whether the lease ran out and another sender took over."""
    return Delivery.objects.filter(
        pk=delivery.pk, attempts=delivery.attempts, state=Delivery.State.PENDING
    )


def _unclaimed(now: datetime) -> QuerySet[Delivery]:
    return Delivery.objects.filter(state=Delivery.State.PENDING, due_at__lte=now).filter(
        Q(leased_until=None) | Q(leased_until__lte=now)
    )


def _claim_one_each(busy: Set[int]) -> list[Delivery]:
    now = timezone.now()
    # The ending of a pool's last incident must not arrive after the opening of its next.
    subjects = Incident.objects.filter(deliveries=OuterRef(OuterRef("pk"))).values("subject")
    same_subject = Q(channel=OuterRef("channel"), incidents__subject__in=subjects)
    earlier = Delivery.objects.filter(
        Q(thread=OuterRef("thread")) | same_subject,
        state=Delivery.State.PENDING,
        pk__lt=OuterRef("pk"),
    )
    ready = channels_in_use().exclude(pk__in=busy).exclude(paused_until__gt=now)
    # A channel that another process is sending to is left to it, or one slow channel would
    # occupy every worker.
    sending = Delivery.objects.filter(state=Delivery.State.PENDING, leased_until__gt=now)
    ready = ready.exclude(pk__in=sending.values("channel"))
    # Fewest attempts first, so that a message which always fails holds up no other thread.
    due = _unclaimed(now).filter(~Exists(earlier), channel__in=ready).order_by("attempts", "pk")
    claimed: dict[int, int] = {}
    for pk, channel_id in list(due.values_list("pk", "channel_id")):
        if channel_id not in claimed and (
            _unclaimed(now)
            .filter(pk=pk)
            .update(leased_until=now + lease(), attempts=F("attempts") + 1)
        ):
            claimed[channel_id] = pk
    return list(
        Delivery.objects.filter(pk__in=claimed.values()).select_related("channel", "thread")
    )


def _attempt(delivery: Delivery) -> str:
    try:
        transport = transport_for(delivery.channel)
    except UnreadableSecret:  # retried, since the key may come back
        raise DeliveryError(secrets.LOST, retry=True) from None
    envelope = Envelope(
        message=message_of(delivery, timezone.now()),
        uid=delivery.uid.hex,
        reply_to=delivery.thread.reply_to if delivery.thread else "",
        event=delivery.kind,
        incident=delivery.content.get("numbers"),
        reached=tuple(delivery.reached),
    )
    return transport.send(envelope)


def _record(delivery: Delivery, attempt: Future[str]) -> DeliveryError | None:
    error = attempt.exception()
    if error is None:
        _record_success(delivery, attempt.result())
        return None
    if not isinstance(error, DeliveryError):  # its text might hold a secret
        error = DeliveryError(f"Sending failed with {type(error).__name__}.", retry=False)
    log.warning("Cannot deliver to %r: %s", delivery.channel.name, error)
    _record_failure(delivery, error)
    return error


@transaction.atomic
def _record_success(delivery: Delivery, reply_to: str) -> None:
    now = timezone.now()
    if delivery.thread_id:
        Thread.objects.filter(pk=delivery.thread_id, reply_to="").update(reply_to=reply_to)
    Delivery.objects.filter(pk=delivery.pk).update(
        state=Delivery.State.SENT, sent_at=now, leased_until=None, error=""
    )
    Channel.objects.filter(pk=delivery.channel_id).update(delivered_at=now, error="")


@transaction.atomic
def _record_failure(delivery: Delivery, error: DeliveryError) -> None:
    now = timezone.now()
    asked = error.retry_after
    due_at = now + timedelta(seconds=back_off(delivery.attempts) if asked is None else asked)
    state = Delivery.State.PENDING if error.retry else Delivery.State.FAILED
    reached = [*delivery.reached, *error.reached]
    _still_mine(delivery).update(
        state=Delivery.State.DISMISSED if delivery.kind == TEST else state,
        due_at=due_at,
        leased_until=None,
        error=str(error),
        reached=reached,
    )
    Channel.objects.filter(pk=delivery.channel_id).update(
        failed_at=now,
        error=str(error),
        partly_delivered=bool(reached),
        paused_until=None if asked is None else due_at,
    )
    if error.reached:
        Channel.objects.filter(pk=delivery.channel_id).update(delivered_at=now)
