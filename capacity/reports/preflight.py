"""A preflight check, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from click import style

from capacity.analysis.preflight import Preflight, Verdict
from capacity.analysis.preflight.offers import Offers
from capacity.core.snapshot import Snapshot
from capacity.reports.diagnosis.result import scope_label
from capacity.reports.diagnosis.wording import printable
from capacity.wording import utc

_COLOURS = {Verdict.NO_GO: "red", Verdict.GO: "green"}


def as_text(snapshot: Snapshot, answer: Preflight, offers: Offers | None) -> str:
    verdict = answer.verdict.label
    title = style(f"{verdict}: ", bold=True, fg=_COLOURS.get(answer.verdict, "yellow"))
    lines = map(printable, _lines(snapshot, answer, offers))
    return "\n".join([title + style(printable(answer.summary), bold=True), *lines])


def _lines(snapshot: Snapshot, answer: Preflight, offers: Offers | None) -> Iterator[str]:
    location = answer.pool.location
    about = [f"At {utc(answer.at)}", scope_label(snapshot)]
    about += [f"as a new pool from {location.file}"] if location else []
    yield ", ".join(filter(None, about))
    yield ""
    for label, number in answer.parts:
        yield f"  {number:>6,}  {label}"
    sections = {
        "What stops it": [f"{stop.rule}: {stop.summary}" for stop in answer.stops],
        "Reserved slots": [
            f"{slots.count:,} in {slots.reservation}"
            + (f", usable until {utc(slots.until)}" if slots.until else "")
            for slots in answer.slots
        ],
        "Also found": [f"{finding.rule}: {finding.summary}" for finding in answer.warnings],
        "Not checked": list(answer.not_checked),
        "From AWS": offers.lines if offers else [],
    }
    for heading, entries in sections.items():
        if entries:
            yield from ("", heading, *(f"  - {entry}" for entry in entries))


def as_json(snapshot: Snapshot, answer: Preflight, offers: Offers | None) -> dict[str, Any]:
    location = answer.pool.location
    return {
        "name": answer.pool.name,
        "account": snapshot.account,
        "region": snapshot.region,
        "file": location and location.file,
        "at": answer.at.isoformat(),
        "verdict": answer.verdict,
        "summary": answer.summary,
        "count": answer.count,
        "unit": answer.pool.unit,
        "running": answer.running,
        "assured": answer.assured,
        "on_stock": answer.on_stock,
        "stopped": answer.stopped,
        "unknown": answer.unknown,
        "reservations": [
            {"id": s.reservation, "count": s.count, "until": s.until and s.until.isoformat()}
            for s in answer.slots
        ],
        "stops": [{"rule": stop.rule, "summary": stop.summary} for stop in answer.stops],
        "warnings": [{"rule": f.rule, "summary": f.summary} for f in answer.warnings],
        "not_checked": list(answer.not_checked),
        "offers": offers and _offers_json(offers),
    }


def _offers_json(offers: Offers) -> dict[str, Any]:
    return {
        "capacity_blocks": [
            vars(block) | {"starts_at": block.starts_at.isoformat()} for block in offers.blocks
        ],
        "spot_scores": [vars(score) for score in offers.scores],
        "notes": offers.notes,
    }
