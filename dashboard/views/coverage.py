"""Account by region by kind of data: what is fresh, and what stands in the way of the rest."""

from __future__ import annotations

from django.db.models import Case, Q, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe

from capacity.core.coverage import ResourceType, Status
from dashboard.models import Source
from dashboard.services import coverage
from dashboard.views.listing import Filter, Listing, Table


@require_safe
def coverage_page(request: HttpRequest) -> HttpResponse:
    sights = coverage.survey(coverage.scopes(), timezone.now())
    listing, by_pk = _listing(request, sights), {sight.scope.pk: sight for sight in sights}
    shown = [by_pk[scope.pk] for scope in listing.page]
    asked = {c.kind for sight in sights for c in sight.cells if c.state != Status.ABSENT}
    context = {
        "listing": listing,
        "columns": [coverage.label(kind) for kind in ResourceType if kind in asked],
        "rows": [(sight, [c for c in sight.cells if c.kind in asked]) for sight in shown],
        "faults": coverage.faults(sights),
        "total": len(sights),
        "fresh": sum(sight.state == coverage.FRESH for sight in sights),
        "overdue": [s for s in sights if s.overdue and s.scope.source.kind != Source.Kind.IMPORT],
    }
    return render(request, "coverage/page.html", context)


@require_safe
def scope_page(request: HttpRequest, pk: int) -> HttpResponse:
    sight = coverage.Sight(get_object_or_404(coverage.scopes(), pk=pk), timezone.now())
    context = {"sight": sight, "scope": sight.scope, "faults": coverage.faults([sight])}
    return render(request, "coverage/scope.html", context)


def _listing(request: HttpRequest, sights: list[coverage.Sight]) -> Listing:
    members = {
        state: Q(pk__in=[sight.scope.pk for sight in sights if sight.state == state])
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
    surveyed = coverage.scopes().filter(pk__in=[sight.scope.pk for sight in sights])
    return table.read(request, surveyed.alias(urgency=Case(*ranks, default=0)))


urlpatterns = [
    path("coverage/", coverage_page, name="coverage"),
    path("coverage/<int:pk>/", scope_page, name="coverage-scope"),
]
