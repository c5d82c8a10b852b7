"""The ledger's page, and its export. Both take the same filters."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from capacity.analysis.ledger import Amount, Part, month_span
from dashboard.models import Booking
from dashboard.services.reservations import inventory, ledger
from dashboard.services.reservations.ledger import Tally
from dashboard.services.sources import freshness
from dashboard.views.listing import MAX_SEARCH_WORDS, Filter, Listing

PER_PAGE = 20
RATES_SHOWN = 12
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

    @classmethod
    def of(cls, request: HttpRequest, seen: freshness.Freshness) -> Selection:
        everything, names = ledger.read(seen), ledger.account_names()
        months = {
            f"{m:%Y-%m}": m for m in sorted({x.month for x in everything.lines}, reverse=True)
        }
        owners = sorted({line.booking.account_id for line in everything.lines})
        accounts = {owner: names.get(owner, owner or "Unknown account") for owner in owners}
        month, account = request.GET.get("month", ""), request.GET.get("account", "")
        month, account = month * (month in months), account * (account in accounts)
        query = request.GET.get("q", "").replace("\0", "").strip()
        words = query.lower().split()[:MAX_SEARCH_WORDS]
        lines = [
            line
            for line in everything.lines
            if (not month or line.month == months[month])
            and (not account or line.booking.account_id == account)
            and (not words or _holds(line.booking, words))
        ]
        return cls(Tally(lines), query, months, accounts, month, account)

    @property
    def filters(self) -> list[tuple[Filter, str]]:
        months = {key: (f"{month:%B %Y}", Q()) for key, month in self.months.items()}
        accounts = {key: (name, Q()) for key, name in self.accounts.items() if key}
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


def _holds(booking: Booking, words: list[str]) -> bool:
    text = f"{booking.aws_id} {booking.instance_type} {booking.region}".lower()
    return all(word in text for word in words)


def _size(amount: Amount, unit: str) -> tuple[float, float]:
    sizes = {"usd": amount.priced_usd, "hours": amount.hours, "gpu": amount.gpu_hours}
    return sizes[unit], amount.hours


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
    context = {
        "freshness": seen,
        "tally": tally,
        "unit": unit,
        "units": UNITS,
        "listing": listing,
        "began": min((line.booking.opened_at for line in tally.lines), default=None),
        "months": sorted(tally.by(lambda line: line.month).items(), reverse=True),
        "accounts": sorted((chosen.accounts[key], key, row) for key, row in by_account.items()),
        "reservations": [(booking, keys.get(booking.aws_id), row) for booking, row in shown],
        "rates": by_rate[:RATES_SHOWN],
        "rates_left_out": max(0, len(by_rate) - RATES_SHOWN),
        "incidents": ledger.costliest(seen.now, chosen.incidents),
    }
    return render(request, "reservations/ledger.html", context)


@require_safe
def export(request: HttpRequest) -> HttpResponse:
    chosen = Selection.of(request, ledger.data_freshness(timezone.now()))
    name = f"nodegap-ledger-{chosen.month or 'all'}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    text = ledger.as_csv(chosen.tally)
    return HttpResponse(text, content_type="text/csv; charset=utf-8", headers=headers)
