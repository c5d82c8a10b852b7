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
from dashboard.services.incidents import impact, pending
from dashboard.services.reservations import alternative_capacity
from dashboard.services.sources import freshness
from dashboard.views import searches
from dashboard.views.alerts.forms import IncidentSilenceForm
from dashboard.views.listing import Cut, Filter, Table, source_filter
from dashboard.views.ranges import chosen_zoom
from dashboard.wording import unit_name

EVENTS_SHOWN = 50
OPENINGS_SHOWN = 5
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
    search=(
        *("subject", searches.number, searches.group_name, "instance_type", "instance_types"),
        *("state", searches.labels("ending", dict(Incident.Ending.choices)), "owner"),
        *("rule", searches.rule_title, "confidence", "summary", "account_id", *searches.SOURCE),
        *("reservation_aws_id", searches.reservation_name),
    ),
    filters=[Filter("state", "All states", STATES)],
    sorts={"subject": "subject", "started": "started_at", "cost": "usd_per_hour"},
    order=("state", "-resolved_at", *fleet.BY_COST),
)


def incident_list(request: HttpRequest) -> HttpResponse:
    fresh = freshness.everywhere(timezone.now())
    table = replace(INCIDENTS, filters=[*INCIDENTS.filters, *source_filter(fresh.sources)])
    context = {
        "freshness": fresh,
        "listing": table.read(request, fleet.incidents()),
        "openings": Cut(pending.openings(), OPENINGS_SHOWN),
    }
    return render(request, "incidents/list.html", context)


def _timeline(row: Incident, whole: bool) -> dict[str, object]:
    """Newest first. A long one is cut between the latest events and the opening."""
    every = row.events.reverse()
    latest = Cut(every, every.count() if whole else EVENTS_SHOWN)
    opening = every.filter(at__lte=row.opened_at).exclude(pk__in=[event.pk for event in latest])
    first = list(opening[:EVENTS_SHOWN])
    left_out = latest.left_out - len(first)
    events = [*latest, *first]
    if row.started_at < row.opened_at:
        events.append(IncidentEvent(at=row.started_at, kind="began"))
    events.sort(key=lambda event: event.at, reverse=True)
    return {"events": events, "events_left_out": left_out, "cut_after": left_out and latest[-1]}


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
        **_timeline(row, whole=request.GET.get("timeline") == "all"),
        "exports": EXPORTS,
        "alternatives": row.is_open and row.pool and alternative_capacity.for_pool(row.pool, now),
        "silences": alert_status.active_silences(row, now),
        "silence_form": IncidentSilenceForm(auto_id="silence-%s"),
        "operators": users.operator_names,
        "deliveries": Cut(alert_status.deliveries(row), DELIVERIES_SHOWN),
    }
    return render(request, "incidents/page.html", context | refused)
