"""What an incident has cost, added up from its own series."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from dashboard.models import Incident, IncidentStep, Scope


@dataclass(frozen=True)
class Impact:
    start: datetime
    end: datetime
    node_hours: float
    gpu_hours: float
    usd: float | None  # None: there is no rate, or no observed time
    usd_complete: bool  # False: some of the time has no known cost, so `usd` is "at least"
    unobserved: list[tuple[datetime, datetime]]  # these count for nothing in the totals
    usd_assumed: bool = False  # some of the cost is for time before the first poll

    @property
    def duration(self) -> timedelta:
        return self.end - self.start


def of(incident: Incident, now: datetime) -> Impact:
    start = incident.started_at
    end = max(
        start, (incident.clear_since or incident.resolved_at) if incident.resolved_at else now
    )
    steps = [IncidentStep(at=start, observed=False), *incident.steps.all()]
    if incident.is_open and now - incident.checked_at > Scope.longest_silence():
        steps.append(IncidentStep(at=incident.checked_at, observed=False))

    node_hours, usd, complete, assumed = 0.0, 0.0, True, False
    unobserved: list[tuple[datetime, datetime]] = []
    for step, following in pairwise([*steps, IncidentStep(at=end)]):
        begin, finish = max(step.at, start), min(following.at, end)
        if finish <= begin:
            continue
        hours = (finish - begin) / timedelta(hours=1)
        node_hours += step.nodes_missing * hours
        usd += (step.usd_per_hour or 0) * hours
        complete = complete and step.usd_per_hour is not None
        assumed = assumed or bool(step.reconstructed and step.usd_per_hour)
        if not step.observed:
            joins = unobserved and unobserved[-1][1] == begin
            unobserved.append((unobserved.pop()[0] if joins else begin, finish))
    priced = usd > 0 or (complete and any(step.usd_per_hour for step in steps))
    return Impact(
        start=start,
        end=end,
        node_hours=node_hours,
        gpu_hours=node_hours * incident.gpus_per_node,
        usd=round(usd, 2) if priced else None,
        usd_complete=complete and priced,
        unobserved=unobserved,
        usd_assumed=assumed,
    )
