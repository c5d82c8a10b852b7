"""Formats and small components that every page shares: `{% load ui %}`."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from django import template
from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe

from capacity import wording

register = template.Library()

SECTIONS = (  # label, route, and the other routes that belong to the section
    ("Overview", "overview", ("pool", "pool-preflight", "findings")),
    ("Incidents", "incidents", ("incident",)),
    ("Launches", "launches", ()),
    ("Reservations", "reservations", ("reservation", "explain")),
    ("Ledger", "ledger", ()),
    ("Check", "check", ("upload",)),
    ("Coverage", "coverage", ()),
    ("Sources", "sources", ()),
    ("Alerts", "channels", ()),
)

TONES = {
    "error": ("error", "open", "mismatch", "no-go", "denied", "expired", "failed", "cancelled"),
    "warning": ("warning", "risk", "stale", "partial", "throttled", "depends-on-stock"),
    "ok": ("ok", "healthy", "resolved", "match", "go", "fresh", "active", "successful"),
    "info": ("info", "waiting", "scheduled", "pending", "standby"),
    "unknown": ("unknown", "absent"),
}
TONE_OF = {word: tone for tone, words in TONES.items() for word in words}


def _time(moment: datetime, style: str, text: str = "") -> SafeString:
    utc = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{}" title="{}" data-style="{}">{}</time>',
        utc.isoformat(timespec="seconds"),
        f"{utc:%Y-%m-%d %H:%M:%S} UTC",
        style,
        text or wording.short_utc(moment),
    )


@register.filter
def when(moment: datetime | None) -> str:
    """A moment. The browser shows it in the viewer's zone."""
    return _time(moment, "moment") if moment else "–"


@register.filter
def ago(moment: datetime | None) -> str:
    """How long ago, or how far ahead. The browser keeps it true as time passes."""
    if not moment:
        return "never"
    age = timezone.now() - moment
    text = f"{duration(age)} ago" if age >= timedelta(0) else f"in {duration(-age)}"
    return _time(moment, "age", text)


@register.filter
def duration(span: timedelta | float | None) -> str:
    """A timedelta or seconds, in its two largest units."""
    if span is None:
        return "unknown"
    return wording.duration(span if isinstance(span, timedelta) else timedelta(seconds=span))


@register.filter
def money(usd: float | Decimal | None, places: int = 2) -> str:
    """A missing price is unknown, not $0."""
    return wording.money(usd if isinstance(usd, int | float | Decimal) else None, places)


@register.filter
def number(value: float | Decimal | None, places: int = 0) -> str:
    return f"{value:,.{places}f}" if isinstance(value, int | float | Decimal) else "unknown"


@register.filter
def prose(text: object) -> SafeString:
    """Text whose `backticks` mark code. It is escaped first, so all of it stays text."""
    return mark_safe(wording.CODE_SPAN.sub(r"<code>\1</code>", conditional_escape(str(text))))


register.filter(wording.without_backticks)


@register.filter
def is_short_words(text: str) -> bool:
    """Whether it fits a phone's column without breaking a word, as an ARN would not."""
    return all(len(word) <= 18 for word in text.split())


@register.simple_tag
def badge(state: str, label: str = "") -> SafeString:
    """A word with a colour and a shape, so that colour is never the only signal."""
    tone = TONE_OF.get(str(state).lower(), "plain")
    return format_html('<span class="badge {}">{}</span>', tone, label or str(state).capitalize())


@register.simple_tag
def meter(part: float | None, whole: float | None, tone: str = "ok") -> str:
    """A bar to stand beside its numbers. SVG, because the CSP allows no inline width."""
    if part is None or not whole:
        return ""
    return format_html(
        '<svg class="meter {}" aria-hidden="true"><rect width="{}%" height="100%"/></svg>',
        TONE_OF.get(tone, "unknown"),
        f"{min(100, 100 * part / whole):.1f}",
    )


@register.inclusion_tag("components/code.html")
def code(text: str, label: str = "") -> dict[str, str]:
    return {"text": text, "label": label}


@register.inclusion_tag("components/sort_header.html", takes_context=True)
def sort_header(
    context: template.RequestContext, key: str, label: str, css: str = ""
) -> dict[str, Any]:
    """A column heading of `listing`. Numbers sort largest first."""
    current = context["listing"].sort
    direction = {key: "ascending", f"-{key}": "descending"}.get(current)
    descend = direction == "ascending" if direction else "num" in css.split()
    query = context.request.GET.copy()
    query["sort"] = f"-{key}" if descend else key
    query.pop("page", None)
    return {"label": label, "css": css, "direction": direction, "query": query.urlencode()}


@register.simple_tag(takes_context=True)
def sections(context: template.Context) -> list[tuple[str, str, bool]]:
    """Label, path and whether it is the current one, for each section."""
    match = getattr(context.get("request"), "resolver_match", None)
    current = (match and match.url_name) or ""
    found = []
    for label, route, members in SECTIONS:
        inside = current in (route, *members) or current.startswith(route.removesuffix("s") + "-")
        found.append((label, reverse(route), inside))
    return found


@register.simple_tag
def is_demo() -> bool:
    return bool(settings.DEMO)
