"""One line for each source: its regions, and how their latest polls went."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime

from dashboard.models import Scope, Source
from dashboard.services.sources import scopes

FIELDS = ("name", "kind", "account_id", "profile", "role_arn", "role_name")


def of_all(now: datetime) -> list[dict[str, object]]:
    polled = defaultdict(list)
    for scope in scopes.wanted().select_related("duplicate_of").order_by("region"):
        polled[scope.source_id].append(scope.duplicate_of or scope)
    sources = Source.objects.select_related("organization")
    return [_summary(source, polled[source.pk], now) for source in sources]


def _summary(source: Source, polled: list[Scope], now: datetime) -> dict[str, object]:
    times = [scope.polled_at for scope in polled if scope.polled_at]
    status = "ok" if len(times) == len(polled) else "not polled yet"
    if source.kind == Source.Kind.AWS and status == "ok" and any(s.is_stale(now) for s in polled):
        status = "stale"
    problems = "; ".join(f"{scope.region}: {scope.problem}" for scope in polled if scope.problem)
    regions = [scope.region for scope in polled if not scope.is_listing]
    return {name: getattr(source, name) or None for name in FIELDS} | {
        "organization": source.organization and source.organization.name,
        "regions": source.wanted_regions if source.is_organization else regions,
        "polled_at": min(times, default=None),
        "status": problems or status,
    }
