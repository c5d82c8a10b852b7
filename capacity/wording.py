"""Small phrases that findings, alerts, reports and pages share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal

CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")  # how our texts mark a command or a setting
FIX_WORKS = "The change fixes this problem and causes no new error."
OTHER_PAYER = "Another account pays for the reservation."
_UNITS = {"vcpu": "vCPUs", "memory-mib": "MiB"}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(items: Iterable[object], limit: int = 6, word: str = "and") -> str:
    names = list(dict.fromkeys(str(item) for item in items))
    if len(names) > limit:
        return f"{', '.join(names[:limit])} and {len(names) - limit} more"
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def few(names: Sequence[str], most: int = 5) -> str:
    """Unlike `listed`, this keeps repeats and puts no "and" before the last name."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def unit_name(unit: str, count: int | None = None) -> str:
    name = _UNITS.get(unit, unit)
    return name.removesuffix("s") if count == 1 else name


def without_backticks(text: str) -> str:
    """For formats that cannot set code apart."""
    return CODE_SPAN.sub(r"“\1”", text)


def amount(number: int, unit: str) -> str:
    """A pool's size in its unit, such as "1 instance" or "64 vCPUs"."""
    name = unit_name(unit)
    return f"{number} {name.removesuffix('s') if number == 1 else name}"


def money(usd: float | Decimal | None, places: int = 2) -> str:
    return "unknown" if usd is None else f"${usd:,.{places}f}"


def unit_price(usd: float | Decimal, min_places: int = 0) -> str:
    """To six digits, since hourly prices have fractions of a cent."""
    rounded = Decimal(f"{float(usd):g}")
    return money(rounded, max(min_places, len(f"{rounded:f}".partition(".")[2])))


def duration(span: timedelta) -> str:
    """In its two largest units."""
    seconds = max(0, int(span.total_seconds()))
    minutes, hours, days = seconds // 60, seconds // 3600, seconds // 86400
    if days:
        return f"{days} d {hours % 24} h".removesuffix(" 0 h")
    if hours:
        return f"{hours} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{minutes} min" if minutes else f"{seconds} s"


def short_utc(time: datetime) -> str:
    time = time.astimezone(UTC)
    return f"{time.day} {time:%b %H:%M} UTC"


def utc(time: datetime | None) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC") if time else "an unknown time"
