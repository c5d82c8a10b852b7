"""Compares incidents with what each channel has been told, and queues the difference.

It works from state rather than from events, so news that one tick misses the next one finds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q

from dashboard.models import (
    Channel,
    Incident,
    NotificationLog,
    Scope,
    Silence,
    Source,
    Thread,
)
from dashboard.services.alerts import outbox
from dashboard.services.alerts.decision import News, Present, Told, decide, remember
from dashboard.services.alerts.facts import facts_of
from dashboard.services.alerts.routing import covers_incident, is_large_enough
from dashboard.stored import from_json, to_json
from dashboard.stored.records import NextCause

JOIN_WITHIN = timedelta(minutes=30)
PAGED = (News.OPENED, News.REOPENED, News.ENDED)


@dataclass(frozen=True)
class Item:
    incident: Incident
    entry: NotificationLog
    before: Told | None
    after: Told


def queue_news(channels: Sequence[Channel], now: datetime, scope: Scope | None = None) -> None:
    """Reminders wait for a call without a scope, which sees all the incidents of a thread."""
    unfinished = NotificationLog.objects.filter(ended=False, thread__channel__in=channels)
    rows = Incident.objects.filter(
        Q(state=Incident.State.OPEN) | Q(pk__in=unfinished.values("incident")),
        scope__source__kind=Source.Kind.AWS,
    )
    rows = rows.filter(scope=scope) if scope else rows
    incidents = list(rows.select_related("scope__source").defer("evidence").order_by("pk"))
    if not incidents:
        return
    silences = list(Silence.objects.filter(expires_at__gt=now))
    states = [(incident, _present(incident, silences, now)) for incident in incidents]
    log_entries = NotificationLog.objects.filter(incident__in=rows, thread__channel__in=channels)
    known = {(m.thread.channel_id, m.incident_id): m for m in log_entries.select_related("thread")}
    for channel in channels:
        speaker = Speaker(channel, now, reminders=scope is None)
        for incident, present in states:
            speaker.consider(incident, present, known.get((channel.pk, incident.pk)))
        speaker.speak()


def silences_over(incident: Incident, silences: Sequence[Silence]) -> list[Silence]:
    return [
        silence
        for silence in silences
        if silence.incident_id in (None, incident.pk) and covers_incident(silence, incident)
    ]


class Speaker:
    """Collects one channel's pending news, and queues one message of each kind per thread."""

    def __init__(self, channel: Channel, now: datetime, *, reminders: bool) -> None:
        self.channel, self.now, self.reminders = channel, now, reminders
        self.batches: dict[tuple[Thread, News], list[Item]] = defaultdict(list)
        self.threads: dict[str, Thread] = {}  # for openings, by cause

    def consider(self, incident: Incident, present: Present, entry: NotificationLog | None) -> None:
        if incident.is_open and not covers_incident(self.channel, incident):
            return
        # Thresholds hold back only an opening. Whoever heard that hears the rest.
        if (entry is None or entry.ended) and not is_large_enough(self.channel, incident):
            return
        before = from_json(Told, entry.told) if entry else None
        news = decide(present, before, self.now, entry.thread.reminded_at if entry else None)
        if self.channel.traits.pages and news not in PAGED:
            news = None
        if news is News.REMINDER and not self.reminders:
            return
        after = remember(present, before, news, self.now)
        if after is None or (news is None and after == before):
            return
        entry = entry or NotificationLog(thread=self._thread_for(incident), incident=incident)
        entry.told, entry.ended = to_json(after), after.ended
        entry.save()
        if news:
            self.batches[entry.thread, news].append(Item(incident, entry, before, after))

    def speak(self) -> None:
        for (thread, news), items in self.batches.items():
            thread.refresh_from_db()
            others = thread.log_entries.exclude(pk__in=[item.entry.pk for item in items])
            whole = not others.filter(ended=False).exists()
            facts = [facts_of(x.incident, x.before, x.after, self.now) for x in items]
            gather = not whole and news is not News.REMINDER
            delivery = outbox.queue_news(thread, news, facts, self.now, gather=gather)
            if thread.key:
                delivery.content["numbers"] = outbox.numbers(items[0].incident)
                delivery.save(update_fields=["content"])
            if not gather:
                thread.reminded_at = self.now
                thread.save(update_fields=["reminded_at"])

    def _thread_for(self, incident: Incident) -> Thread:
        if not self.channel.traits.groups:
            place = (incident.account_id, incident.region, incident.subject)
            return outbox.own_thread(self.channel, f"incident-{incident.pk}", place, self.now)
        cause = f"{incident.rule} in scope {incident.scope_id}"
        if incident.shared_cause:
            cause = f"{incident.shared_cause} in {incident.region}"
        if cause not in self.threads:
            recent = self.channel.threads.filter(
                cause=cause, started_at__gt=self.now - JOIN_WITHIN, log_entries__ended=False
            )
            self.threads[cause] = recent.last() or outbox.start_thread(
                self.channel, cause, self.now
            )
        return self.threads[cause]


def _present(incident: Incident, silences: Sequence[Silence], now: datetime) -> Present:
    return Present(
        rule=incident.rule,
        gap=incident.gap,
        ended_at=None if incident.is_open else incident.resolved_at or now,
        seen=not (incident.frozen_since or incident.scope.is_stale(now)),
        recovering=not incident.shows_error,
        unsettled=_is_unsettled(incident),
        acknowledged=incident.acknowledged_at is not None,
        silenced=bool(silences_over(incident, silences)),
    )


def _is_unsettled(incident: Incident) -> bool:
    """What is new must hold as long as a new incident, or it is told with the old one's cause."""
    rival = from_json(NextCause, incident.next_cause) if incident.next_cause else None
    starts = (incident.returned_at, rival.differs_since if rival and rival.rule else None)
    pending = timedelta(seconds=settings.PENDING_SECONDS)
    return any(timedelta() <= incident.last_seen_at - start < pending for start in starts if start)
