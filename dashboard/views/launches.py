"""The map of launch outcomes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard import charts
from dashboard.services.fleet import outcomes
from dashboard.services.sources import freshness
from dashboard.views.listing import Filter, Table, source_filter
from dashboard.views.ranges import chosen_range

PER_PAGE = 30
MARKETS = {"on-demand": ("On-Demand and reserved", Q(spot=False)), "spot": ("Spot", Q(spot=True))}


@require_safe
def launches(request: HttpRequest) -> HttpResponse:
    fresh = freshness.everywhere(timezone.now())
    shown = fresh.counted_in(request.GET.get("source"))
    span = chosen_range(request, "3d", shown.horizon)
    grid = outcomes.Grid(span.start, span.end)
    table = Table(
        search=("instance_type", "zone_id", "scope__region"),
        filters=[Filter("market", "All markets", MARKETS), *source_filter(fresh.sources)],
    )
    listing = table.read(request, grid.counts(shown.scopes))
    counts: Any = listing.page.paginator.object_list
    page = Paginator(outcomes.totals(counts), PER_PAGE).get_page(request.GET.get("page"))
    rows = grid.rows(counts, list(page))
    context = {
        "freshness": shown,
        "listing": replace(listing, page=page),
        "range": span,
        "kept": {"range": span.key},
        "rows": rows,
        "figure": charts.outcome_map(rows, grid.edges),
    }
    return render(request, "launches/page.html", context)
