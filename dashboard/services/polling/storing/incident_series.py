"""An incident's own series: the counts, the cost, and the time that nobody observed."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime, timedelta
from math import ceil

from django.db.models import F, Max, Value
from django.db.models.functions import Least, Round

from dashboard.models import Incident, IncidentStep, ObservedSpan, Pool, PoolStep, Scope
from dashboard.services.polling.storing import rows
from dashboard.services.polling.storing.pools import COUNTS

LEAD_IN = timedelta(hours=1)
VALUES = (*COUNTS, "observed", "reconstructed", "nodes_missing", "idle_slots", "usd_per_hour")


class Series:
    """Gathers a poll's steps, dropping those that change nothing."""

    def __init__(self, scope: Scope) -> None:
        steps = IncidentStep.objects.filter(incident__scope=scope, incident__state="open")
        last_ids = steps.order_by().values("incident").annotate(last=Max("id")).values("last")
        self._last = {s.incident_id: s for s in IncidentStep.objects.filter(id__in=last_ids)}
        self._new: list[IncidentStep] = []

    def save(self) -> None:
        IncidentStep.objects.bulk_create(self._new, batch_size=rows.BATCH)

    def unobserved(self, incident: Incident, since: datetime) -> None:
        self._add(IncidentStep(incident=incident, at=since, observed=False))

    def in_error(self, incident: Incident, at: datetime) -> None:
        names = (*COUNTS, "nodes_missing", "idle_slots", "usd_per_hour")
        self._add(IncidentStep(incident=incident, at=at, **_pick(incident, names)))

    def without_error(self, incident: Incident, at: datetime, pool: Pool | None) -> None:
        step = IncidentStep(incident=incident, at=at, usd_per_hour=0, **_pick(pool, COUNTS))
        if incident.clear_since is None:
            step.nodes_missing = _nodes(incident, step)  # the missing nodes are still launching
        self._add(step)

    def reprice(self, incident: Incident, *, was_unexplained: bool) -> None:
        """A report names one rate, so all its hours are priced at the latest."""
        if incident.rate is None:
            return
        steps = incident.steps.all()
        if was_unexplained:  # as in `_copy`, assume that the missing nodes left today's slots idle
            unpriced = steps.filter(usd_per_hour=None, at__gte=_paid_from(incident))
            slots = Least(F("nodes_missing") + _paid_twice(incident), Value(incident.idle_slots))
            unpriced.filter(nodes_missing__gt=0).update(idle_slots=slots)
        cost = Round(F("idle_slots") * incident.rate.usd_per_hour * 100) / 100
        steps.filter(idle_slots__gt=0).update(usd_per_hour=cost)

    def lead_in(self, incident: Incident, error_since: datetime, after: datetime | None) -> None:
        """Copy the pool's history from a little before the trouble, or else from `after`."""
        start, now = after or incident.started_at - LEAD_IN, incident.last_seen_at
        if incident.pool_id is None:
            self.in_error(incident, error_since)
            return
        history = PoolStep.objects.filter(pool_id=incident.pool_id).order_by("at", "id")
        carried = history.filter(at__lte=start).last()
        steps = [*([carried] if carried else []), *history.filter(at__gt=start, at__lt=now)]
        spans = ObservedSpan.objects.filter(scope_id=incident.scope_id, end__gt=start)
        observed = list(spans.filter(of=ObservedSpan.Of.POOLS).values_list("start", "end"))
        trouble = error_since if after else incident.started_at
        times = [step.at for step in steps]
        edges = {start, trouble, error_since, *times, *(t for span in observed for t in span)}
        edges.add(_paid_from(incident))
        for at in sorted(edge for edge in edges if start <= edge < now):
            if not (index := bisect_right(times, at)):
                continue
            step = steps[index - 1]
            if step.reconstructed or any(begin <= at < end for begin, end in observed):
                self._add(_copy(incident, step, at, trouble, error_since))
            else:
                self.unobserved(incident, at)

    def _add(self, step: IncidentStep) -> None:
        last = self._last.get(step.incident_id)
        if last is None or _pick(last, VALUES) != _pick(step, VALUES):
            self._last[step.incident_id] = step
            self._new.append(step)


def _copy(
    incident: Incident, step: PoolStep, at: datetime, trouble: datetime, error_since: datetime
) -> IncidentStep:
    copy = IncidentStep(incident=incident, at=at, **_pick(step, (*COUNTS, "reconstructed")))
    if at < trouble:
        copy.usd_per_hour = 0
        return copy
    copy.nodes_missing = _nodes(incident, copy)
    if at >= error_since:
        copy.usd_per_hour, copy.idle_slots = incident.usd_per_hour, incident.idle_slots
        copy.nodes_missing = copy.nodes_missing or incident.nodes_missing * (not incident.gap)
    elif incident.rate and incident.idle_slots and incident.gap and at >= _paid_from(incident):
        # No poll covers this time, so assume that the missing nodes left today's slots idle.
        slots = copy.nodes_missing + _paid_twice(incident) if copy.nodes_missing else 0
        copy.idle_slots = min(slots, incident.idle_slots)
        copy.usd_per_hour = round(copy.idle_slots * incident.rate.usd_per_hour, 2)
    return copy


def _paid_twice(incident: Incident) -> int:
    """The idle slots beyond the missing nodes: the pool's other nodes run outside them."""
    return max(0, incident.idle_slots - incident.nodes_missing)


def _paid_from(incident: Incident) -> datetime:
    reservation = incident.core_reservation
    return (reservation.starts_at if reservation else None) or incident.started_at


def _nodes(incident: Incident, step: IncidentStep) -> int:
    if incident.unit == "instances":
        return step.gap
    return ceil(step.gap * incident.nodes_missing / incident.gap) if incident.gap else 0


def _pick(row: object, names: Iterable[str]) -> rows.Fields:
    return {name: getattr(row, name, None) for name in names}
