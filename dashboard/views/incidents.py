"""The list of incidents, and the page of one."""

from __future__ import annotations

from dataclasses import replace

from django.contrib import messages
from django.db.models import Q
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from dashboard import charts
from dashboard.models import Incident, IncidentEvent
from dashboard.services import fleet
from dashboard.services.access import users
from dashboard.services.alerts import status as alert_status
from dashboard.services.fleet import pool_facts, series
from dashboard.services.incidents import impact
from dashboard.services.reservations import alternative_capacity
from dashboard.services.sources import freshness
from dashboard.views.alerts.forms import IncidentSilenceForm
from dashboard.views.listing import Filter, Table, source_filter
from dashboard.views.ranges import chosen_zoom
from dashboard.wording import unit_name

EVENTS_SHOWN = 50
DELIVERIES_SHOWN = 6
EXPORTS = {
    "pdf": "PDF",
    "html": "HTML",
    "markdown": "Markdown",
    "json": "JSON",
    "csv": "CSV timeline",
    "support": "Text for AWS Support",
}
STATES = {
    "open": ("Open", Q(state="open")),
    "unacknowledged": ("Not acknowledged", Q(state="open", acknowledged_at=None)),
    "resolved": ("Resolved", Q(state="resolved")),
}
INCIDENTS = Table(
    search=("subject", "rule", "summary", "instance_type", "region", "account_id"),
    filters=[Filter("state", "All states", STATES)],
    sorts={"subject": "subject", "started": "started_at", "cost": "usd_per_hour"},
    order=("state", "-resolved_at", *fleet.BY_COST),
)


def incident_list(request: HttpRequest) -> HttpResponse:
    fresh = freshness.everywhere(timezone.now())
    table = replace(INCIDENTS, filters=[*INCIDENTS.filters, *source_filter(fresh.sources)])
    context = {"freshness": fresh, "listing": table.read(request, fleet.incidents())}
    return render(request, "incidents/list.html", context)


def _timeline(row: Incident) -> list[IncidentEvent]:
    """Newest first. A change may come before the trouble began."""
    events = list(row.events.reverse()[:EVENTS_SHOWN])
    if row.started_at < row.opened_at:
        events.append(IncidentEvent(at=row.started_at, kind="began"))
    return sorted(events, key=lambda event: event.at, reverse=True)


def incident(request: HttpRequest, pk: int) -> HttpResponse:
    return page(request, pk)


def page(request: HttpRequest, pk: int, **refused: Form) -> HttpResponse:
    """`refused` is the form that was sent with an error, by its name in the template."""
    for form in refused.values():
        for field in form:
            for error in field.errors:
                messages.error(request, f"{field.label}: {error}")
    now = timezone.now()
    row = get_object_or_404(Incident.objects.select_related("scope__source", "pool"), pk=pk)
    unit, until = unit_name(row.unit), freshness.horizon(row.scope, now)
    # An ended incident shows the counts that it had, which today's pool would contradict.
    live = row.pool.core if row.pool and row.shows_error else None
    history = series.incident_series(row, until, chosen_zoom(request))
    context = {
        "incident": row,
        "finding": row.finding,
        "pool": row.pool,
        "freshness": freshness.Freshness([row.scope], now),
        "unit": unit,
        "impact": impact.of(row, until),
        "figure": charts.step_chart(history, charts.POOL_LINES, unit),
        "funnel": pool_facts.funnel(row, live),
        "reservation": row.scope.reservations.filter(aws_id=row.reservation_aws_id).first(),
        "events": _timeline(row),
        "exports": EXPORTS,
        "alternatives": row.is_open and row.pool and alternative_capacity.for_pool(row.pool, now),
        "silences": alert_status.active_silences(row, now),
        "silence_form": IncidentSilenceForm(auto_id="silence-%s"),
        "operators": users.operator_names,
        "deliveries": alert_status.deliveries(row)[:DELIVERIES_SHOWN],
    }
    return render(request, "incidents/page.html", context | refused)
