"""The overview's chart and the history in its rows. Both follow the list of pools."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from django.http import HttpRequest

from dashboard import charts
from dashboard.services.fleet import series, sums
from dashboard.services.sources import freshness
from dashboard.views.listing import Listing
from dashboard.views.ranges import chosen_range


def context(request: HttpRequest, fresh: freshness.Freshness, listing: Listing) -> dict[str, Any]:
    chosen = {choice.name: value for choice, value in listing.filters if value}
    source = chosen.pop("source", None)
    pools: Any = listing.page.paginator.object_list
    if narrowed := bool(listing.query or chosen):
        found = dict(pools.order_by().values_list("pk", "scope"))  # a search is run only once
        holding = set(found.values())
        fresh = replace(fresh, scopes=[scope for scope in fresh.scopes if scope.pk in holding])
    shown = fresh.counted_in(source)
    scopes, end = [scope.pk for scope in shown.scopes], shown.horizon
    span, unit = chosen_range(request, end=end), request.GET.get("unit", "")
    unit = unit if unit in sums.UNITS else "nodes"
    if narrowed:
        history = sums.of_pools(list(found), scopes, unit, span.start, span.end)
    else:
        history = sums.of_scopes(scopes, unit, span.start, span.end)
    rows = list(listing.page)
    return {
        "range": span,
        "unit": unit,
        "units": sums.UNITS,
        "kept": {name: request.GET[name] for name in ("range", "unit") if name in request.GET},
        "figure": charts.fleet_chart(history, sums.UNITS[unit]),
        "pool_rows": list(
            zip(rows, map(charts.sparkline, series.recent_series(rows, end)), strict=True)
        ),
    }
