"""Phrases and pieces of evidence that several rules share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from capacity.core.findings import Evidence, Finding
from capacity.core.pools import Pool
from capacity.core.resources import Instance, Reservation
from capacity.core.shortfall import FailedLaunch, Shortfall
from capacity.core.snapshot import Snapshot


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listed(items: Iterable[object], limit: int = 6) -> str:
    names = list(dict.fromkeys(str(item) for item in items))
    if len(names) > limit:
        return f"{', '.join(names[:limit])} and {len(names) - limit} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def clock(time: datetime | None) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC") if time else "an unknown time"


def counts(pool: Pool) -> Evidence:
    if pool.location:
        asked = "" if pool.requested is None else f" asks for {pool.requested} {pool.unit} and"
        text = f"{pool.name}{asked} is declared at {pool.location}."
        return Evidence(text, location=pool.location)
    if pool.requested is None:
        return Evidence(f"{pool.name} runs {count(len(pool.instances), 'instance')}.")
    obtained = "an unknown number" if pool.obtained is None else pool.obtained
    return Evidence(
        f"{pool.name} requests {pool.requested} {pool.unit} and has {obtained} in service."
    )


def setting(pool: Pool, name: str, text: str) -> Evidence:
    """A fact about how the pool launches, with the file and line or the template version."""
    template = next((launch.template for launch in pool.launches if launch.template), None)
    source = f"{template.id} version {template.version}" if template else ""
    return Evidence(text, ref=source, location=pool.locate(name))


def quotes(shortfall: Shortfall, chosen: Sequence[FailedLaunch] | None = None) -> list[Evidence]:
    """AWS's own words, each text once, with its newest time and id and how often it was said."""
    newest = {f.failure.text: f for f in reversed(shortfall.latest if chosen is None else chosen)}
    return [
        Evidence(
            text,
            quoted=True,
            at=failed.at,
            ref=failed.ref,
            count=max(1, sum(other.failure.text == text for other in shortfall.failures)),
        )
        for text, failed in reversed(newest.items())
    ][:4]


def about(reservation: Reservation) -> Evidence:
    kind = "Capacity Block" if reservation.is_block else "Reservation"
    owner = f", shared by {reservation.owner}" if reservation.shared else ""
    slots = f"{reservation.free} of {reservation.total} slots free"
    if reservation.state != "active" or reservation.location:
        slots = count(reservation.total, "slot")
    return Evidence(
        f"{kind} {reservation.id} ({reservation.state}, "
        f"{'targeted' if reservation.targeted else 'open'}{owner}): {reservation.instance_type}, "
        f"{reservation.platform}, in {reservation.place.zone_label}, {slots}.",
        ref=reservation.id,
        location=reservation.location,
    )


def paying(instances: Sequence[Instance]) -> Evidence:
    types, zones = (
        listed(i.instance_type for i in instances),
        listed(i.place.zone for i in instances),
    )
    return Evidence(
        f"{count(len(instances), 'instance')} of {types} in {zones} outside any reservation, "
        f"at the On-Demand price: {listed((i.id for i in instances), 3)}."
    )


def charged(snapshot: Snapshot, finding: Finding, reservation: Reservation, slots: int) -> Finding:
    """Make a finding answer for up to `slots` of a reservation's idle slots, and price them."""
    finding = replace(finding, reservation_id=reservation.id)
    slots = 0 if finding.location else min(slots, reservation.free)
    if not slots:
        return finding
    rate = snapshot.reservation_rate(reservation)
    if rate is None:
        return replace(finding, idle_slots=slots)
    payer = "" if reservation.billed_to_us else " Another account pays for them."
    arithmetic = Evidence(
        f"{count(reservation.free, 'idle slot')} × ${rate.usd_per_hour:g} = "
        f"${reservation.free * rate.usd_per_hour:.2f} an hour "
        f"({rate.source}{', an estimate' if rate.estimate else ''}).{payer}"
    )
    return replace(
        finding,
        idle_slots=slots,
        rate=rate,
        usd_per_hour=round(slots * rate.usd_per_hour, 2),
        evidence=(*finding.evidence, arithmetic),
    )
