"""The coverage pages: fetch status by account, region and resource type, and its faults."""

from __future__ import annotations

from django.db.models import Case, Q, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe

from capacity.aws_calls import RESOURCE_TYPES
from capacity.core.coverage import Status
from dashboard.models import Source
from dashboard.services.sources import coverage
from dashboard.views.listing import Filter, Listing, Table


@require_safe
def coverage_page(request: HttpRequest) -> HttpResponse:
    surveyed = coverage.survey(coverage.scopes(), timezone.now())
    listing, by_pk = _listing(request, surveyed), {health.scope.pk: health for health in surveyed}
    shown = [by_pk[scope.pk] for scope in listing.page]
    asked = {c.kind for health in surveyed for c in health.cells if c.state != Status.ABSENT}
    asked.intersection_update(RESOURCE_TYPES)
    gaps = coverage.survey(coverage.listings_with_gaps(), timezone.now())
    context = {
        "listing": listing,
        "columns": [coverage.label(kind) for kind in RESOURCE_TYPES if kind in asked],
        "rows": [(health, [c for c in health.cells if c.kind in asked]) for health in shown],
        "faults": coverage.faults([*surveyed, *gaps]),
        "total": len(surveyed),
        "fresh": sum(health.state == coverage.FRESH for health in surveyed),
        "overdue": [s for s in surveyed if s.overdue and s.scope.source.kind != Source.Kind.IMPORT],
    }
    return render(request, "coverage/page.html", context)


@require_safe
def scope_page(request: HttpRequest, pk: int) -> HttpResponse:
    health = coverage.ScopeHealth(get_object_or_404(coverage.scopes(), pk=pk), timezone.now())
    context = {"health": health, "scope": health.scope, "faults": coverage.faults([health])}
    return render(request, "coverage/scope.html", context)


def _listing(request: HttpRequest, surveyed: list[coverage.ScopeHealth]) -> Listing:
    members = {
        state: Q(pk__in=[health.scope.pk for health in surveyed if health.state == state])
        for state in coverage.STATES
    }
    options = {state: (state.capitalize(), rows) for state, rows in members.items()}
    table = Table(
        search=("source__name", "source__account_id", "region"),
        filters=[Filter("state", "All states", options)],
        sorts={"source": "source__name", "read": "observed_at"},
        order=("urgency", "source__name", "region"),
        per_page=100,
    )
    ranks = (When(rows, then=rank) for rank, rows in enumerate(members.values()))
    rows = coverage.scopes().filter(pk__in=[health.scope.pk for health in surveyed])
    return table.read(request, rows.alias(urgency=Case(*ranks, default=0)))


urlpatterns = [
    path("coverage/", coverage_page, name="coverage"),
    path("coverage/<int:pk>/", scope_page, name="coverage-scope"),
]
