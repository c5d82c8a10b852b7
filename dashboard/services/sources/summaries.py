"""One line for each source: its regions, and how their latest polls went."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime

from dashboard.models import Scope, Source
from dashboard.services.sources import scopes

FIELDS = ("name", "kind", "account_id", "profile", "role_arn", "role_name")


def regions_by_source() -> dict[int, list[str]]:
    """With those that another source polls. An Organization has the regions that it asks for."""
    regions: dict[int, list[str]] = defaultdict(list)
    for scope in scopes.wanted().select_related("source").order_by("region"):
        if scope.region != Scope.REGIONS:
            named = scope.source.wanted_regions if scope.is_listing else [scope.region]
            regions[scope.source_id] += named
    return regions


def of_all(now: datetime) -> list[dict[str, object]]:
    polled = defaultdict(list)
    for scope in scopes.wanted().select_related("duplicate_of").order_by("region"):
        polled[scope.source_id].append(scope.duplicate_of or scope)
    sources, regions = Source.objects.select_related("organization"), regions_by_source()
    return [_summary(source, polled[source.pk], regions[source.pk], now) for source in sources]


def _summary(
    source: Source, polled: list[Scope], regions: list[str], now: datetime
) -> dict[str, object]:
    times = [scope.polled_at for scope in polled if scope.polled_at]
    status = "ok" if len(times) == len(polled) else "not polled yet"
    if source.kind == Source.Kind.AWS and status == "ok" and any(s.is_stale(now) for s in polled):
        status = "stale"
    problems = "; ".join(f"{scope.region}: {scope.problem}" for scope in polled if scope.problem)
    return {name: getattr(source, name) or None for name in FIELDS} | {
        "organization": source.organization and source.organization.name,
        "regions": regions,
        "polled_at": min(times, default=None),
        "status": problems or status,
    }
