"""The first page, and the list of every finding."""

from __future__ import annotations

from dataclasses import replace

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from capacity.core.findings import Severity
from dashboard.models import Incident
from dashboard.services import fleet, sources
from dashboard.services.access import audit
from dashboard.services.fleet import pool_facts
from dashboard.services.incidents import pending
from dashboard.services.sources import freshness
from dashboard.views import fleet_history, searches
from dashboard.views.listing import Cut, Filter, Table, source_filter
from dashboard.views.permissions import is_operator, operator_required
from dashboard.wording import POOL_KINDS

INCIDENTS_SHOWN = 10
FINDINGS_SHOWN = 6

POOL_STATES = {"attention": ("Not healthy", ~Q(state="healthy"))} | {
    str(state): (state.capitalize(), Q(state=state)) for state in fleet.STATES
}
POOLS = Table(
    search=(
        *("name", "group_name", "state", "instance_type", "instance_types", "reservation_ids"),
        *("rule", searches.rule_title, "summary", "kind", searches.labels("kind", POOL_KINDS)),
        searches.pool_reservation_name,
        *searches.SOURCE,
    ),
    filters=[Filter("state", "All states", POOL_STATES)],
    sorts={
        "state": "urgency",
        "name": "name",
        "type": "instance_type",
        "obtained": "obtained",
        "source": "scope__source__name",
    },
    order=("urgency", fleet.BY_COST[0], "-nodes_missing", "name"),
)
SEVERITIES = {str(name): (name.capitalize(), Q(severity=name)) for name in Severity}
FINDINGS = Table(
    search=(
        *("subject", "severity", "rule", searches.rule_title, "summary", *searches.SOURCE),
        *("reservation_aws_id", searches.reservation_name, searches.group_name),
    ),
    filters=[Filter("severity", "All severities", SEVERITIES)],
    order=("weight", fleet.BY_COST[0], "subject", "position"),
    per_page=25,
)


def overview(request: HttpRequest) -> HttpResponse:
    fresh = freshness.everywhere(timezone.now())
    table = replace(POOLS, filters=[*POOLS.filters, *source_filter(fresh.sources)])
    incidents = (
        fleet.incidents()
        .filter(state=Incident.State.OPEN)
        .order_by(fleet.IMPORTS_LAST, *fleet.BY_COST)
    )
    totals = fleet.totals(fresh.counted)
    listing = table.read(request, fleet.pools(fresh))
    context = {
        "freshness": fresh.counted,
        "offer": sources.detect_default() if is_operator(request) and not fresh.scopes else None,
        "totals": totals,
        "partial": not fresh.counted.complete or totals["unknown"],
        "idle": fleet.idle(fresh.counted),
        "incidents": list(incidents[:INCIDENTS_SHOWN]),
        "incident_count": incidents.count(),
        "findings": Cut(fleet.findings_beyond_pools(), FINDINGS_SHOWN),
        "openings": Cut(pending.openings(), INCIDENTS_SHOWN),
        "listing": listing,
        "why_unknown": pool_facts.why_unknown(listing.page),
        **fleet_history.context(request, fresh, listing),
    }
    return render(request, "overview/page.html", context)


@require_POST
@operator_required
def accept_offer(request: HttpRequest) -> HttpResponse:
    """Watch the account that a first run offered."""
    account, region, profile = (request.POST.get(k, "") for k in ("account", "region", "profile"))
    try:
        sources.add(account, [region], profile=profile, account_id=account)
    except sources.SourceError as error:
        messages.error(request, str(error))
    else:
        audit.record(request.user, "added source", account, region)
    return redirect("overview")


def findings(request: HttpRequest) -> HttpResponse:
    fresh = freshness.everywhere(timezone.now())
    table = replace(FINDINGS, filters=[*FINDINGS.filters, *source_filter(fresh.sources)])
    context = {"freshness": fresh, "listing": table.read(request, fleet.findings())}
    return render(request, "findings/list.html", context)
