"""The ledger's page, and its export. Both take the same filters."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.template import Engine, RequestContext
from django.utils import timezone
from django.views.decorators.http import require_safe

from capacity.analysis.ledger import Amount, Part, month_span
from dashboard import charts
from dashboard.services.reservations import inventory, ledger
from dashboard.services.reservations.ledger import Tally
from dashboard.services.sources import freshness
from dashboard.views.listing import Filter, Listing, searched
from dashboard.views.ranges import chosen_zoom

TEMPLATE = "reservations/ledger.html"
PER_PAGE = 20
RATES_SHOWN = 12
TAG_VALUES_SHOWN = 50
LONGEST_TAG_KEY = 128
MONTH, ACCOUNT = re.compile("2[0-9]{3}-(0[1-9]|1[0-2])"), re.compile("[0-9]{12}")
EPOCH = datetime.fromtimestamp(0, UTC)
UNITS = {"usd": "Dollars", "hours": "Hours", "gpu": "GPU-hours"}
SORTS: dict[str, tuple[Part, ...]] = {"reserved": tuple(Part), **{part: (part,) for part in Part}}
WASTED = (Part.BLOCKED, Part.NEVER_REQUESTED)


@dataclass(frozen=True)
class Selection:
    """What the URL asks for. Values that mean nothing are ignored, so an old link still opens."""

    tally: Tally
    query: str
    months: dict[str, date]
    accounts: dict[str, str]
    month: str
    account: str
    tags: list[str]
    tag: str

    @classmethod
    def of(cls, request: HttpRequest, seen: freshness.Freshness) -> Selection:
        tags = ledger.tag_keys()
        tag = request.GET.get("tag", "").replace("\0", "")[:LONGEST_TAG_KEY]
        (listed, owners), names = ledger.choices(seen.now), ledger.account_names()
        month, account = request.GET.get("month", ""), request.GET.get("account", "")
        # A month or an account without hours is still a choice, which selects nothing.
        listed |= {date.fromisoformat(f"{month}-01")} if MONTH.fullmatch(month) else set()
        months = {f"{m:%Y-%m}": m for m in sorted(listed, reverse=True)}
        owners |= {account} if ACCOUNT.fullmatch(account) else set()
        accounts = {owner: names.get(owner, owner) for owner in sorted(owners) if owner}
        month, account = month * (month in months), account * (account in accounts)
        query, words = searched(request)
        which = Q(account_id=account) if account else Q()
        if words:
            which &= Q(pk__in=ledger.search([word.lower() for word in words], names))
        tally = ledger.read(seen, which, tag, months.get(month))
        return cls(tally, query, months, accounts, month, account, tags, tag)

    def span(self, now: datetime) -> tuple[datetime, datetime]:
        """The time that its hours lie in."""
        start = min((line.booking.opened_at for line in self.tally.lines), default=now)
        if not self.month:
            return start, now
        first, last = month_span(self.months[self.month])
        return max(start, first), min(now, last)

    def has_gaps(self, seen: freshness.Freshness) -> bool:
        scopes = [s for s in seen.scopes if self.account in ("", s.source.account_id)]
        start, end = month_span(self.months[self.month]) if self.month else (EPOCH, seen.now)
        return ledger.has_gaps(scopes, start, end)

    @property
    def filters(self) -> list[tuple[Filter, str]]:
        months = {key: (f"{month:%B %Y}", Q()) for key, month in self.months.items()}
        accounts = {key: (name, Q()) for key, name in self.accounts.items()}
        return [
            (Filter("month", "All months", months), self.month),
            (Filter("account", "All accounts", accounts), self.account),
        ]

    @property
    def incidents(self) -> Q:
        which = Q()
        if self.month:
            start, end = month_span(self.months[self.month])
            which &= Q(started_at__lt=end) & (Q(resolved_at=None) | Q(resolved_at__gte=start))
        if self.account or self.query:
            which &= Q(reservation_aws_id__in={line.booking.aws_id for line in self.tally.lines})
        return which


def _size(amount: Amount, unit: str) -> tuple[float, float]:
    return amount.size(unit), amount.hours


def _by_tag(chosen: Selection, unit: str) -> list[tuple[str, Tally]]:
    groups = chosen.tally.by(lambda line: line.tag_value) if chosen.tag else {}
    return sorted(
        sorted(groups.items()), key=lambda x: _size(x[1].once(*WASTED), unit), reverse=True
    )


def _chart(
    request: HttpRequest, chosen: Selection, seen: freshness.Freshness, unit: str
) -> dict[str, Any]:
    if not chosen.tally.lines:
        return {}
    start, end = chosen.span(seen.now)
    zoom, zoomed = chosen_zoom(request), False
    if zoom and zoom[0] < end and zoom[1] > start:
        start, end, zoomed = max(start, zoom[0]), min(end, zoom[1]), True
    bars = ledger.over_time(chosen.tally, seen, unit, (start, end), zoomed=zoomed)
    notes = []
    if bars.undated_hours:
        notes.append(
            f"Leaves out {bars.undated_hours:,.0f} hours that version 0.1.0 booked by month only."
        )
    dollars = unit == "usd"
    unpriced = [part for part in Part if dollars and chosen.tally.of(part).unpriced_hours]
    if unpriced:
        notes.append("Leaves out hours without a price.")
    figure = charts.ledger_chart(bars, UNITS[unit], seen.now, dollars=dollars, unpriced=unpriced)
    return {"figure": figure, "note": " ".join(notes)}


def _by_reservation(request: HttpRequest, chosen: Selection, unit: str) -> Listing:
    """The most wasteful first, unless a column is chosen."""
    sort = request.GET.get("sort", "")
    sort = sort if sort.removeprefix("-") in SORTS else ""
    parts = SORTS.get(sort.removeprefix("-"), WASTED)
    tallies = sorted(
        (tally for _, tally in sorted(chosen.tally.by(lambda x: x.booking.aws_id).items())),
        key=lambda tally: _size(tally.once(*parts), unit),
        reverse=not sort or sort.startswith("-"),
    )
    page = Paginator(tallies, PER_PAGE).get_page(request.GET.get("page"))
    return Listing(page, True, chosen.query, chosen.filters, sort)


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    seen = ledger.data_freshness(timezone.now())
    chosen = Selection.of(request, seen)
    tally, unit = chosen.tally, request.GET.get("unit", "")
    unit = unit if unit in UNITS else "usd"
    listing = _by_reservation(request, chosen, unit)
    shown = [(row.lines[0].booking, row) for row in listing.page]
    keys = inventory.keys_of([booking.aws_id for booking, _ in shown])
    by_account = tally.by(lambda line: line.booking.account_id)
    by_rate = sorted(
        tally.by(lambda x: x.rate).items(), key=lambda x: (bool(x[0]), -x[1].reserved.priced_usd)
    )
    by_tag = _by_tag(chosen, unit)
    context = {
        **_chart(request, chosen, seen, unit),
        "gaps": chosen.has_gaps(seen),
        "tag": chosen.tag,
        "tags": list(dict.fromkeys(filter(None, [*chosen.tags, chosen.tag]))),
        "by_tag": by_tag[:TAG_VALUES_SHOWN],
        "values_left_out": max(0, len(by_tag) - TAG_VALUES_SHOWN),
        "freshness": seen,
        "tally": tally,
        "unit": unit,
        "units": UNITS,
        "listing": listing,
        "began": min((line.booking.opened_at for line in tally.lines), default=None),
        "months": sorted(tally.by(lambda line: line.month).items(), reverse=True),
        "accounts": sorted(
            (chosen.accounts.get(key, key or "Unknown account"), key, row)
            for key, row in by_account.items()
        ),
        "reservations": [(booking, keys.get(booking.aws_id), row) for booking, row in shown],
        "rates": by_rate[:RATES_SHOWN],
        "rates_left_out": max(0, len(by_rate) - RATES_SHOWN),
        "incidents": ledger.costliest(seen.now, chosen.incidents),
    }
    # Django's `render` leaves its values in a reference cycle. These are so many that collecting
    # them would stall every eighth request.
    outer = RequestContext(request)
    with outer.push(context):
        return HttpResponse(Engine.get_default().get_template(TEMPLATE).render(outer))


@require_safe
def export(request: HttpRequest) -> HttpResponse:
    chosen = Selection.of(request, ledger.data_freshness(timezone.now()))
    name = f"nodegap-ledger-{chosen.month or 'all'}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    text = ledger.as_csv(chosen.tally, chosen.tag)
    return HttpResponse(text, content_type="text/csv; charset=utf-8", headers=headers)
