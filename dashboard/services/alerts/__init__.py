"""Alerts: decided and written to an outbox in a transaction, and sent afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from dashboard.channels.message import Message, Section, Tone
from dashboard.models import Announcement, Scope, Silence, Source
from dashboard.services.alerts import (
    audience,
    digest,
    handover,
    heartbeat,
    incidents,
    outbox,
    sending,
    source_health,
)
from dashboard.services.alerts.clock import catch_up
from dashboard.services.alerts.facts import place_of
from dashboard.services.alerts.routing import all_channels, covers, matches

__all__ = ["announce", "deliver_due", "queue_for_poll", "tick"]


@transaction.atomic
def queue_for_poll(scope: Scope, now: datetime) -> None:
    """Call it in the transaction that stores the poll, after its incidents."""
    outbox.lock(now)
    if channels := all_channels():
        handover.queue(channels, now)
        incidents.queue_news(channels, now, scope)


@transaction.atomic
def tick(now: datetime) -> None:
    """Queue what depends on the clock: reminders, ended silences, source health, the digest."""
    clock = outbox.lock(now)
    catch_up(clock, now)
    channels, scopes = all_channels(), source_health.polled_scopes()
    handover.queue(channels, now)
    if channels:
        for channel in channels:
            audience.tell_newcomers(channel, now)
        source_health.queue_news(channels, scopes, now)
        incidents.queue_news(channels, now)
    hour = settings.DIGEST_HOUR
    if clock.digest_at < digest.latest_hour(now, hour or 0):
        if hour is not None:
            digest.queue(channels, scopes, now)
        outbox.prune(now)
        clock.digest_at = now
        clock.save(update_fields=["digest_at"])


def deliver_due() -> int:
    """Send what is due, and return how many messages went. Call it outside any transaction."""
    if settings.DEMO:
        return 0
    delivered = sending.send_due()
    heartbeat.beat(timezone.now())
    return delivered


@transaction.atomic
def announce(
    key: str,
    scope: Scope,
    subject: str,
    title: str,
    lines: Sequence[str],
    path: str,
    tone: Tone = Tone.NEUTRAL,
) -> None:
    """Queue a message once for each key, in one thread for each subject.

    Pool patterns and tags do not narrow its route, since a reservation may serve any pool. While
    its subject is silenced the key stays unused, so a later call still sends it.
    """
    source, now = scope.source, timezone.now()
    if source.kind != Source.Kind.AWS or Announcement.objects.filter(key=key).exists():
        return
    outbox.lock(now)
    silences = Silence.objects.filter(expires_at__gt=now, incident=None)
    channels = [
        channel
        for channel in all_channels()
        if matches(channel.sources, *scope.source_names) and not channel.traits.pages
    ]
    if not channels or any(
        covers(silence, scope.source_names, subject, {}) for silence in silences
    ):
        return
    if not Announcement.objects.get_or_create(key=key)[1]:
        return
    message = Message(
        title=title,
        label=subject,
        tone=tone,
        place=place_of(source, scope.region),
        sections=(Section("Details", tuple(lines), listed=len(lines) > 1),) if lines else (),
        link=settings.BASE_URL + path,
        prominent=True,
    )
    for channel in channels:
        cause = f"notice on {subject}"
        thread = channel.threads.filter(cause=cause).last()
        outbox.queue_message(
            channel, "notice", message, now, thread or outbox.start_thread(channel, cause, now)
        )
