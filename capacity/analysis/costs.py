"""Charges idle reserved slots to findings, each slot once, so that costs can be added up."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from capacity.analysis import matching
from capacity.analysis.reservation_matches import matches_of
from capacity.analysis.shortfall import missing_units
from capacity.core.findings import Evidence, Finding
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.snapshot import Snapshot
from capacity.wording import OTHER_PAYER, counted, money, unit_price


def charged(snapshot: Snapshot, finding: Finding, reservation: Reservation, slots: int) -> Finding:
    """Make a finding answer for up to `slots` of a reservation's idle slots, and price them."""
    finding = replace(finding, reservation_id=reservation.id)
    slots = 0 if finding.location else min(slots, reservation.free)
    if not slots:
        return finding
    rate = snapshot.reservation_rate(reservation)
    if rate is None:
        return replace(finding, idle_slots=slots)
    payer = "" if reservation.billed_to_us else f" {OTHER_PAYER}"
    arithmetic = Evidence(
        f"{counted(reservation.free, 'idle slot')} × {unit_price(rate.usd_per_hour)} = "
        f"{money(reservation.free * rate.usd_per_hour)} an hour. Rate: {rate.source}"
        f"{', an estimate' if rate.estimate else ''}.{payer}",
        background=True,
    )
    return replace(
        finding,
        idle_slots=slots,
        rate=rate,
        usd_per_hour=round(slots * rate.usd_per_hour, 2),
        evidence=(*finding.evidence, arithmetic),
    )


def with_slots_kept_idle(snapshot: Snapshot, pool: Pool, cause: Finding) -> Finding:
    """Whatever keeps a pool short also keeps idle the slots that it would have taken."""
    if cause.reservation_id:
        return cause
    matches = (m for m in matches_of(snapshot, pool) if not m.blockers)
    for reservation in (match.reservation for match in matches):
        if reservation.free and reservation.instance_type in pool.instance_types:
            usable = matching.explain(pool, reservation).verdict in ("match", "risk")
            if usable and not reservation.standby:
                missing = missing_units(snapshot, pool)
                slots = snapshot.instances_for(pool, reservation.instance_type, missing)
                return charged(snapshot, cause, reservation, slots)
    return cause


def share_idle_slots(snapshot: Snapshot, findings: list[Finding]) -> list[Finding]:
    """Where findings claim the same slots, the earlier one keeps them."""
    taken: Counter[str] = Counter()
    shared = []
    for finding in findings:
        reservation = snapshot.reservations.get(finding.reservation_id or "")
        if reservation and finding.idle_slots:
            slots = min(finding.idle_slots, reservation.free - taken[reservation.id])
            taken[reservation.id] += slots
            cost = round(slots * finding.rate.usd_per_hour, 2) if finding.rate and slots else None
            finding = replace(finding, idle_slots=slots, usd_per_hour=cost)
        shared.append(finding)
    return shared
