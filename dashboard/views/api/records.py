"""Turns rows into what the API answers. Whatever is not known becomes None."""

from __future__ import annotations

from typing import Any, TypeVar

from django.conf import settings
from django.urls import reverse
from pydantic import BaseModel

from capacity.analysis.ledger import Amount, part_and_cause
from capacity.core import findings
from capacity.core.resources import listing_of
from capacity.reports import fixes
from dashboard import models
from dashboard.services import fleet
from dashboard.services.reservations.ledger.reading import Line
from dashboard.services.sources.coverage import ScopeHealth
from dashboard.services.sources.freshness import Freshness
from dashboard.views.api import schemas

S = TypeVar("S", bound=BaseModel)


def pool(row: models.Pool, freshness: Freshness) -> schemas.Pool:
    counted = row.requested is not None and row.obtained is not None
    return _build(
        schemas.Pool,
        row,
        **_place(row.scope),
        nodes_missing=row.nodes_missing if counted else None,
        health=fleet.state_of(row, freshness),
        observed_at=row.scope.observed_at,
        stale=row.scope_id in freshness.stale_ids,
    )


def incident(row: models.Incident) -> schemas.Incident:
    url = settings.BASE_URL + reverse("incident", args=[row.pk])
    return _build(schemas.Incident, row, **_place(row.scope), url=url)


def incident_detail(row: models.Incident) -> schemas.IncidentDetail:
    return schemas.IncidentDetail(**dict(incident(row)), **_reasons(row.finding))


def silence(row: models.Silence) -> schemas.Silence:
    return _build(schemas.Silence, row, reason=row.reason, created_by=row.created_by)


def finding(row: models.Finding, freshness: Freshness) -> schemas.Finding:
    return _build(
        schemas.Finding,
        row,
        **_place(row.scope),
        **_reasons(row.core),
        confidence=row.core.confidence.value,
        stale=row.scope_id in freshness.stale_ids or row.unconfirmed_since is not None,
    )


def reservation(row: models.Reservation, health: ScopeHealth) -> schemas.Reservation:
    return _build(
        schemas.Reservation,
        row,
        **_place(health.scope),
        reservation_id=row.aws_id,
        capacity_block=row.is_block,
        standby=row.standby or row.core.standby,
        rate=row.rate and _build(schemas.Rate, row.rate),
        observed_at=health.cell(listing_of(row.instance_type)).reading.read_at,
        stale=not health.has_fresh(listing_of(row.instance_type)),
    )


def ledger_entry(line: Line, key: str) -> schemas.LedgerEntry:
    booking, amount = line.booking, Amount()
    amount.add(line.slot_seconds[key], booking.gpus_per_node, line.rate)
    part, cause = part_and_cause(key)
    return _build(
        schemas.LedgerEntry,
        booking,
        month=f"{line.month:%Y-%m}",
        reservation_id=booking.aws_id,
        part=part,
        cause=cause or None,
        hours=round(amount.hours, 4),
        gpu_hours=round(amount.gpu_hours, 4),
        usd=round(amount.priced_usd, 2) if line.rate else None,
        rate=line.rate and _build(schemas.Rate, line.rate),
    )


def source(row: models.Source, regions: list[str]) -> schemas.Source:
    return _build(
        schemas.Source,
        row,
        regions=regions,
        organization=row.organization and row.organization.name,
    )


def coverage(health: ScopeHealth) -> schemas.Coverage:
    data = [
        _build(schemas.Reading, c.reading, kind=c.kind.value, state=c.state, optional=c.optional)
        for c in health.cells
    ]
    return _build(
        schemas.Coverage, health.scope, **_place(health.scope), state=health.state, data=data
    )


def _build(schema: type[S], row: object, **given: Any) -> S:
    """Other fields come from the row's attributes of the same name. Empty text is null."""
    own = {name: getattr(row, name) for name in schema.model_fields.keys() - given.keys()}
    return schema(**{name: None if value == "" else value for name, value in own.items()}, **given)


def _place(scope: models.Scope) -> dict[str, Any]:
    account_id = scope.source.account_id or None
    return {"source": scope.source.name, "account_id": account_id, "region": scope.region}


def _reasons(found: findings.Finding) -> dict[str, Any]:
    fix = schemas.Fix(
        summary=found.fix.summary,
        snippet=found.fix.snippet or None,
        replaces_nodes=found.fix.replaces_nodes,
        notes=fixes.notes(found.fix),
    )
    return {"evidence": [item.text for item in found.evidence], "fix": fix}
