"""An incident's data for a message, copied at queueing so that later polls do not change it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from capacity.analysis.untried_changes import Trial
from capacity.core.findings import Finding
from capacity.wording import unit_name
from dashboard.models import Incident, IncidentEvent, Source
from dashboard.services.alerts.decision import Told
from dashboard.services.incidents import impact
from dashboard.services.reservations import alternative_capacity


@dataclass(frozen=True)
class Facts:
    incident: int
    source: str
    account: str
    region: str
    finding: Finding
    requested: int | None
    obtained: int | None
    unit: str  # the instance type, where the pool has only one
    gap: int
    nodes_missing: int
    started_at: datetime
    until: datetime  # its end, or the time of queueing
    data_at: datetime
    frozen: bool = False
    ending: str = ""
    counts_at_end: str = ""
    why_unwatched: str = ""
    cost: float | None = None
    cost_complete: bool = True
    node_hours: float = 0
    unobserved: timedelta = timedelta()
    earlier_rule: str = ""
    earlier_gap: int = 0
    flapping: bool = False
    alternatives: tuple[str, ...] = ()  # where else nodes might be had
    reservation_idle: int = 0  # all the idle slots of the finding's reservation
    remedy_status: str = ""  # what came of a change, unless the cause's summary says so


def place(source: str, account: str, region: str) -> str:
    name = "" if source == account else source
    return " · ".join(filter(None, [name, account and f"account {account}", region]))


def place_of(source: Source, region: str) -> str:
    return place(source.name, source.account_id, region)


def facts_of(incident: Incident, before: Told | None, after: Told, now: datetime) -> Facts:
    facts = Facts(
        incident=incident.pk,
        source=incident.scope.source.name,
        account=incident.account_id,
        region=incident.region,
        finding=replace(incident.finding, comparison=None, template_change=None),
        requested=incident.requested,
        obtained=incident.obtained,
        unit=_unit(incident),
        gap=incident.gap,
        nodes_missing=incident.nodes_missing,
        started_at=incident.started_at,
        until=now,
        data_at=incident.last_seen_at,
        frozen=incident.frozen_since is not None,
        earlier_rule=before.rules[-1] if before else "",
        earlier_gap=before.gap if before else 0,
        flapping=after.flapping,
        reservation_idle=incident.core_reservation.free if incident.core_reservation else 0,
        remedy_status="" if incident.finding.untried else incident.remedy_status,
    )
    if incident.is_open:
        alternatives = tuple(alternative_capacity.lines(incident.pool, now))
        # After a break, the present counts have not held since the incident began.
        since = incident.returned_at or incident.started_at
        return replace(facts, alternatives=alternatives, started_at=since)
    if incident.remedy_result != Trial.WORKED:
        facts = replace(facts, remedy_status="")
    total = impact.of(incident, now)
    return replace(
        facts,
        until=total.end,
        data_at=incident.checked_at,
        ending=incident.ending,
        counts_at_end=_counts_at_end(incident),
        why_unwatched=_why_unwatched(incident),
        cost=total.usd,
        cost_complete=total.usd_complete,
        node_hours=total.node_hours,
        unobserved=sum((end - start for start, end in total.unobserved), timedelta()),
    )


def _unit(incident: Incident) -> str:
    types = incident.all_types
    if incident.unit == "instances" and len(types) == 1:
        return types[0]
    return unit_name(incident.unit, incident.requested)


def _counts_at_end(incident: Incident) -> str:
    last = incident.events.filter(kind=IncidentEvent.Kind.RESOLVED).last()
    if not last or last.requested is None or last.obtained is None:
        return ""
    return f"{last.obtained:,} of {last.requested:,}"


def _why_unwatched(incident: Incident) -> str:
    if incident.ending != Incident.Ending.UNWATCHED:
        return ""
    last = incident.events.filter(kind=IncidentEvent.Kind.RESOLVED).last()
    return last.text if last else ""
