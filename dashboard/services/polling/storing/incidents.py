"""Applies the incident lifecycle to one scope's poll."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from datetime import datetime

from capacity.analysis import lifecycle
from capacity.analysis.known_causes import UNEXPLAINED
from capacity.analysis.lifecycle import Change, Observation, Progress, Signal, Timing
from capacity.core.diagnosis import Diagnosis
from capacity.core.findings import Finding
from capacity.wording import short_utc
from dashboard.models import Incident, IncidentEvent, Pool, Reservation, Scope, Source
from dashboard.services.clocks import LONG_JUMP
from dashboard.services.polling.storing import evidence, incident_changes, readings, rows
from dashboard.services.polling.storing.causes import Trouble
from dashboard.services.polling.storing.incident_series import Series
from dashboard.services.polling.storing.pools import COUNTS
from dashboard.stored import from_json, to_json
from dashboard.stored.records import PendingError

Ending = Incident.Ending


class Tracker:
    def __init__(
        self,
        scope: Scope,
        diagnosis: Diagnosis,
        timing: Timing,
        pools: Mapping[str, Pool],
        reservations: Mapping[str, Reservation],
    ) -> None:
        self._scope, self._diagnosis, self._timing = scope, diagnosis, timing
        self._pools, self._reservations = pools, reservations
        self._at = diagnosis.snapshot.at
        self._whole = readings.is_whole(diagnosis.snapshot)
        self._causes = diagnosis.causes()
        self._live = {pool.name: pool for pool in diagnosis.snapshot.pools if pool.live}
        self._imported = scope.source.kind == Source.Kind.IMPORT
        self._series = Series(scope)
        self._events: list[IncidentEvent] = []
        self._results: list[IncidentEvent] = []  # of fixes, which precede what follows from them

    def run(self, troubles: Mapping[str, Trouble]) -> None:
        pending = {
            subject: entry
            for subject, entry in self._scope.pending.items()
            if subject not in self._causes
            and self._may_persist(subject, from_json(PendingError, entry))
        }
        for subject, trouble in troubles.items():
            if trouble.incident:
                signal = self._advance(trouble.incident, trouble)
            elif waiting := self._open_if_held(trouble):
                pending[subject] = to_json(waiting)
                continue
            else:
                signal = Signal.ERROR
            if result := incident_changes.follow_remedy(trouble, signal, self._at):
                self._results.append(result)
        self._scope.pending = pending
        self._series.save()
        incident_changes.copy_to_timelines(troubles.values())
        IncidentEvent.objects.bulk_create(self._results + self._events, batch_size=rows.BATCH)

    def _open_if_held(self, trouble: Trouble) -> PendingError | None:
        cause, row = self._causes[trouble.subject], self._pools.get(trouble.subject)
        since = self._error_since(cause)
        if not lifecycle.has_held(since, self._at, self._timing):
            return PendingError(cause.rule, since, bool(row and row.nodes_missing), self._at)
        trouble.incident = self._open(cause, since)
        return None

    def _error_since(self, cause: Finding) -> datetime:
        if not (entry := self._scope.pending.get(cause.subject)):
            return self._at
        error = from_json(PendingError, entry)
        since, seen_at = error.since, error.seen_at or self._scope.observed_at or error.since
        unwatched = self._at - seen_at > self._timing.longest_silence
        # After a gap in polling, the evidence may date the error later than we first saw it.
        return min(max(since, cause.since), self._at) if unwatched and cause.since else since

    def _may_persist(self, subject: str, error: PendingError) -> bool:
        """Nodes that boot show that the error has not held, even if some always do."""
        signal = self._signal_without_error(subject, error.rule, error.short)
        return signal is Signal.UNKNOWN or (
            signal is Signal.UNSETTLED and subject not in self._live
        )

    def _resource(self, subject: str) -> Pool | Reservation | None:
        return self._pools.get(subject) or self._reservations.get(subject)

    def _signal_without_error(
        self, subject: str, rule: str, was_short: bool, *, caught_up: bool = False
    ) -> Signal:
        resource = self._resource(subject)
        if self._whole and resource and resource.gone_at:
            return Signal.CLEAR
        if self._whole and resource and resource.missing_since:
            return Signal.UNSETTLED
        if isinstance(resource, Pool) and subject not in self._live:
            return Signal.UNKNOWN
        return lifecycle.signal_without_error(
            self._diagnosis,
            subject,
            rule,
            whole=self._whole,
            was_short=was_short,
            caught_up=caught_up,
        )

    def _observe(self, incident: Incident, trouble: Trouble) -> Observation:
        subject, pool = incident.subject, trouble.pool
        if cause := self._causes.get(subject):
            if trouble.blind or self._may_be_a_fast_clock(incident):
                return Observation(self._at, Signal.UNKNOWN)
            missing = self._pools[subject].nodes_missing if subject in self._pools else 0
            return Observation(self._at, Signal.ERROR, cause.rule, missing)
        # The missing nodes were launched by the first poll that no longer showed the error.
        then = incident.last_seen_at + self._timing.interval
        caught_up = pool is not None and lifecycle.has_caught_up(
            self._diagnosis.snapshot, pool, incident.gap, then
        )
        was_short = incident.nodes_missing > 0
        if was_short and pool and subject in self._diagnosis.demand_unseen and incident.core_pool:
            was_short = not lifecycle.still_shows_gap(
                self._diagnosis.snapshot,
                incident.core_pool,
                pool,
                had_failed_launches=bool(incident.failed_launches),
            )
        signal = self._signal_without_error(subject, incident.rule, was_short, caught_up=caught_up)
        return Observation(self._at, signal)

    def _may_be_a_fast_clock(self, incident: Incident) -> bool:
        """Nodes that boot look stuck then, so the error's return waits for one more poll."""
        recovering = not (incident.shows_error or incident.frozen_since)
        return recovering and self._at - incident.checked_at >= LONG_JUMP and not self._imported

    def _evidence(self, cause: Finding, earlier: Incident | None, kept: bool) -> rows.Fields:
        pool, row = self._live.get(cause.subject), self._pools.get(cause.subject)
        return evidence.gather(self._diagnosis, cause, pool, row, earlier, kept=kept)

    def _advance(self, incident: Incident, trouble: Trouble) -> Signal:
        before = Progress(**{f.name: getattr(incident, f.name) for f in fields(Progress)})
        seen = self._observe(incident, trouble)
        after, changes = lifecycle.advance(before, seen, self._timing)
        update, rate_before = asdict(after), incident.rate
        update["next_cause"] = trouble.next_cause and to_json(trouble.next_cause)
        if seen.signal is Signal.ERROR:
            update |= self._evidence(self._causes[incident.subject], incident, trouble.kept)
            update["likely_ending"] = ""
            if trouble.returned_at:
                update["returned_at"] = trouble.returned_at
                changes.insert(0, Change.RETURNED)
        elif seen.signal is not Signal.UNKNOWN:
            update |= evidence.once_tried(incident)
        if seen.signal is Signal.CLEAR:
            update["likely_ending"] = ending = self._ending(incident)
            if Change.RESOLVED in changes:
                update |= {"state": "resolved", "resolved_at": self._at, "ending": ending}
        if changed := {k: value for k, value in update.items() if getattr(incident, k) != value}:
            rows.update([incident], **changed)

        if incident.rate != rate_before:
            self._series.reprice(incident, was_unexplained=before.rule == UNEXPLAINED)
        if seen.signal is Signal.UNKNOWN or not lifecycle.joins_on(before, self._at, self._timing):
            self._series.unobserved(incident, before.checked_at)
        if seen.signal is Signal.ERROR:
            self._series.in_error(incident, self._at)
        elif seen.signal is not Signal.UNKNOWN:
            self._series.without_error(incident, self._at, self._pools.get(incident.subject))
        for change in changes:
            self._note(incident, change)
        return seen.signal

    def _ending(self, incident: Incident) -> str:
        """A pool that got its nodes has recovered, even if it is then scaled down or deleted."""
        if incident.likely_ending == Ending.RECOVERED:
            return Ending.RECOVERED
        resource, pool = self._resource(incident.subject), self._live.get(incident.subject)
        deleting = pool and pool.deleting
        if deleting or (resource and resource.gone_at):
            return Ending.RESOURCE_DELETED
        failed_at = next((launch.at for launch in incident.failed_launches), None)
        stands = incident.likely_ending != Ending.REQUEST_LOWERED
        if pool and failed_at and stands and lifecycle.was_filled(pool, incident.gap, failed_at):
            return Ending.RECOVERED
        wanted_before = evidence.wanted(incident.core_pool, incident)
        obtained = pool.obtained if pool else None
        if lifecycle.was_lowered(wanted_before, evidence.wanted(pool, incident), obtained):
            return Ending.REQUEST_LOWERED
        return Ending.RECOVERED

    def _open(self, cause: Finding, since: datetime) -> Incident:
        earlier = self._scope.incidents.filter(subject=cause.subject).order_by("-id").first()
        ended_at = earlier.resolved_at if earlier else None
        relapsed = earlier if ended_at and lifecycle.is_relapse(ended_at, since) else None
        found = self._evidence(cause, relapsed, kept=False)
        state = found | asdict(Progress(cause.rule, found.get("nodes_missing", 0), self._at))
        began = min(cause.since or since, since)
        began = max(began, ended_at or began)
        if relapsed:
            incident, change, after = relapsed, Change.REOPENED, ended_at
            state |= {"returned_at": began}
            state |= {"resolved_at": None, "ending": "", "likely_ending": ""}
            state |= {"acknowledged_at": None, "acknowledged_by": ""}
            state |= {"remedy": None, "remedy_result": "", "next_cause": None}
            rows.update([incident], state=Incident.State.OPEN, **state)
        else:
            incident = self._scope.incidents.create(
                subject=cause.subject, started_at=began, opened_at=self._at, **state
            )
            change, after = Change.OPENED, None
        self._series.lead_in(incident, since, after)
        self._series.in_error(incident, self._at)
        self._note(incident, change)
        return incident

    def _note(self, incident: Incident, change: Change) -> None:
        texts = {
            Change.FROZEN: "The incident cannot be checked: data on its cause was not read.",
            Change.RESUMED: "The incident can be checked again.",
            Change.RESOLVED: f"Ended: {incident.get_ending_display()}.",
        }
        counted = self._pools.get(incident.subject) if change in texts else incident
        text = texts.get(change, incident.summary)
        if change is Change.RETURNED and incident.returned_at:
            text = f"The shortfall ended, and a new one began at {short_utc(incident.returned_at)}."
        self._events.append(
            IncidentEvent(
                incident=incident,
                at=self._at,
                kind=change.value,
                text=text,
                rule=incident.rule,
                usd_per_hour=None if change in texts else incident.usd_per_hour,
                **{name: getattr(counted, name, None) for name in COUNTS},
            )
        )
