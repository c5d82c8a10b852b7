"""The ledger's figures: `{% load reservations %}`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from capacity.analysis.ledger import CANCELLING, LAUNCHING, Amount, Part
from capacity.core.resources import Rate
from capacity.rules import rule_title
from capacity.wording import money, unit_price

if TYPE_CHECKING:
    from dashboard.services.reservations.ledger import Tally

register = template.Library()

CAUSES = {
    LAUNCHING: "Requested, and not yet launched",
    CANCELLING: "Being cancelled, and still charged",
}
COLUMNS = ("Reserved", *(part.label for part in Part))


@register.filter
def cause_title(cause: str) -> str:
    return CAUSES.get(cause) or rule_title(cause)


@register.filter
def hourly(usd: Any) -> str:
    return unit_price(usd, min_places=2)


@register.filter
def rate_name(rate: Rate | None) -> str:
    if rate is None:
        return "No price is known"
    return f"{hourly(rate.usd_per_hour)}/h · {rate.source}{', an estimate' * rate.estimate}"


@register.filter
def rates_named(tally: Tally) -> str:
    """Short enough for a table's row."""
    if len(tally.rates) > 1:
        priced = sum(rate is not None for rate in tally.rates)
        text = f"{priced} rate{'s' * (priced > 1)}{', estimate' * tally.estimate}"
        return text + ", some unpriced" * (None in tally.rates)
    if (rate := next(iter(tally.rates), None)) is None:
        return "no price"
    return f"{hourly(rate.usd_per_hour)}/h {'list, estimate' if rate.estimate else 'own rate'}"


@register.filter
def measured(amount: Amount, unit: str) -> str:
    """Dollars that leave out unpriced hours are a lower bound."""
    value = {"usd": amount.usd, "hours": amount.hours, "gpu": amount.gpu_hours}[unit]
    if value is None:
        return "unknown"
    if unit != "usd":
        return f"{value:,.{1 if value < 100 else 0}f}".removesuffix(".0")
    return "≥ " * bool(amount.unpriced_hours) + money(value, 2 if 0 < value < 100 else 0)


@register.simple_tag
def ledger_parts(
    tally: Tally, complete: bool = True, unit: str = "hours", gaps: bool = False
) -> list[dict[str, Any]]:
    """Unobserved hours may belong to any other part, and a gap in the polls may hide more."""
    complete = complete and not gaps
    reserved, doubt = tally.reserved, bool(tally.of(Part.UNOBSERVED).hours)
    parts = [{"key": "reserved", "name": "Reserved", "amount": reserved, "least": not complete}]
    for part in Part:
        amount, name = tally.of(part), part.label
        least = not complete or (doubt and part is not Part.UNOBSERVED)
        share = _share(amount, reserved, unit)
        parts.append({"key": part, "name": name, "amount": amount, "least": least, "share": share})
    return parts


def _share(amount: Amount, whole: Amount, unit: str) -> str:
    """In the unit of the figure that it stands beside."""
    if not whole.size(unit) or (unit == "usd" and amount.usd is None):
        return ""
    dollars = "known dollars" if whole.unpriced_hours else "dollars"
    noun = {"usd": dollars, "hours": "hours", "gpu": "GPU-hours"}[unit]
    return f"{amount.size(unit) / whole.size(unit):.0%} of the {noun}"


@register.simple_tag
def ledger_bar(tally: Tally, unit: str = "hours") -> SafeString:
    """The parts side by side. The numbers always stand beside it."""
    whole, left, boxes = tally.reserved.size(unit) or 1, 0.0, []
    for part in Part:
        if width := 100 * tally.of(part).size(unit) / whole:
            boxes.append((part, f"{left:.2f}", f"{width:.2f}"))
            left += width
    rects = format_html_join("", '<rect class="{}" x="{}%" width="{}%" height="100%"/>', boxes)
    return format_html('<svg class="parts" aria-hidden="true">{}</svg>', rects)


@register.simple_tag
def ledger_cells(tally: Tally, unit: str) -> SafeString:
    """A row's cells, built here because a template loop costs ten times as much."""
    amounts = [tally.reserved, *map(tally.of, Part)]
    cells = format_html_join(
        "",
        '<td class="num {}" data-label="{}">{}</td>',
        (
            ("", name, measured(amount, unit)) if amount.hours else ("muted", name, "–")
            for name, amount in zip(COLUMNS, amounts, strict=True)
        ),
    )
    return format_html("<td>{}</td>{}", ledger_bar(tally, unit), cells)
