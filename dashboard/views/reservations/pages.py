"""The list and timeline of reservations, and the page of one."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from django.contrib import messages
from django.db.models import Count, F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from capacity.core.resources import UPCOMING_STATES
from capacity.wording import listed
from dashboard import charts
from dashboard.models import Booking, OwnRate, Reservation, Source
from dashboard.services import fleet
from dashboard.services.access import audit
from dashboard.services.fleet import series
from dashboard.services.reservations import inventory, ledger, rates, readiness
from dashboard.services.reservations.inventory import PRESENT, SCHEDULED, STANDBY
from dashboard.services.sources import freshness
from dashboard.views import searches
from dashboard.views.listing import Filter, Table, source_filter
from dashboard.views.permissions import operator_required
from dashboard.views.ranges import TimeRange, chosen_range

TIMELINE_RANGES = ("24h", "7d", "30d", "90d")
FILTERS = (
    Filter(
        "state",
        "All states",
        {
            "present": ("Present", PRESENT),
            "scheduled": ("Scheduled", SCHEDULED),
            "past": ("Past", ~PRESENT & ~SCHEDULED),
            "idle": ("With idle slots", PRESENT & Q(free__gt=0)),
            "standby": ("Standby", STANDBY),
        },
    ),
    Filter(
        "kind",
        "All kinds",
        {
            "block": ("Capacity Blocks and training plans", Q(is_block=True)),
            "other": ("Others", Q(is_block=False)),
        },
    ),
)
SORTS = {"id": "aws_id", "type": "instance_type", "used": "used", "idle": "free"}
SEARCH = ("aws_id", "instance_type", "zone", "zone_id", "owner", "state", "holders")


@dataclass(frozen=True)
class Entry:
    row: Reservation
    stale: bool
    standing: readiness.Standing | None
    bar: tuple[str, str] | None  # where it begins on the timeline and how wide it is, in percent


def _bar(row: Reservation, start: datetime, end: datetime) -> tuple[str, str] | None:
    begins = row.starts_at or row.first_seen_at
    going = not row.gone_at and row.state in ("active", "cancelling", *UPCOMING_STATES)
    # AWS may give one that was cancelled no end, or the end that was planned.
    stopped = None if going else getattr(row, "stopped_at", None) or row.gone_at or begins
    ends = min((moment for moment in (row.ends_at, stopped) if moment), default=end)
    left, right = (100 * ((moment - start) / (end - start)) for moment in (begins, ends))
    left, right = max(0, left), min(100, right)
    return (f"{left:.2f}", f"{max(right - left, 0.5):.2f}") if left <= right else None


@require_safe
def reservation_list(request: HttpRequest) -> HttpResponse:
    now = timezone.now()
    past = chosen_range(request, "7d", now)
    ahead = now + (now - past.start)
    fresh = freshness.everywhere(now)
    table = Table(
        search=(*SEARCH, *searches.SOURCE, "detail__tags__Name"),
        filters=[*FILTERS, *source_filter(fresh.sources)],
        sorts=SORTS | {"start": "starts_at"},
        order=("phase", "-free", F("starts_at").desc(nulls_last=True)),
    )
    listing = table.read(request, inventory.each_once())
    waiting = [row.aws_id for row in listing.page if row.state != "active" and not row.gone_at]
    standings = readiness.standings(waiting, now)
    context = {
        "listing": listing,
        "entries": [
            Entry(r, r.scope.is_stale(now), standings.get(r.aws_id), _bar(r, past.start, ahead))
            for r in listing.page
        ],
        "counts": inventory.each_once().aggregate(
            present=Count("pk", filter=PRESENT), scheduled=Count("pk", filter=SCHEDULED)
        ),
        "idle": fleet.idle(fresh.counted),
        "freshness": fresh,
        "range": TimeRange(past.key, past.start, ahead, TIMELINE_RANGES),
    }
    return render(request, "reservations/list.html", context)


@require_safe
def reservation(request: HttpRequest, pk: int) -> HttpResponse:
    """Any account's row leads to the same page, in the view that counts."""
    views = inventory.views_of(get_object_or_404(Reservation, pk=pk).aws_id)
    now = timezone.now()
    row, span = views[0], chosen_range(request, "7d", freshness.horizon(views[0].scope, now))
    history = series.reservation_series(row, span.start, span.end)
    booking = Booking.objects.filter(aws_id=row.aws_id).first()
    upcoming = not row.gone_at and row.state in UPCOMING_STATES
    live = upcoming or (not row.gone_at and row.state == "active")
    candidates, pools_in_all = inventory.candidates(views) if live else ([], 0)
    standings = readiness.standings([] if row.state == "active" else [row.aws_id], now)
    about_it = fleet.findings().filter(reservation_aws_id=row.aws_id)
    context = {
        "reservation": row,
        "core": row.core,
        "size": row.total or (booking.size if booking else 0),
        "upcoming": upcoming,
        "live": live,
        "also_seen_by": [view.scope.source.name for view in views[1:] if not view.gone_at],
        "freshness": freshness.Freshness([row.scope], now),
        "range": span,
        "figure": charts.step_chart(history, charts.RESERVATION_LINES, "slots", shortfall="Idle"),
        "standing": standings.get(row.aws_id),
        "holders": inventory.holders(views),
        "candidates": candidates,
        "pools_left_out": pools_in_all - len(candidates),
        "findings": about_it.order_by("weight", "pk"),  # type: ignore[misc]
        "tally": ledger.read(ledger.data_freshness(now), Q(aws_id=row.aws_id)),
        "rate": rates.Book().rate_of(booking, booking.list_price) if booking else row.rate,
        "own_rate": OwnRate.objects.filter(subject=row.aws_id).first(),
        "marked": any(view.standby for view in views),
    }
    return render(request, "reservations/page.html", context)


@require_POST
@operator_required
def set_standby(request: HttpRequest, pk: int) -> HttpResponse:
    row, standby = get_object_or_404(Reservation, pk=pk), request.POST.get("standby") == "yes"
    behind = inventory.set_standby(row.aws_id, standby)
    audit.record(request.user, "marked as standby" if standby else "ended standby", row.aws_id)
    change = "is marked as standby" if standby else "is no longer marked as standby"
    polled = any(v.scope.source.kind != Source.Kind.IMPORT for v in inventory.views_of(row.aws_id))
    text = f"{row.aws_id} {change}.{' That counts from the next poll.' * polled}"
    if behind:
        names = listed(scope.source.name for scope in behind)
        text += f" The findings of {names} change only when you import its files again."
    messages.success(request, text)
    return redirect("reservation", pk)
