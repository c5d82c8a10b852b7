"""The page of one pool, and its intended count."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard import charts
from dashboard.models import Finding
from dashboard.services import fleet
from dashboard.services.access import audit
from dashboard.services.fleet import pool_facts, series
from dashboard.services.incidents import pending
from dashboard.services.polling.storing.activities import LATEST_KEPT
from dashboard.services.reservations import alternative_capacity, explaining
from dashboard.services.sources import freshness
from dashboard.views.listing import Cut
from dashboard.views.permissions import operator_required
from dashboard.views.ranges import chosen_range
from dashboard.wording import unit_name

RUNS_SHOWN = 10
INCIDENTS_SHOWN = 5
RESERVATIONS_SHOWN = 4
MOST_INTENDED = 1_000_000_000


class IntendedForm(forms.Form):
    intended = forms.IntegerField(min_value=0, max_value=MOST_INTENDED, required=False)


def pool(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(explaining.watched_pools(), pk=pk)
    fresh, unit = freshness.Freshness([row.scope], timezone.now()), unit_name(row.unit)
    span = chosen_range(request, end=row.gone_at or freshness.horizon(row.scope, fresh.now))
    history = series.pool_series(row, span.start, span.end)
    activities = Cut(row.activities, LATEST_KEPT)
    runs = pool_facts.in_runs(activities)[:RUNS_SHOWN]
    near = explaining.nearest(explaining.Subject(row), near_only=True)
    reservations = Cut(near, RESERVATIONS_SHOWN)
    context = {
        "pool": row,
        "core": row.core,
        "state": fleet.state_of(row, fresh),
        "freshness": fresh,
        "unit": unit,
        "range": span,
        "figure": charts.step_chart(history, charts.POOL_LINES, unit),
        "funnel": pool_facts.funnel(row, row.core),
        "types": pool_facts.type_use(row.core),
        "findings": Finding.objects.filter(scope=row.scope, subject=row.name).order_by("position"),
        "incidents": Cut(
            fleet.incidents().filter(pool=row).order_by("-opened_at"), INCIDENTS_SHOWN
        ),
        "openings": [x for x in pending.openings(pk=row.scope_id) if x.pool_pk == row.pk],
        "why_unknown": pool_facts.why_unknown([row]).get(row.pk),
        "runs": runs,
        "older_activities": activities.total > sum(map(len, runs)),
        "alternatives": alternative_capacity.for_pool(row, fresh.now),
        "explanations": [explaining.explain(explaining.Subject(row), x) for x in reservations],
        "reservations": reservations,
    }
    return render(request, "pools/page.html", context)


@require_POST
@operator_required
def set_intended(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(explaining.watched_pools(), pk=pk)
    form = IntendedForm(request.POST)
    if not form.is_valid():
        messages.error(request, f"The intended count is unchanged. {form.errors['intended'][0]}")
        return redirect("pool", pk)
    intended = form.cleaned_data["intended"]
    fleet.set_intended(row, intended)
    change = "cleared" if intended is None else f"set to {intended}"
    audit.record(request.user, "set intended count", row.name, f"{change}, in {row.scope}")
    messages.success(request, f"The intended count is {change}. The next poll applies it.")
    return redirect("pool", pk)
