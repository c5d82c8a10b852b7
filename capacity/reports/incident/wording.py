"""The report's sentences and figures."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from capacity.reports.diagnosis.wording import printable
from capacity.reports.incident.record import Basis, Counts, Report
from capacity.wording import duration, money, unit_name, unit_price, utc

ENDINGS = {
    "recovered": ("Recovered", "The incident recovered"),
    "request-lowered": ("Request lowered", "The incident ended because the request was lowered"),
    "resource-deleted": ("Resource deleted", "The incident ended because the resource was deleted"),
    "unwatched": (
        "No longer watched",
        "The outcome is unknown, because nodegap stopped watching the resource",
    ),
}
CONFIDENCE = {
    "confirmed": "AWS or the scheduler said so, or it follows by arithmetic",
    "likely": "the configuration and the symptoms agree, but nothing states the cause outright",
    "possible": "the evidence fits this cause, but does not prove it",
}


def lines(text: str) -> str:
    """Keeps line breaks, and spells out every other control or direction character."""
    return "\n".join(map(printable, text.splitlines()))


def sentence(text: str) -> str:
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."


def clock(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def window(start: datetime, end: datetime) -> str:
    same_day = start.astimezone(UTC).date() == end.astimezone(UTC).date()
    return f"{utc(start).removesuffix(' UTC')} to {utc(end)[11 if same_day else 0 :]}"


def hours(value: float) -> str:
    return f"{value:,.{2 if 0 < value < 1 else 1}f}"


def number(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"


def obtained(counts: Counts) -> str:
    """As in "11 of 16". Empty when nothing was counted."""
    if counts.obtained is None:
        return ""
    if counts.requested is None:
        return f"{counts.obtained:,}"
    return f"{counts.obtained:,} of {counts.requested:,}"


def status(report: Report) -> str:
    if report.ending:
        return ENDINGS[report.ending][0]
    if report.unseen_since:
        return "Open when last seen"
    return "Recovering" if report.clear_since else "Open"


def cost_name(report: Report) -> str:
    """Some causes cost money without a reservation, such as nodes that never join."""
    return "Idle cost" if any(period.idle_slots for period in report.periods) else "Cost"


def summary(report: Report) -> str:
    parts = (_shortfall, _course, _damage, _caveats)
    return " ".join(filter(None, (part(report) for part in parts)))


def _shortfall(report: Report) -> str:
    wanted, had = report.counts.requested, report.counts.obtained
    if wanted is None or had is None or had >= wanted:
        return ""
    kind = f"{report.instance_types[0]} " if len(report.instance_types) == 1 else ""
    what = (kind if report.unit == "instances" else "") + unit_name(report.unit)
    got = f"got {had:,} of the {wanted:,} {what}"
    if wanted == 1:
        got = f"did not get the one {what.removesuffix('s')}"
    short = (period for period in report.periods if period.in_trouble)
    worst = max((period.counts for period in short), key=_gap, default=report.counts)
    earlier = f" At worst it had {obtained(worst)}." if _gap(worst) > wanted - had else ""
    return f"{printable(report.subject)} {got} that it asked for.{earlier}"


def _gap(counts: Counts) -> int:
    if counts.requested is None or counts.obtained is None:
        return 0
    return counts.requested - counts.obtained


def _course(report: Report) -> str:
    began, lasted = (
        f"The incident began at {utc(report.start)}",
        duration(report.end - report.start),
    )
    if report.ending:
        return f"{began}. {ENDINGS[report.ending][1]} at {utc(report.end)}, after {lasted}."
    if report.unseen_since:
        seen = utc(report.known_until)
        return f"{began} and was still open when last seen, at {seen}. Its state now is unknown."
    if report.clear_since:
        gone = utc(report.clear_since)
        return (
            f"{began}. The error has been gone since {gone}, which is not yet long enough to close "
            "the incident."
        )
    return f"{began} and is still open after {lasted}."


def rate_says_more(report: Report) -> bool:
    """The total is next to nothing only because most of the time has no known cost."""
    totals = report.totals
    return bool(report.cause.usd_per_hour) and not totals.usd_complete and (totals.usd or 0) < 1


def _damage(report: Report) -> str:
    totals, parts = report.totals, []
    if totals.node_hours and round(totals.node_hours, 1):
        floor = "at least " if report.spans(Basis.NOT_OBSERVED) else ""
        gpus = f" ({hours(totals.gpu_hours)} GPU-hours)" if totals.gpu_hours else ""
        parts.append(f"{floor}{hours(totals.node_hours)} node-hours{gpus} were missing")
    if totals.usd is not None:
        floor = "" if totals.usd_complete else " or more"
        what = "idle reserved capacity" if cost_name(report) == "Idle cost" else "this fault"
        guess = "an estimated " if report.rate and report.rate.estimate else ""
        amount = f"{money(totals.usd)}{floor}"
        if rate_says_more(report):
            amount = f"{money(report.cause.usd_per_hour)} an hour"
        parts.append(f"{what} cost {guess}{amount}")
    if not parts:
        return ""
    return f"{'In all' if report.ending else 'So far'}, {' and '.join(parts)}."


def _caveats(report: Report) -> str:
    parts = []
    for basis, words in (
        (Basis.RECONSTRUCTED, "is reconstructed from AWS's records"),
        (Basis.NOT_OBSERVED, "was not observed"),
    ):
        spans = (min(end, report.known_until) - start for start, end in report.spans(basis))
        if total := sum(spans, timedelta()):
            parts.append(f"{duration(total)} {words}")
    return f"Of this time, {' and '.join(parts)}." if parts else ""


def cost_basis(report: Report) -> str:
    """The rate and its source, or else why the cost is not known."""
    rate, cause = report.rate, report.cause
    if rate:
        each = "reserved slot" if cost_name(report) == "Idle cost" else "instance"
        price = unit_price(rate.usd_per_hour, min_places=2)
        guess = " This is an estimate, which ignores discounts." if rate.estimate else ""
        unbilled = report.reservation and not report.reservation.billed_to_us
        payer = " Another account pays for the reservation." if unbilled else ""
        return f"Rate: {price} an hour for each {each}. Source: {rate.source}.{guess}{payer}"
    if cause.usd_per_hour is not None:
        return "The evidence below gives the rates behind the cost, and their sources."
    if report.totals.usd is not None:
        return "The cost arose under an earlier cause, at the hourly costs listed below."
    if cost_name(report) == "Idle cost":
        return "The cost is unknown: reserved slots stood idle, but no price for them was known."
    return "The cost is unknown: no rate applies to this cause, and delayed work is not priced."


def observation(report: Report) -> list[str]:
    """Which time was not observed, or only reconstructed."""
    notes = []
    if rebuilt := report.spans(Basis.RECONSTRUCTED):
        priced = any(p.usd_per_hour for p in report.periods if p.basis is Basis.RECONSTRUCTED)
        notes.append(
            f"Reconstructed: {_spans(rebuilt)}. nodegap was not yet watching, so these counts come "
            "from AWS's scaling activities. "
            + (
                "Their cost assumes that the reserved slots found idle afterwards were idle then."
                if priced
                else "No cost is counted for this time."
            )
        )
    if blind := report.spans(Basis.NOT_OBSERVED):
        notes.append(
            f"Not observed: {_spans(blind)}. Nothing is counted for this time, so the true totals "
            "may be higher."
        )
    return notes or ["All of the incident was observed."]


def _spans(spans: list[tuple[datetime, datetime]], most: int = 10) -> str:
    listed = "; ".join(
        f"{window(start, end)} ({duration(end - start)})" for start, end in spans[:most]
    )
    return listed + (f"; and {len(spans) - most} more, in the CSV" if len(spans) > most else "")
