"""Puts changes on an incident's timeline, and follows the latest one that may be its fix."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

from capacity.analysis.lifecycle import Signal
from capacity.analysis.untried_changes import Trial, status_line, trial_since
from capacity.core.attempts import Outcome
from capacity.core.setting_changes import Setting
from capacity.wording import short_utc
from dashboard.models import Incident, IncidentEvent, SettingChange
from dashboard.services.polling.storing import rows
from dashboard.services.polling.storing.causes import Trouble
from dashboard.services.polling.storing.incident_series import LEAD_IN
from dashboard.stored import to_json

Kind = IncidentEvent.Kind
EARLIER_CHANGES = 10  # from before the incident opened


def copy_to_timelines(troubles: Iterable[Trouble]) -> None:
    """The copies outlive the pruning of history."""
    changed = {t.incident: t.changes for t in troubles if t.incident and t.changes}
    copies: dict[tuple[int, int | None], IncidentEvent] = {}
    for batch in rows.batches(list(changed)):
        events = IncidentEvent.objects.filter(incident__in=batch, kind=Kind.CHANGED)
        copies |= {(event.incident_id, event.change_id): event for event in events}
    new, unsigned = [], []
    for incident, changes in changed.items():
        for change in _worth_showing(incident, changes):
            copy = copies.get((incident.pk, change.pk))
            if copy and copy.at == change.at:
                continue
            if copy and copy.at > incident.opened_at:  # a run of changes takes one line
                rows.update([copy], at=change.at, text=change.text, author=change.author)
                continue
            event = IncidentEvent(incident=incident, kind=Kind.CHANGED, change=change)
            event.at, event.text, event.author = change.at, change.text, change.author
            new.append(event)
            if change.setting == Setting.DESIRED and not change.author:
                unsigned.append(change)
    IncidentEvent.objects.bulk_create(new, batch_size=rows.BATCH)
    for change in unsigned:
        rows.update([change], author_due_at=change.at)


def _worth_showing(incident: Incident, changes: list[SettingChange]) -> list[SettingChange]:
    start = incident.started_at - LEAD_IN
    shown = [x for x in changes if x.setting != Setting.DESIRED or x.at >= start]
    earlier = [change for change in shown if change.at <= incident.opened_at]
    return earlier[-EARLIER_CHANGES:] + [x for x in shown if x.at > incident.opened_at]


def follow_remedy(trouble: Trouble, signal: Signal, now: datetime) -> IncidentEvent | None:
    """Call it once the incident has been advanced. Returns an event when the result is first in."""
    incident, remedy = trouble.incident, trouble.remedy
    if incident is None or remedy is None or signal is Signal.UNKNOWN:
        return None
    before = incident.remedy_result if incident.remedy == to_json(remedy) else ""
    result = _result(trouble, incident, remedy.at, signal, before)
    if result == before:
        return None
    rows.update([incident], remedy=to_json(remedy), remedy_result=str(result))
    if result == Trial.WORKED:
        text = status_line(remedy, Trial.WORKED)
        return IncidentEvent(incident=incident, at=now, kind=Kind.FIX_WORKED, text=text)
    if result == Trial.FAILED and trouble.pool:
        failed = next(a for a in trouble.pool.attempts if a.outcome is Outcome.FAILED)
        text = f"A launch after the change at {short_utc(remedy.at)} failed: {failed.text}"
        return IncidentEvent(incident=incident, at=now, kind=Kind.FIX_FAILED, text=text)
    return None


def _result(
    trouble: Trouble, incident: Incident, changed_at: datetime, signal: Signal, before: str
) -> str:
    """Nodes that come after a change has failed came for some other reason."""
    if before == Trial.FAILED:
        return before
    if signal is Signal.CLEAR:
        return Trial.WORKED if incident.likely_ending == Incident.Ending.RECOVERED else ""
    if incident.clear_since:
        return before
    pool = trouble.pool
    return trial_since(pool, changed_at) if pool and incident.gap else ""
