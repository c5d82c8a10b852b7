"""Tells an incident's threads who acknowledged it, who owns it, and what was noted."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from dashboard.channels.message import Message, Section, Status, Tone, one_line, shorten
from dashboard.models import Channel, IncidentEvent, NotificationLog
from dashboard.services.alerts import outbox
from dashboard.services.alerts.facts import place
from dashboard.services.alerts.wording import link, names

Kind = IncidentEvent.Kind
NOTE_IN_TITLE = 80


def queue(channels: Sequence[Channel], now: datetime) -> None:
    """Call it before the incidents' own news, so that an acknowledgement precedes the ending.

    A silence does not hold these back: a pager must learn that someone has taken the incident.
    """
    events = IncidentEvent.objects.filter(to_announce=True).order_by("pk")
    for event in events.select_related("incident__scope__source"):
        told = NotificationLog.objects.filter(incident=event.incident, thread__channel__in=channels)
        for entry in told.select_related("thread__channel"):
            if _is_for(entry, event):
                thread, numbers = entry.thread, outbox.numbers(event.incident)
                delivery = outbox.queue_message(
                    thread.channel, event.kind, _message(event), now, thread, numbers=numbers
                )
                delivery.incidents.add(event.incident)
        event.to_announce = False
        event.save(update_fields=["to_announce"])


def _is_for(entry: NotificationLog, event: IncidentEvent) -> bool:
    if event.kind == Kind.ACKNOWLEDGED:
        return not entry.ended
    return not entry.thread.channel.traits.pages


def _message(event: IncidentEvent) -> Message:
    incident, status = event.incident, Status.INFO
    subject = names(incident.subject, 1)
    if event.kind == Kind.ACKNOWLEDGED:
        title, status = f"Acknowledged: {subject}, by {event.author}", Status.ACKNOWLEDGED
        owner = f"{incident.owner or 'Nobody'} owns this incident."
        section = Section("Status", (f"{owner} Reminders have stopped.",))
    elif event.kind == Kind.ASSIGNED:
        title = f"Owner: {subject}. {event.text}"
        section = Section("Status", (f"{event.author} changed the owner.",))
    else:
        title = (
            f"Note: {subject}, by {event.author}: {shorten(one_line(event.text), NOTE_IN_TITLE)}"
        )
        lines = tuple(line for line in event.text.splitlines() if line.strip())
        section = Section(f"{event.author} wrote", lines, quoted=True)
    return Message(
        title=title,
        label=event.get_kind_display().capitalize(),
        tone=Tone.NEUTRAL,
        place=place(incident.scope.source.name, incident.account_id, incident.region),
        sections=(section,),
        link=link("incident", incident.pk),
        link_text=f"Open incident {incident.pk}",
        status=status,
    )
