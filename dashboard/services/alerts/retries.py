"""What an operator does with failed messages. Old news must never follow newer news."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import datetime

from django.db import transaction
from django.db.models import Min

from dashboard.channels.message import printable
from dashboard.channels.transport import TEST
from dashboard.models import Channel, Delivery, IncidentEvent
from dashboard.services.alerts import outbox, source_health
from dashboard.services.alerts.decision import News
from dashboard.services.alerts.facts import Facts
from dashboard.stored import from_json

State, Kind = Delivery.State, IncidentEvent.Kind
NEVER_OUTDATED = (Kind.NOTE, TEST)
ENDINGS = (News.ENDED, "source-readable", "source-unwatched")
OUTDATED = "Not sent again, because a later message has replaced it."


@transaction.atomic
def retry_failed(channel: Channel, now: datetime) -> tuple[int, int]:
    """Returns how many were queued again, and how many were dismissed as out of date."""
    outbox.lock(now)
    first = channel.deliveries.filter(state=State.FAILED).aggregate(pk=Min("pk"))["pk"]
    if first is None:
        return 0, 0
    # Locked, so that no sender claims a later message while the earlier ones are judged.
    rows = list(channel.deliveries.filter(pk__gte=first).select_for_update().order_by("-pk"))
    later: dict[Hashable, list[Delivery]] = {}
    queued = dismissed = 0
    for row in rows:
        subjects = _subjects(channel, row)
        if row.state == State.FAILED:
            current = {
                part
                for part, subject in subjects.items()
                if not any(_replaces(channel, newer, row) for newer in later.get(subject, ()))
            }
            if _retry(channel, row, current, len(subjects), now):
                queued += 1
            else:
                dismissed += 1
        for subject in subjects.values():
            later.setdefault(subject, []).append(row)
    return queued, dismissed


def dismiss_failed(channel: Channel) -> int:
    return channel.deliveries.filter(state=State.FAILED).update(state=State.DISMISSED)


def _subjects(channel: Channel, row: Delivery) -> dict[str, Hashable]:
    """What each part of a message is about. To a reader, two incidents of a pool are one story."""
    content = row.content
    if not channel.traits.groups and row.thread_id:
        return dict.fromkeys(
            content.get("incidents") or content.get("sources") or [""], row.thread_id
        )
    if "incidents" in content:
        facts = {part: from_json(Facts, data) for part, data in content["incidents"].items()}
        return {part: (x.source, x.region, x.finding.subject) for part, x in facts.items()}
    if numbers := content.get("numbers"):
        return {"": (numbers["source"], numbers["region"], numbers["subject"])}
    if "sources" in content:
        return {str(pk): ("source", pk) for pk in content["sources"]}
    return {"": row.thread_id or row.kind}


def _replaces(channel: Channel, newer: Delivery, older: Delivery) -> bool:
    if older.kind in NEVER_OUTDATED or newer.kind in NEVER_OUTDATED:
        return False
    if Kind.ASSIGNED in (older.kind, newer.kind) or newer.kind == Kind.ACKNOWLEDGED:
        if older.kind != newer.kind:
            return False
    elif channel.traits.pages and newer.kind in ENDINGS and older.kind not in ENDINGS:
        return True  # nobody is woken for what is over
    arrived = newer.state == State.SENT or newer.leased_until is not None
    return arrived or bool({*newer.reached} - {*older.reached})


def _retry(channel: Channel, row: Delivery, current: set[str], parts: int, now: datetime) -> bool:
    if current and len(current) < parts:
        if "incidents" in row.content:
            row.content["incidents"] = {part: row.content["incidents"][part] for part in current}
            row.incidents.set(map(int, current))
            row.title = printable(outbox.message_of(row, now).title)
        else:  # its text names several sources, and cannot be cut
            source_health.tell_again(channel, {int(part) for part in current})
            current = set()
    if current:
        row.state, row.due_at = State.PENDING, now
    else:
        row.state, row.error = State.DISMISSED, f"{OUTDATED} {row.error}"
    row.save()
    return bool(current)
