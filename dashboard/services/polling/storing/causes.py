"""Settles the cause of each subject in trouble, given what earlier polls found and what changed.

It rewrites the diagnosis before anything is stored, so that a pool, its findings and its incident
all give the same cause.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from django.db.models import F

from capacity.analysis import known_causes, lifecycle, setting_changes, untried_changes
from capacity.analysis.lifecycle import Timing
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.template_changes import JUST_BEFORE
from capacity.core import setting_changes as core
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import CausePriority, Finding
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot
from capacity.wording import short_utc
from dashboard.models import Incident, PoolStep, Scope, SettingChange
from dashboard.services.polling.storing import readings, rows, since_failure
from dashboard.stored import from_json
from dashboard.stored.records import NextCause, PendingError


@dataclass
class Trouble:
    """A subject that has an error now, or an open incident."""

    subject: str
    since: datetime
    pool: Pool | None
    incident: Incident | None
    known: Finding | None  # the cause that the last poll left
    changes: list[SettingChange] = field(default_factory=list)  # its own and its reservations'
    kept: bool = False  # the known cause stands in for the one that was found
    blind: bool = False  # and only because data is missing
    next_cause: NextCause | None = None  # found, but it has not held long enough
    returned_at: datetime | None = None  # the incident's shortfall ended, and another began then

    @property
    def remedy(self) -> core.SettingChange | None:
        return setting_changes.latest_remedy([row.core for row in self.changes], self.since)


def settle(scope: Scope, diagnosis: Diagnosis, timing: Timing) -> dict[str, Trouble]:
    troubles = _troubles(scope, diagnosis)
    _date_by_polls(scope, diagnosis, troubles)
    found = diagnosis.causes()
    for subject, cause in found.items():
        _note_return(troubles[subject], cause)
    _add_changes(scope, diagnosis, troubles)
    settled = {
        subject: _cause(scope, diagnosis, troubles[subject], cause, timing)
        for subject, cause in found.items()
    }
    untried_changes.put_in_place(diagnosis, {s: c for s, c in settled.items() if c is not found[s]})
    return troubles


def _date_by_polls(scope: Scope, diagnosis: Diagnosis, troubles: dict[str, Trouble]) -> None:
    """AWS's records may join a gap to an earlier one, though polls saw the pool full between."""
    dated = {}
    for subject, cause in diagnosis.causes().items():
        trouble, snapshot = troubles[subject], diagnosis.snapshot
        pool, known = trouble.pool, trouble.known
        # CloudTrail is late, so a pool that it describes looks full while its first launches fail.
        if pool and pool.gap and not pool.requested_is_lower_bound and cause.since:
            since = known.since if known else None
            if not known or (trouble.incident and not trouble.incident.shows_error):
                since = max(
                    filter(None, [since, _short_since(scope, snapshot, pool)]), default=None
                )
            if since and since > cause.since == shortfall_of(snapshot, pool).since:
                dated[subject], trouble.since = replace(cause, since=since), since
    untried_changes.put_in_place(diagnosis, dated)


def _note_return(trouble: Trouble, cause: Finding) -> None:
    if incident := trouble.incident:
        since = lifecycle.new_shortfall_since(trouble.pool, cause, incident.last_seen_at)
        trouble.returned_at, trouble.since = since, since or trouble.since


def _short_since(scope: Scope, snapshot: Snapshot, pool: Pool) -> datetime | None:
    if scope.observed_at is None:
        return None
    steps = PoolStep.objects.filter(pool__scope=scope, pool__name=pool.name).order_by("at")
    if (full := steps.filter(obtained__gte=F("requested")).last()) is None:
        return None
    failures = [x.at for x in shortfall_of(snapshot, pool).failures if x.at and x.at > full.at]
    short = steps.filter(at__gt=full.at).first()
    return min(failures, default=short.at if short else snapshot.at)


def _troubles(scope: Scope, diagnosis: Diagnosis) -> dict[str, Trouble]:
    found, snapshot = diagnosis.causes(), diagnosis.snapshot
    ongoing = {i.subject: i for i in scope.incidents.filter(state=Incident.State.OPEN)}
    known = {subject: incident.finding for subject, incident in ongoing.items()}
    starts = {subject: incident.started_at for subject, incident in ongoing.items()}
    if pending := found.keys() & scope.pending.keys():
        last_errors = scope.findings.filter(position=0, severity="error")
        known |= {row.subject: row.core for row in last_errors if row.subject in pending}
        starts |= {s: from_json(PendingError, scope.pending[s]).since for s in pending}
    pools = {pool.name: pool for pool in snapshot.pools if pool.live}
    troubles = {}
    for subject in (*ongoing, *found):
        cause = known.get(subject) or found[subject]
        since = cause.since or starts.get(subject, snapshot.at)
        troubles[subject] = Trouble(
            subject, since, pools.get(subject), ongoing.get(subject), known.get(subject)
        )
    return troubles


def _add_changes(scope: Scope, diagnosis: Diagnosis, troubles: dict[str, Trouble]) -> None:
    found, concerned = diagnosis.causes(), defaultdict(list)
    for subject, trouble in troubles.items():
        subjects = {f.reservation_id for f in (found.get(subject), trouble.known) if f}
        if trouble.pool:
            subjects |= setting_changes.reservations_of(diagnosis.snapshot, trouble.pool)
        for name in filter(None, {subject, *subjects}):
            concerned[name].append(trouble)
    for names in rows.batches(list(concerned)):
        earliest = min(trouble.since for name in names for trouble in concerned[name])
        recent = scope.changes.filter(subject__in=names, at__gte=earliest - JUST_BEFORE)
        for change in recent.order_by("at", "pk"):
            for trouble in concerned[change.subject]:
                if change.at >= trouble.since - JUST_BEFORE:
                    trouble.changes.append(change)


def _cause(
    scope: Scope, diagnosis: Diagnosis, trouble: Trouble, found: Finding, timing: Timing
) -> Finding:
    known, now = trouble.known, diagnosis.snapshot.at
    if trouble.pool and not (known and known.rule == known_causes.EXHAUSTED):
        free_then = partial(since_failure.fewest_free, scope)
        found = known_causes.full_back_then(diagnosis.snapshot, trouble.pool, found, free_then)
    whole = readings.is_whole(diagnosis.snapshot)
    if known and known_causes.is_vaguer(diagnosis, found, known, whole=whole):
        trouble.kept = trouble.blind = True
        return known
    if known and known.rule != found.rule:
        stored = trouble.incident and trouble.incident.next_cause
        earlier = from_json(NextCause, stored) if stored else NextCause("", now, now)
        known = known_causes.at_present_cost(known, found)
        if waiting := _until_the_next_launch(trouble, known, found, earlier.differs_since, now):
            trouble.kept, trouble.next_cause = True, replace(earlier, rule="")
            return waiting
        rival = (
            earlier if earlier.rule == found.rule else replace(earlier, rule=found.rule, since=now)
        )
        # Until an incident opens, nobody has been told a cause.
        if trouble.incident and not lifecycle.has_held(rival.since, now, timing):
            trouble.kept, trouble.next_cause = True, rival
            return untried_changes.without_change(known)
    return _with_changes(trouble, found, now)


def _until_the_next_launch(
    trouble: Trouble, known: Finding, found: Finding, differs_since: datetime, now: datetime
) -> Finding | None:
    """The known cause, if no launch has failed since it ceased to hold."""
    if (pool := trouble.pool) is None:
        return None
    change = trouble.remedy or (found.untried.change if found.untried else None)
    if known.rule == known_causes.UNEXPLAINED and not change:
        return None
    since = known_causes.held_until(pool, known, change.at if change else None, differs_since)
    if not known_causes.rests_on_old_failures(pool, found, known, since, now):
        return None
    if change and untried_changes.awaits_result(pool, change.at, now):
        return untried_changes.with_change(known, pool, change, removed=True)
    return known


def _with_changes(trouble: Trouble, found: Finding, now: datetime) -> Finding:
    """Name the change just before the trouble, and one since that no launch has tried."""
    untried, cause = found.untried, untried_changes.without_change(found)
    changes = [row.core for row in trouble.changes]
    if change := setting_changes.just_before(changes, trouble.since, sizes=not cause.explains):
        before = f"Before this began, the {change.text} (seen at {short_utc(change.at)})."
        cause = replace(cause, summary=f"{cause.summary} {before}")
    pool, remedy = trouble.pool, trouble.remedy or (untried.change if untried else None)
    by_failures = untried or cause.explains in (CausePriority.SYMPTOM, CausePriority.MESSAGE)
    if pool and remedy and by_failures and untried_changes.awaits_result(pool, remedy.at, now):
        removed = bool(untried and untried.fix)
        return untried_changes.with_change(cause, pool, remedy, removed=removed)
    return found if cause == found else cause
