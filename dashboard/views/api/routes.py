"""Version 1 of the JSON API. The sign-in middleware checks its tokens."""

from typing import Any, Literal

from django.db.models import OuterRef, Q, Subquery
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils import timezone
from ninja import NinjaAPI, Query
from ninja.openapi.schema import OpenAPISchema

from dashboard.models import Incident, Reservation, Source
from dashboard.services import fleet
from dashboard.services.reservations import ledger
from dashboard.services.sources import coverage, freshness, summaries
from dashboard.views.api import records, responses, schemas
from dashboard.views.api.paging import LedgerWindow, Page, Window


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        schema = super().get_openapi_schema(**options)
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema

    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)


api = Api(
    title="nodegap",
    version="1",
    description=(
        'A list is {"count", "items"}. What is not known is null, never zero. '
        "A POST takes JSON, and needs a token with the write scope."
    ),
    urls_namespace="api",
    docs_url=None,
)


@api.get("/pools", response=Page[schemas.Pool])
def list_pools(request: HttpRequest, window: Query[Window]) -> Page[schemas.Pool]:
    """Every pool that exists now."""
    ages = freshness.everywhere(timezone.now())
    return window.cut(fleet.pools(ages).order_by("pk"), lambda row: records.pool(row, ages))


@api.get("/incidents", response=Page[schemas.Incident])
def list_incidents(
    request: HttpRequest, window: Query[Window], state: Literal["open", "resolved"] | None = None
) -> Page[schemas.Incident]:
    """Incidents, newest first."""
    rows = fleet.incidents().order_by("-pk")
    return window.cut(rows.filter(state=state) if state else rows, records.incident)


@api.get("/incidents/{int:id}", response=schemas.IncidentDetail)
def get_incident(request: HttpRequest, id: int) -> schemas.IncidentDetail:
    """One incident, with its evidence and its fix."""
    return records.incident_detail(get_object_or_404(Incident, pk=id))


@api.get("/findings", response=Page[schemas.Finding])
def list_findings(
    request: HttpRequest,
    window: Query[Window],
    severity: Literal["error", "warning", "info"] | None = None,
) -> Page[schemas.Finding]:
    """What the rules find now. Errors come first, and a root cause before its subject's others."""
    ages = freshness.everywhere(timezone.now())
    rows = fleet.findings().order_by("weight", "subject", "position", "pk")  # type: ignore[misc]
    rows = rows.filter(severity=severity) if severity else rows
    return window.cut(rows, lambda row: records.finding(row, ages))


@api.get("/reservations", response=Page[schemas.Reservation])
def list_reservations(request: HttpRequest, window: Query[Window]) -> Page[schemas.Reservation]:
    """Those that AWS lists now. A shared one comes once, in its owner's view if that is watched."""
    surveyed = {s.scope.pk: s for s in coverage.survey(coverage.scopes(), timezone.now())}
    views = Reservation.objects.filter(gone_at=None, scope__in=surveyed)
    if window.source:
        views = views.filter(scope__source__name=window.source)
    best = views.filter(aws_id=OuterRef("aws_id")).order_by("shared", "-scope__observed_at", "pk")
    rows = views.filter(pk=Subquery(best.values("pk")[:1])).order_by("aws_id")
    return window.cut(rows, lambda row: records.reservation(row, surveyed[row.scope_id]))


@api.get("/ledger", response=Page[schemas.LedgerEntry])
def list_ledger(request: HttpRequest, window: Query[LedgerWindow]) -> Page[schemas.LedgerEntry]:
    """Every reserved hour, summed by month, reservation, part, cause and rate."""
    which = Q(keeper__source__name=window.source) if window.source else None
    lines = ledger.read(ledger.data_freshness(timezone.now()), which).lines
    lines.sort(key=lambda x: (x.month, x.booking.aws_id, x.rate.usd_per_hour if x.rate else 0))
    entries = [
        (line, key)
        for line in lines
        if window.month in (None, f"{line.month:%Y-%m}")
        for key in sorted(line.slot_seconds)
    ]
    return Page(count=len(entries), items=[records.ledger_entry(*e) for e in entries[window.span]])


@api.get("/sources", response=Page[schemas.Source])
def list_sources(request: HttpRequest, window: Query[Window]) -> Page[schemas.Source]:
    """The accounts that are watched."""
    regions, rows = summaries.regions_by_source(), Source.objects.select_related("organization")
    return window.cut(rows, lambda row: records.source(row, regions[row.pk]), by="name")


@api.get("/coverage", response=Page[schemas.Coverage])
def list_coverage(request: HttpRequest, window: Query[Window]) -> Page[schemas.Coverage]:
    """What can be read of each source in each region. Check it before you trust an empty list."""
    now = timezone.now()
    return window.cut(
        coverage.scopes(),
        lambda row: records.coverage(coverage.ScopeHealth(row, now)),
        "source__name",
    )


api.add_router("", responses.router)
